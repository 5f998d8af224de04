//! Traces as text for people and for other programs.

mod datalog;
mod json_ld;
mod mermaid;
mod reasoning_events;
mod sexpr;
mod summary;
mod timeline;

pub use mermaid::MermaidSequenceDiagram;
pub use summary::step_summary;
pub use timeline::TraceTimeline;

use crate::step::TraceLevel;
use crate::word::words;
use crate::{Error, Result, Store, Timestamp, Trace};

words! {
    /// What [`Store::export`] writes.
    pub enum Format in "snake_case" {
        /// The bundle of a sealed trace. Several make JSON Lines.
        Json,
        /// JSON-LD with PROV-O terms. Several make JSON Lines.
        JsonLd,
        /// S-expressions, which [`Trace::from_sexpr`] reads back.
        Sexpr,
        /// One sequence diagram of all the traces.
        Mermaid,
        /// A table of steps, with their durations as bars.
        Timeline,
        /// Facts for clingo.
        Datalog,
        /// JSON Lines of SourceOS reasoning events: the control flow, and no free text.
        ReasoningEvents,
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
        let read = |id: &String| {
            let mut trace = self.get_trace(id)?;
            trace.withhold_above(level);
            Ok(trace)
        };
        let each = |write: &dyn Fn(&Trace) -> Result<String>| -> Result<Vec<String>> {
            ids.iter().map(|id| write(&read(id)?)).collect()
        };
        match format {
            Format::Json => ids.iter().try_fold(String::new(), |lines, id| {
                let mut bundle = self.bundle(id)?;
                bundle.trace.withhold_above(level);
                Ok(lines + &bundle.to_json()?.canonical() + "\n")
            }),
            Format::JsonLd => Ok(each(&|trace| Ok(trace.to_json_ld()?.canonical() + "\n"))?.concat()),
            Format::Sexpr => Ok(each(&Trace::to_sexpr)?.concat()),
            Format::ReasoningEvents => Ok(each(&reasoning_events::lines)?.concat()),
            Format::Mermaid => {
                let traces = ids.iter().map(read).collect::<Result<Vec<_>>>()?;
                Ok(MermaidSequenceDiagram::new(&traces)?.render())
            }
            Format::Timeline => Ok(each(&|trace| Ok(TraceTimeline::new(trace)?.render()))?.join("\n")),
            Format::Datalog => {
                let facts = each(&|trace| {
                    Ok(datalog::facts(trace, &self.parent_ids(trace)?, self.standing(&trace.id())?))
                })?;
                Ok(datalog::PREAMBLE.to_owned() + &facts.concat())
            }
        }
    }
}

/// When a trace was sealed. Its duration is rounded down, so its last step can seem to come later.
fn sealed_at(trace: &Trace) -> Option<Timestamp> {
    let end = trace.created_at.plus_millis(trace.seal.as_ref()?.header.duration_ms);
    Some(trace.steps.last().map_or(end, |last| last.timestamp.max(end)))
}
