//! Signs that a run made calls that are not among its events.

use std::ops::Range;

use super::run::Run;
use super::{Finding, cannot_tell};
use crate::Result;
use crate::flow::FlowEvent;
use crate::json::Json;
use crate::step::StepType;

/// Step indexes, in order.
#[derive(Default)]
pub(super) struct Signs {
    calls: Vec<usize>,
    results: Vec<usize>,
    nameless_results: Vec<usize>,
    lone_joins: Vec<usize>,
    tool_uses: Vec<usize>,
}

impl Signs {
    pub fn of(run: &Run) -> Result<Self> {
        let mut signs = Self::default();
        for event in &run.events {
            match event.kind {
                FlowEvent::ToolCalled => signs.calls.push(event.step),
                FlowEvent::Joined if event.partner.is_none() => signs.lone_joins.push(event.step),
                _ => {}
            }
        }
        for (index, step) in run.trace.steps.iter().enumerate() {
            let body = || step.value();
            match step.step_type {
                Some(StepType::ToolResult) => {
                    signs.results.push(index);
                    if body()?.get("tool").and_then(Json::as_str).is_none() {
                        signs.nameless_results.push(index);
                    }
                }
                Some(StepType::Message) if has_tool_use(&body()?) => signs.tool_uses.push(index),
                _ => {}
            }
        }
        Ok(signs)
    }

    /// Why these steps may hide a call of any tool.
    pub fn doubt(&self, steps: &Range<usize>) -> Option<Finding> {
        let first = |indexes, what| {
            let step = *among(indexes, steps).first()?;
            Some(cannot_tell(format!("Step {step} {what}."), vec![step]))
        };
        let lacks_calls = among(&self.results, steps).len() > among(&self.calls, steps).len();
        first(&self.nameless_results, "is a result that names no tool, and there are more results than calls")
            .filter(|_| lacks_calls)
            .or_else(|| first(&self.lone_joins, "joins a sub-run whose spawn is not in the record"))
            .or_else(|| first(&self.tool_uses, "has a tool_use part, which is not recorded as a call"))
    }
}

fn among<'a>(indexes: &'a [usize], steps: &Range<usize>) -> &'a [usize] {
    let from = |step| indexes.partition_point(|index| *index < step);
    &indexes[from(steps.start)..from(steps.end)]
}

fn has_tool_use(message: &Json) -> bool {
    let parts = message.get("content").and_then(Json::as_array).unwrap_or_default();
    parts.iter().any(|part| part.get("type").and_then(Json::as_str) == Some("tool_use"))
}
