//! What is recorded: steps, traces, events, and where a trace stands. Nothing here signs or stores.

mod author;
mod event;
mod flow;
mod hold;
mod knowledge_object;
mod overview;
mod parent;
mod query;
mod recorded_run;
mod redaction;
mod remark;
mod run;
mod seal;
mod standing;
mod step;
mod trace;
mod trace_source;
mod usage;

pub use author::Author;
pub use event::{Event, EventType, Partition, check_event};
pub use knowledge_object::{KnowledgeObject, Relation};
pub use overview::Overview;
pub use parent::{Parent, ParentKind, Target};
pub use query::{Page, Query, QueryType};
pub use recorded_run::RecordedRun;
pub use redaction::{REDACTED, Redaction};
pub use remark::Remark;
pub use run::Period;
pub use seal::{Header, Seal, Signed, Status, StepsHasher, TRACE_VERSION};
pub use standing::{Standing, all_standings, standing_of};
pub use step::{CRITIQUE_TYPE, Critique, FlowEvent, Notation, Severity, Step, StepType, TraceLevel};
pub use trace::{DEFAULT_COMPETENCY, RecordedStep, Trace};

pub(crate) use flow::{WITHHELD, generated_id, may_be_flow};
pub(crate) use hold::{HOLD_PREFIX, held_in, hold_value};
pub(crate) use run::{Marks, OpenCalls, Speaker, as_text, said, speaker_of};
pub(crate) use run::{Outline, OutlineBuilder, Part, Placed, RunFacts, StepFacts, run_has_failed};
pub(crate) use step::{ATTESTATION_TYPE, DECISION_TYPE, REQUEST_TYPE, RULING_TYPES};
pub(crate) use step::{ATTRIBUTES_TYPE, LABEL_TYPE, LOG_ENTRY_TYPE, SPAN_TYPE, attributes_in, values_in};
pub(crate) use trace_source::{TraceSource, Visit};
pub(crate) use usage::Usage;
