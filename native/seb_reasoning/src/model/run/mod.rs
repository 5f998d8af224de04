//! What steps say about their run: times, nesting, models, calls and their results.
//!
//! All of it is read from bodies, so a step that is withheld or erased adds nothing.

mod nesting;
mod open_calls;
mod outline;
mod pairing;
mod period;
mod run_facts;
mod speech;
mod step_facts;

pub(crate) use open_calls::{Marks, OpenCalls};
pub(crate) use outline::{Outline, OutlineBuilder, Placed};
pub use period::Period;
pub(crate) use run_facts::{RunFacts, run_has_failed};
pub(crate) use speech::{Speaker, as_text, said, speaker_of};
pub(crate) use step_facts::{Part, StepFacts};
