//! The fields of each step type.

use strum::VariantNames;

use super::{FlowEvent, Notation, StepType, TraceLevel, invalid};
use crate::json::{Json, Object, read_as_text};
use crate::word::must_be_one_of;
use crate::{Result, Timestamp};
use Need::{NotNull, Optional, Required};
use Shape::{Any, Flag, Fraction, Ids, Index, Nested, OneOf, Prefixed, Prose, Symbol, Symbols, Text, Time};

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Any,
    /// Any value, but an Erlang string is text.
    Prose,
    Text,
    /// Text that the trace can be found by.
    Symbol,
    Symbols,
    Ids,
    Flag,
    Index,
    Fraction,
    Time,
    OneOf(&'static [&'static str]),
    Prefixed(&'static str),
    Nested(&'static [Field]),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    Required,
    /// May be absent or null.
    Optional,
    /// May be absent.
    NotNull,
}

pub(super) type Field = (&'static str, Need, Shape);

pub(super) struct Known {
    pub step_type: StepType,
    pub name: &'static str,
    pub snake_case: &'static str,
    pub fields: &'static [Field],
}

macro_rules! known {
    ($($name:ident, $snake_case:literal: $fields:expr;)*) => {
        [$(Known { step_type: StepType::$name, name: stringify!($name), snake_case: $snake_case, fields: &$fields }),*]
    };
}

pub(super) static TYPES: [Known; 13] = known! {
    Message, "message": [("role", Required, Text), ("content", Required, Prose)];
    ToolCall, "tool_call": [("tool", Required, Symbol), ("args", Required, Any), ("call_id", Optional, Text)];
    ToolResult, "tool_result": [("result", Required, Any), ("tool", Optional, Symbol), ("call_id", Optional, Text)];
    Thought, "thought": [("content", Required, Prose), ("role", Optional, Text), ("redacted", Optional, Flag)];
    Retrieve, "retrieve": [("source", Required, Text), ("symbol", Required, Symbol), ("result", Required, Any)];
    Verify, "verify": [
        ("target", Required, Symbol), ("method", Required, Text), ("valid", Required, Flag),
        ("error", Optional, Prose),
    ];
    ApplyRule, "apply_rule": [
        ("rule_id", Required, Symbol), ("premises", Required, Any), ("conclusion", Required, Prose),
    ];
    CheckAuthorization, "check_authorization": [
        ("principal", Required, Symbol), ("action", Required, Symbol), ("resource", Required, Symbol),
        ("allowed", Required, Flag), ("reason", Required, Prose),
    ];
    Challenge, "challenge": [
        ("target_trace_id", Required, Text), ("target_step_index", Optional, Index),
        ("counter_evidence", Required, Prose),
    ];
    Rebuttal, "rebuttal": [("challenge_trace_id", Required, Text), ("response", Required, Prose)];
    Conclude, "conclude": [("conclusion", Required, Prose), ("confidence", Required, Fraction)];
    Compose, "compose": [("sub_trace_ids", Required, Ids), ("composition_rule", Required, Prose)];
    // The SourceOS ReasoningEvent schema, with all but eventType optional.
    ReasoningEvent, "reasoning_event": [
        ("eventType", Required, Text), ("controlFlow", NotNull, Nested(CONTROL_FLOW)),
        ("id", NotNull, Prefixed("urn:srcos:reasoning-event:")),
        ("runRef", NotNull, Prefixed("urn:srcos:reasoning-run:")),
        ("specVersion", NotNull, Text), ("summary", NotNull, Text), ("capturedAt", NotNull, Time),
        ("traceLevel", NotNull, Any), ("trustLevel", NotNull, Any),
    ];
};

const CONTROL_FLOW: &[Field] = &[
    ("site", Required, Symbol),
    ("branchTaken", Optional, Text),
    ("guardPosition", Optional, OneOf(&["pre", "post"])),
    ("sidechainId", Optional, Text),
    ("arg", Optional, Text),
];

const TRUST_LEVELS: &[&str] = &[
    "trusted-control-input",
    "trusted-workspace-source",
    "semi-trusted-project-source",
    "untrusted-observation",
    "restricted-material",
];

pub(super) const ON_ANY_STEP: &[Field] = &[
    ("symbols", Optional, Symbols),
    ("traceLevel", Optional, OneOf(TraceLevel::VARIANTS)),
    ("trustLevel", Optional, OneOf(TRUST_LEVELS)),
];

/// It counts if it names a level, and is otherwise the user's own, so it is never checked.
pub(super) const SNAKE_CASE_LEVEL: &[Field] = &[("trace_level", Optional, Text)];

pub(super) fn of(step_type: &StepType) -> Option<&'static Known> {
    TYPES.iter().find(|known| known.step_type == *step_type)
}

/// Checks a step's fields, and puts its type and its Erlang strings in stored form.
pub(super) fn conform(step: &mut Object, notation: Notation) -> Result<StepType> {
    conform_fields(step, &[("type", Required, Text)], notation)?;
    let name = step.get("type").and_then(Json::as_str).unwrap_or_default();
    let step_type = StepType::named(name).map_err(|problem| invalid(problem).within("type"))?;
    if let Some(known) = of(&step_type) {
        step.insert("type", known.name);
        conform_fields(step, known.fields, notation)?;
    }
    conform_fields(step, ON_ANY_STEP, notation)?;
    if let (Notation::Erlang, Some(given @ Json::Array(_))) = (notation, step.get_mut("trace_level")) {
        // Any other list there is the user's own, and is kept.
        let mut text = given.clone();
        read_as_text(&mut text, true);
        if text.as_str().and_then(TraceLevel::marked).is_some() {
            *given = text;
        }
    }
    if step_type == StepType::ReasoningEvent {
        check_reserved_event(step)?;
    }
    Ok(step_type)
}

fn conform_fields(object: &mut Object, fields: &[Field], notation: Notation) -> Result<()> {
    fields.iter().try_for_each(|&(key, need, shape)| {
        match (object.get_mut(key), need) {
            (None, Required) => Err(invalid("is missing")),
            (Some(Json::Null), NotNull) => Err(invalid("must not be null; leave it out")),
            (None, _) | (Some(Json::Null), Optional) => Ok(()),
            (Some(value), _) => conform_value(value, shape, notation),
        }
        .map_err(|error| error.within(key))
    })
}

fn conform_value(value: &mut Json, shape: Shape, notation: Notation) -> Result<()> {
    if notation == Notation::Erlang && matches!(shape, Prose | Text | Symbol | Time | OneOf(_) | Prefixed(_))
    {
        read_as_text(value, !matches!(shape, Prose));
    }
    let require =
        |holds: bool, wanted: &str| if holds { Ok(()) } else { Err(invalid(format!("must be {wanted}"))) };
    let wanted = match (shape, &mut *value) {
        (Any | Prose, _) | (Text | Symbol, Json::String(_)) | (Flag, Json::Bool(_)) => return Ok(()),
        (Ids, Json::Array(items)) if items.is_empty() => return Err(invalid("must name at least one trace")),
        (Symbols | Ids, Json::Array(items)) => {
            let mut items = items.iter_mut().enumerate();
            return items
                .try_for_each(|(at, item)| conform_value(item, Text, notation).map_err(|e| e.within(at)));
        }
        (Index, index) => return require(index.as_integer::<u32>().is_some(), "a step index, from 0"),
        (Fraction, Json::Number(number)) => return require((0.0..=1.0).contains(number), "from 0 to 1"),
        (Time, Json::String(text)) => return require(is_rfc3339(text), "an RFC 3339 time"),
        (Prefixed(prefix), Json::String(text)) => {
            return require(text.starts_with(prefix), &format!("text that begins with {prefix}"));
        }
        (OneOf(words), Json::String(text)) if words.contains(&&**text) => return Ok(()),
        (OneOf(words), Json::String(text)) => return Err(invalid(must_be_one_of(words, text))),
        (Nested(fields), Json::Object(object)) => return conform_fields(object, fields, notation),
        (Text | Symbol | Time | OneOf(_) | Prefixed(_), _) => "text",
        (Symbols | Ids, _) => "a list",
        (Flag, _) => "true or false",
        (Fraction, _) => "a number from 0 to 1",
        (Nested(_), _) => "an object",
    };
    Err(invalid(format!("must be {wanted}, not {}", value.describe())))
}

/// The parser also takes wider ISO 8601 forms, which the schema's `date-time` does not.
fn is_rfc3339(text: &str) -> bool {
    let shape: String =
        text.chars().map(|c| if c.is_ascii_digit() { '0' } else { c.to_ascii_uppercase() }).collect();
    let zone = shape.strip_prefix("0000-00-00T00:00:00").map(|rest| rest.trim_start_matches(['.', '0']));
    matches!(zone, Some("Z" | "+00:00" | "-00:00")) && Timestamp::parse("", text).is_ok()
}

fn check_reserved_event(step: &Object) -> Result<()> {
    let event_type = step.get("eventType").and_then(Json::as_str).unwrap_or_default();
    let needed = match event_type.parse() {
        Ok(FlowEvent::ToolCalled | FlowEvent::Completed) => "site",
        Ok(FlowEvent::Branched) => "branchTaken",
        Ok(FlowEvent::Spawned | FlowEvent::Joined) => "sidechainId",
        Err(_) => return Ok(()),
    };
    match step.get("controlFlow").and_then(|flow| flow.get(needed)?.as_str()) {
        Some(_) => Ok(()),
        None => {
            Err(invalid(format!("is required in a {event_type} event")).within(needed).within("controlFlow"))
        }
    }
}

/// The symbols of a step that conforms.
pub(super) fn symbols(step_type: &StepType, step: &Object) -> Vec<String> {
    fn collect(object: &Object, fields: &[Field], found: &mut Vec<String>) {
        for (key, _, shape) in fields {
            match (shape, object.get(key)) {
                (Symbol | Symbols, value) => found.extend(texts(value).map(str::to_owned)),
                (Nested(inner), Some(Json::Object(nested))) => collect(nested, inner, found),
                _ => {}
            }
        }
    }
    let mut found = Vec::new();
    collect(step, of(step_type).map_or(&[], |known| known.fields), &mut found);
    collect(step, &ON_ANY_STEP[..1], &mut found);
    found.sort_unstable();
    found.dedup();
    found
}

/// The text of a string, or of each string in an array.
pub(super) fn texts<'j>(value: Option<&'j Json>) -> impl Iterator<Item = &'j str> {
    let items = value.map_or(&[][..], |value| value.as_array().unwrap_or(std::slice::from_ref(value)));
    items.iter().filter_map(Json::as_str)
}
