//! Pairing the calls and results of a recorded run.

use super::open_calls::{Marks, OpenCalls};
use super::step_facts::{Part, StepFacts};

/// A turn ends with a result, a prompt, or the next call of a model.
#[derive(Default)]
pub(crate) struct Pairing(OpenCalls<usize>);

impl Pairing {
    /// Takes steps in order. For a result, it gives the index of the call that it answers.
    pub fn add(&mut self, index: usize, step: &StepFacts) -> Option<usize> {
        if matches!(step.part, Part::Result | Part::Prompt) || step.usage.is_some() {
            self.0.begin_turn();
        }
        // Calls with no id are answered in order, which a step that cannot be read has upset.
        if step.hides_a_tool {
            self.0.forget("");
        }
        let id = step.call_id.as_deref().unwrap_or_default();
        let marks = || Marks {
            tool: step.tool.clone(),
            span_id: step.span_id.clone(),
            parent_span_id: step.parent_span_id.clone(),
        };
        match step.part {
            Part::Call => self.0.open(id, marks(), index),
            Part::Result => return self.0.close(id, &marks()),
            Part::Prompt | Part::Other => {}
        }
        None
    }
}
