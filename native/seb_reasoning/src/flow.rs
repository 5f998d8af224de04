//! Control-flow events: the operational structure of a run, with nothing of what was thought.

use crate::error::Path;
use crate::file::FileError;
use crate::json::{Document, Json, Object};
use crate::step::{Notation, Step, StepType};
use crate::trace::RecordedStep;
use crate::word::words;
use crate::{Body, Error, Limits, Result, Status, Timestamp, Trace, TraceLevel};

words! {
    /// The reserved values of a ReasoningEvent's `eventType`.
    #[allow(missing_docs, reason = "the names say it")]
    pub enum FlowEvent in "snake_case" {
        #[strum(serialize = "reasoning.tool.called")]
        ToolCalled,
        #[strum(serialize = "reasoning.decision.branched")]
        Branched,
        #[strum(serialize = "reasoning.subrun.spawned")]
        Spawned,
        #[strum(serialize = "reasoning.subrun.joined")]
        Joined,
        #[strum(serialize = "reasoning.run.completed")]
        Completed,
    }
}

/// The `eventType` that stands in an export for a step that was left out, so that the rest does
/// not pass for the whole run.
pub(crate) const WITHHELD: &str = "reasoning.step.withheld";

/// Whether a step is, or for all that is known may be, part of the control flow.
pub(crate) fn may_be_flow(step: &RecordedStep) -> bool {
    matches!(step.step_type, None | Some(StepType::ToolCall | StepType::ReasoningEvent))
}

/// The id of an event that was given none.
pub(crate) fn generated_id(run_id: &str, index: usize) -> String {
    format!("urn:srcos:reasoning-event:{run_id}:{index}")
}

/// Whether a file holds reasoning events, as against chats.
pub fn is_event_file(text: &str, limits: &Limits) -> bool {
    let first = Document::all_in(text, limits.max_depth + 1).next().and_then(Result::ok);
    first.is_some_and(|(_, value)| {
        value.as_array().and_then(<[Json]>::first).unwrap_or(&value).get("eventType").is_some()
    })
}

/// The steps of each run in a list or JSON Lines of events, by `runRef`, in order of appearance.
pub fn parse_file(text: &str, limits: &Limits) -> Result<Vec<Vec<Step>>, FileError> {
    let mut runs = indexmap::IndexMap::<Option<String>, Vec<Step>>::new();
    let mut add = |event: Json| {
        let run_ref = event.get("runRef").and_then(Json::as_str).map(str::to_owned);
        let (step, steps) = (event_step(event, limits)?, runs.entry(run_ref).or_default());
        steps.push(step);
        if steps.len() > limits.max_steps {
            Err(Error::TooMany { what: "steps", limit: limits.max_steps })
        } else {
            Ok(())
        }
    };
    for found in Document::all_in(text, limits.max_depth + 1) {
        let (document, value) = found?;
        let added = match value {
            Json::Array(events) => events
                .into_iter()
                .enumerate()
                .try_for_each(|(at, event)| add(event).map_err(|error| error.within(at))),
            event => add(event),
        };
        added.map_err(|error| document.locate(error))?;
    }
    Ok(runs.into_values().collect())
}

fn event_step(mut event: Json, limits: &Limits) -> Result<Step> {
    if let Json::Object(fields) = &mut event
        && fields.get("type").is_none()
    {
        fields.insert("type", "ReasoningEvent");
    }
    let step = Step::new(event, Notation::Json, limits)?;
    if step.step_type == StepType::ReasoningEvent {
        return Ok(step);
    }
    Err(Error::InvalidStep {
        problem: "must be ReasoningEvent in a file of events".to_owned(),
        path: Path::default(),
    }
    .within("type"))
}

/// A run's events as JSON Lines that fit the SourceOS schema.
pub(crate) fn export(trace: &Trace) -> Result<String> {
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

/// Whether its agent finished it, so that no step is yet to come or was lost.
pub(crate) fn is_complete(trace: &Trace) -> bool {
    trace.seal.as_ref().is_some_and(|seal| seal.header.status == Status::Completed)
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
