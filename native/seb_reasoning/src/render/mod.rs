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

use std::collections::HashSet;

use indexmap::IndexSet;

use crate::step::TraceLevel;
use crate::trace_source::TraceSource;
use crate::word::words;
use crate::{Error, Limits, Result, Store, Timestamp, bundle};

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
            write_each(ids, start.to_owned(), |id, out| write(&read(id)?, out))
        };
        let as_lines = |write: &dyn Fn(&String, &mut Vec<u8>) -> Result<()>| {
            let out = write_each(ids, Vec::new(), |id, out| write(id, out).map(|()| out.push(b'\n')))?;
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
                let traces =
                    IndexSet::<_>::from_iter(ids).into_iter().map(read).collect::<Result<Vec<_>>>()?;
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

/// A short list can name one large trace so often that its text would take all memory.
fn write_each<Out: AsRef<[u8]>>(
    ids: &[String],
    mut out: Out,
    write: impl Fn(&String, &mut Out) -> Result<()>,
) -> Result<Out> {
    let (mut seen, mut repeated) = (HashSet::new(), 0);
    for id in ids {
        let before = out.as_ref().len();
        write(id, &mut out)?;
        repeated += if seen.insert(id) { 0 } else { out.as_ref().len() - before };
        if repeated > Limits::MAX_CALL_BYTES {
            return Err(Error::TooLarge { what: "the text of repeated ids", limit: Limits::MAX_CALL_BYTES });
        }
    }
    Ok(out)
}

/// When a trace was sealed. Its duration is rounded down, so its last step can seem to come later.
fn sealed_at(source: &dyn TraceSource) -> Result<Option<Timestamp>> {
    let trace = source.head();
    let Some(seal) = &trace.seal else { return Ok(None) };
    Ok(source.last_step_time()?.max(Some(trace.created_at.plus_millis(seal.header.duration_ms))))
}
