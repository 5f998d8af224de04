//! A run's control flow as SourceOS reasoning events.

use crate::flow::{FlowEvent, WITHHELD, generated_id, is_complete, may_be_flow};
use crate::json::{Json, Object};
use crate::step::StepType;
use crate::{Body, Result, Timestamp, Trace, TraceLevel};

/// A run's events as JSON Lines that fit the SourceOS schema.
pub(super) fn lines(trace: &Trace) -> Result<String> {
    let run_ref = run_ref(trace)?;
    let withheld = |index, level: TraceLevel, time: Timestamp| {
        Object::of([
            ("id", generated_id(&trace.run_id, index).into()),
            ("type", "ReasoningEvent".into()),
            ("specVersion", "2.0.0".into()),
            ("runRef", run_ref.clone().into()),
            ("eventType", WITHHELD.into()),
            ("summary", "".into()),
            ("traceLevel", level.into()),
            // Neither vouches for a step that said nothing, nor taints it.
            ("trustLevel", "semi-trusted-project-source".into()),
            ("capturedAt", time.into()),
        ])
    };
    let (mut lines, mut says_completed) = (String::new(), false);
    for (index, step) in trace.steps.iter().enumerate().filter(|(_, step)| may_be_flow(step)) {
        let body = step
            .body
            .as_ref()
            .filter(|_| step.step_type.is_some())
            .map(Body::value)
            .transpose()?
            .unwrap_or_default();
        let mut event = withheld(index, step.level, step.timestamp);
        copy(&body, &["trustLevel"], &mut event);
        if step.step_type == Some(StepType::ReasoningEvent) {
            copy(&body, &["id", "specVersion", "runRef", "eventType", "capturedAt"], &mut event);
            if let Some(given) = body.get("controlFlow") {
                let mut flow = Object::default();
                copy(given, &["site", "branchTaken", "guardPosition", "sidechainId", "arg"], &mut flow);
                event.insert("controlFlow", flow);
            }
        } else if let Some(tool) = body.get("tool") {
            event.insert("eventType", FlowEvent::ToolCalled);
            let mut flow = Object::of([("site", tool.clone())]);
            for holder in [Some(&body), body.get("controlFlow")].into_iter().flatten() {
                copy(holder, &["arg"], &mut flow);
            }
            event.insert("controlFlow", flow);
        }
        says_completed = event.get("eventType").and_then(Json::as_str) == Some(FlowEvent::Completed.as_str());
        lines += &(Json::from(event).canonical() + "\n");
    }
    if !says_completed && !is_complete(trace) {
        let time = trace.steps.last().map_or(trace.created_at, |step| step.timestamp);
        lines += &(Json::from(withheld(trace.steps.len(), TraceLevel::default(), time)).canonical() + "\n");
    }
    Ok(lines)
}

/// For events that name no run: the one that the others name, so that they are read back together.
fn run_ref(trace: &Trace) -> Result<String> {
    let events = trace.steps.iter().filter(|step| step.step_type == Some(StepType::ReasoningEvent));
    for body in events.filter_map(|step| step.body.as_ref()) {
        if let Some(given) = body.value()?.get("runRef").and_then(Json::as_str) {
            return Ok(given.to_owned());
        }
    }
    Ok(format!("urn:srcos:reasoning-run:{}", trace.run_id))
}

fn copy<'a>(from: &Json<'a>, keys: &[&'a str], to: &mut Object<'a>) {
    for key in keys {
        if let Some(text @ Json::String(_)) = from.get(key) {
            to.insert(key, text.clone());
        }
    }
}
