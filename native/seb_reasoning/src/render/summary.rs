//! A step in one line, for diagrams, timelines and terminals.

use crate::Result;
use crate::json::Json;
use crate::step::StepType;
use crate::text::{one_line, shorten};
use crate::trace::RecordedStep;

/// A step's type and gist in at most `max_chars` characters, safe to print to a terminal.
pub fn step_summary(step: &RecordedStep, max_chars: usize) -> Result<String> {
    Ok(one_line(&describe(step, max_chars)?, max_chars))
}

/// Like [`step_summary`], but with control characters left for the caller to escape.
pub(super) fn describe(step: &RecordedStep, max_chars: usize) -> Result<String> {
    let name = step.step_type.as_ref().map_or("Step", StepType::as_str);
    let text = match (&step.body, &step.step_type) {
        (Some(body), Some(step_type)) => format!("{name}{}", gist(step_type, body.value()?, max_chars)),
        (Some(body), None) => format!("{name}: {}", shorten(body.json(), max_chars)),
        (None, _) => format!("(withheld) {name}"),
    };
    Ok(shorten(&text, max_chars).into_owned())
}

/// What follows the type's name. Outcomes come first, so that shortening never hides one.
fn gist(step_type: &StepType, mut step: Json, max_chars: usize) -> String {
    if let Json::Object(fields) = &mut step {
        fields.remove("type");
    }
    let show = |value: &Json| match value.as_str() {
        Some(text) => shorten(text, max_chars).into_owned(),
        None => shorten(&value.canonical(), max_chars).into_owned(),
    };
    let field = |key| step.get(key).map(show).unwrap_or_default();
    let optional = |before, value: Option<&Json>| {
        let given = value.filter(|value| **value != Json::Null);
        given.map(|value| format!("{before}{}", show(value))).unwrap_or_default()
    };
    let either = |key, yes, no| if step.get(key) == Some(&Json::Bool(true)) { yes } else { no };
    match step_type {
        StepType::Retrieve => format!(" {} from {}: {}", field("symbol"), field("source"), field("result")),
        StepType::Verify => {
            let (outcome, error) = (either("valid", "valid", "invalid"), optional(": ", step.get("error")));
            format!(" ({outcome}) {} by {}{error}", field("target"), field("method"))
        }
        StepType::ApplyRule => format!(" {}: {}", field("rule_id"), field("conclusion")),
        StepType::CheckAuthorization => {
            let request = ["principal", "action", "resource"].map(field).join(" ");
            format!(" ({}) {request}: {}", either("allowed", "allowed", "denied"), field("reason"))
        }
        StepType::Challenge => {
            format!("{}: {}", optional(" to step ", step.get("target_step_index")), field("counter_evidence"))
        }
        StepType::Rebuttal => format!(": {}", field("response")),
        StepType::Conclude => format!(" ({}): {}", field("confidence"), field("conclusion")),
        StepType::Compose => format!(": {}", field("composition_rule")),
        StepType::Thought => format!("{}: {}", either("redacted", " (redacted)", ""), field("content")),
        StepType::Message => format!(" {}: {}", field("role"), field("content")),
        StepType::ToolCall => format!(" {}: {}", field("tool"), field("args")),
        StepType::ToolResult => format!("{}: {}", optional(" ", step.get("tool")), field("result")),
        StepType::ReasoningEvent => {
            let site = optional(" at ", step.get("controlFlow").and_then(|flow| flow.get("site")));
            format!(" {}{site}{}", field("eventType"), optional(": ", step.get("summary")))
        }
        StepType::Extension(_) => format!(": {}", show(&step)),
    }
}
