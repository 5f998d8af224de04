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
use crate::trace_source::TraceSource;
use crate::word::words;
use crate::{Error, Result, Store, Timestamp, bundle};

words! {
    /// What [`Store::export`] writes.
    pub enum Format in "snake_case" {
        /// The bundle of a sealed trace. Several make JSON Lines.
        Json,
        /// JSON-LD with PROV-O terms. Several make JSON Lines.
        JsonLd,
        /// S-expressions, which [`Trace::from_sexpr`](crate::Trace::from_sexpr) reads back.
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
    /// Writes traces in a format, with the bodies above `max_trace_level` withheld. Steps go from the
    /// log into the text one at a time.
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
        let read = |id: &String| self.stored_trace(id, level);
        let as_text = |write: &dyn Fn(&dyn TraceSource, &mut String) -> Result<()>, start: &str| {
            let mut out = start.to_owned();
            ids.iter().try_for_each(|id| write(&read(id)?, &mut out)).map(|()| out)
        };
        let as_lines = |write: &dyn Fn(&String, &mut Vec<u8>) -> Result<()>| {
            let mut out = Vec::new();
            ids.iter().try_for_each(|id| write(id, &mut out).map(|()| out.push(b'\n')))?;
            String::from_utf8(out).map_err(Error::internal)
        };
        match format {
            Format::Json => as_lines(&|id, out| {
                let trace = read(id)?;
                bundle::write(&trace, &trace.proof(id)?, out)
            }),
            Format::JsonLd => as_lines(&|id, out| json_ld::write(&read(id)?, out)),
            Format::Sexpr => as_text(&sexpr::write, ""),
            Format::ReasoningEvents => as_text(&reasoning_events::write, ""),
            Format::Mermaid => {
                let traces = ids.iter().map(read).collect::<Result<Vec<_>>>()?;
                Ok(MermaidSequenceDiagram::of(&traces)?.render())
            }
            Format::Timeline => {
                let after_a_gap = |source: &dyn TraceSource, out: &mut String| {
                    out.extend((!out.is_empty()).then_some('\n'));
                    timeline::write(source, out)
                };
                as_text(&after_a_gap, "")
            }
            Format::Datalog => {
                let facts = |source: &dyn TraceSource, out: &mut String| {
                    let trace = source.head();
                    datalog::write(source, &self.parent_ids(trace)?, self.standing(&trace.id())?, out)
                };
                as_text(&facts, datalog::PREAMBLE)
            }
        }
    }
}

/// When a trace was sealed. Its duration is rounded down, so its last step can seem to come later.
fn sealed_at(source: &dyn TraceSource) -> Result<Option<Timestamp>> {
    let trace = source.head();
    let Some(seal) = &trace.seal else { return Ok(None) };
    Ok(source.last_step_time()?.max(Some(trace.created_at.plus_millis(seal.header.duration_ms))))
}
