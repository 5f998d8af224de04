//! Control-flow events: the operational structure of a run, with nothing of what was thought.

use crate::error::Path;
use crate::file::FileError;
use crate::json::{Document, Json};
use crate::step::{Notation, Step, StepType};
use crate::trace::RecordedStep;
use crate::{Error, Limits, Result, Status, Trace};

pub use crate::step::FlowEvent;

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
    if event.get("type").is_none() {
        event.insert("type", "ReasoningEvent");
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

/// Whether its agent finished it, so that no step is yet to come or was lost.
pub(crate) fn is_complete(trace: &Trace) -> bool {
    trace.seal.as_ref().is_some_and(|seal| seal.header.status == Status::Completed)
}
