//! Traces as text for people and for other programs.

mod datalog;
mod mermaid;
mod summary;

pub use mermaid::MermaidSequenceDiagram;
pub use summary::{one_line, step_summary};

use crate::step::TraceLevel;
use crate::word::words;
use crate::{Error, Result, Store};

words! {
    /// What [`Store::export`] writes.
    pub enum Format in "snake_case" {
        /// The bundle of a sealed trace. Several make JSON Lines.
        Json,
        /// One sequence diagram of all the traces.
        Mermaid,
 /// Facts for clingo.
 Datalog,
}
}

impl Store {
    /// Writes traces in a format, with the bodies above `max_trace_level` withheld.
    pub fn export(
        &self,
        ids: &[String],
        format: Format,
        max_trace_level: Option<TraceLevel>,
    ) -> Result<String> {
        if ids.is_empty() {
            return Err(Error::argument("the list of ids", "must not be empty"));
        }
        let level = max_trace_level.unwrap_or(TraceLevel::Restricted);
        match format {
            Format::Json => ids.iter().try_fold(String::new(), |lines, id| {
                let mut bundle = self.bundle(id)?;
                bundle.trace.withhold_above(level);
                Ok(lines + &bundle.to_json()?.canonical() + "\n")
            }),
            Format::Datalog => ids.iter().try_fold(datalog::PREAMBLE.to_owned(), |facts, id| {
                let mut trace = self.get_trace(id)?;
                trace.withhold_above(level);
                Ok(facts + &datalog::facts(&trace, &self.parent_ids(&trace)?, self.standing(&trace.id())?))
            }),
            Format::Mermaid => {
                let mut traces = ids.iter().map(|id| self.get_trace(id)).collect::<Result<Vec<_>>>()?;
                traces.iter_mut().for_each(|trace| trace.withhold_above(level));
                Ok(MermaidSequenceDiagram::new(&traces)?.render())
            }
        }
    }
}
