//! The events that make up a run's control flow.

use crate::word::words;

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
