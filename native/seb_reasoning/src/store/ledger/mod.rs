//! The state that follows from the log, and the records on their way into it.
//!
//! [`Ledger::apply`] is the one place where a record changes that state, both as it is written
//! and when the log is read again after a restart.

pub(super) mod batch;
pub(super) mod chain_entries;
pub(super) mod contents;
pub(super) mod open_set;
pub(super) mod open_trace;
mod sequences;
pub(super) mod tree;
pub(super) mod waiters;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::call::CallState;
use super::maintain::holds::HoldsCache;
use super::read::view::View;
use super::shared::Shared;
use crate::evidence::Signer;
use crate::model::{Parent, Seal, Status, TraceLevel};
use crate::storage::index::schema::{self, Edge, Node, Posting, Row, SealedRow, SpanTimes, TIME_SPAN, Term};
use crate::storage::index::{Overlay, SealedSymbols, Snapshot};
use crate::storage::log::Spool;
use crate::storage::record::{Entry, Record, Run, Start, Subject};
use crate::value::{Error, PublicKey, Result};
use batch::Batch;
use chain_entries::ChainEntries;
use contents::{Chunk, Contents};
use open_set::OpenSet;
use open_trace::OpenTrace;
use sequences::Sequences;

/// An overlay is written out once it holds this much, or covers this much of the log: the first
/// bounds memory, the second the work of a restart.
const FLUSH_OVERLAY_BYTES: usize = 2 << 20;
const FLUSH_LOG_BYTES: usize = 64 << 20;
const FLUSH_OPEN_TRACES: usize = 4096;
/// Writers wait while it holds this much, because the one before is still being written.
const FULL_OVERLAY_BYTES: usize = 16 << 20;

/// Aligned, so that it shares no cache line with what is read under no lock.
#[repr(align(128))]
pub(crate) struct Ledger {
    pub next_offset: u64,
    /// Records that the writer has yet to take, and those it is writing.
    pub queue: Vec<Record>,
    pub queue_bytes: usize,
    pub writing: Arc<Batch>,
    /// The steps of the big calls in the queue, each with the offset of the record before them.
    pub spools: VecDeque<(Node, Spool)>,
    pub open: OpenSet,
    pub overlay: Overlay,
    pub frozen: Option<Arc<Overlay>>,
    /// None once the store is closed.
    pub stored: Option<Arc<Snapshot>>,
    /// None for a reader.
    pub signer: Option<Signer>,
    /// The keys that the log has had, oldest first.
    pub keys: Vec<PublicKey>,
    /// How many events there were once it had taken the last.
    pub key_since: u64,
    /// Why nothing more can be written.
    pub refusal: Option<Error>,
    /// Whether a transaction broke off, so that this holds what the log never will.
    pub is_torn: bool,
    /// How often edges were added from a trace that had something below it.
    pub inner_edges: u64,
    /// The import whose group of records is being applied.
    pub importing: Option<(Node, Contents)>,
    /// Of the last span that a trace was sealed in.
    pub times: Option<SpanTimes>,
    pub holds: HoldsCache,
    pub sequences: Sequences,
    default_idle_timeout: Duration,
    unindexed_log_bytes: usize,
}

impl Ledger {
    pub fn new(stored: Snapshot, first_key: PublicKey, default_idle_timeout: Duration) -> Self {
        Self {
            next_offset: stored.head.next_offset,
            queue: Vec::new(),
            queue_bytes: 0,
            writing: Arc::default(),
            spools: VecDeque::new(),
            open: OpenSet::default(),
            overlay: Overlay::starting_at(stored.head.next_offset),
            frozen: None,
            stored: Some(Arc::new(stored)),
            signer: None,
            keys: vec![first_key],
            key_since: 0,
            is_torn: false,
            inner_edges: 0,
            times: None,
            importing: None,
            holds: HoldsCache::default(),
            sequences: Sequences::default(),
            refusal: None,
            default_idle_timeout,
            unindexed_log_bytes: 0,
        }
    }

    pub fn is_full(&self, queue_limit: usize) -> bool {
        self.queue_bytes >= queue_limit || self.overlay.bytes() >= FULL_OVERLAY_BYTES
    }

    /// A start writes the index only at this, so that it mostly leaves that to the indexer.
    pub fn is_half_full(&self) -> bool {
        self.overlay.bytes() >= FULL_OVERLAY_BYTES / 2
    }

    pub fn wants_flush(&self) -> bool {
        self.overlay.bytes() >= FLUSH_OVERLAY_BYTES
            || self.unindexed_log_bytes >= FLUSH_LOG_BYTES
            || self.open.changed_count() >= FLUSH_OPEN_TRACES
    }

    /// A record that is not known to be in the log yet, unless it is in a spool.
    pub fn unwritten(&self, offset: u64) -> Option<&Record> {
        [&self.queue, &self.writing.records].into_iter().find_map(|records| {
            records.get(records.binary_search_by_key(&offset, |record| record.offset).ok()?)
        })
    }

    pub fn importing_node(&self) -> Option<Node> {
        self.importing.as_ref().map(|(node, _)| *node)
    }

    pub fn apply(&mut self, shared: &Shared, record: &Record) -> Result<()> {
        if record.adds_edges() {
            // Its lookups are not the caller's to cut short.
            let call = CallState::default();
            let entries = ChainEntries::of(View { held: Some(self), ..shared.view(&call) }, self, record)?;
            entries.put(&mut self.overlay, record.offset)?;
        }
        match &record.entry {
            Entry::Start(start) => {
                self.admit(OpenTrace::new(record.offset, record.time, start), start);
                self.add_edges(record.offset, &start.parents, record.offset)?;
            }
            Entry::Step(step) => self.extend(record, &step.run.run_id, &step.parents)?,
            Entry::Parent { run, parent } => {
                self.extend(record, &run.run_id, std::slice::from_ref(parent))?
            }
            Entry::Complete { seal, .. } => self.complete(record.offset, seal)?,
            Entry::ImportStart { .. } => self.importing = Some((record.offset, Contents::default())),
            Entry::ImportStep(_) => {
                let (node, contents) = self.importing.as_mut().ok_or_else(not_open)?;
                let (node, chunk) = (*node, contents.absorb(*node, record));
                self.put_chunk(node, chunk, record.offset)?;
            }
            Entry::Import { seal, .. } => self.import(record.offset, seal)?,
            Entry::Query { query_id, .. } => {
                self.overlay.put(schema::query(query_id), &record.offset, record.offset)?
            }
            Entry::Link(link) => {
                let (source, target) = (link.source_offset, link.target_offset);
                self.overlay.put(
                    schema::link(source, target, &link.relation),
                    &(target, &link.relation),
                    record.offset,
                )?;
                self.overlay.put(schema::backlink(source, target), &source, record.offset)?;
            }
            Entry::State(changes) => {
                for (name, value) in changes {
                    self.overlay.put(schema::state(name), value, record.offset)?;
                    self.holds.note_change_of(name);
                }
            }
            Entry::Expiry { below } => self.overlay.put(schema::EXPIRED.to_vec(), below, record.offset)?,
            Entry::Key(rotation) => {
                let taken = (record.offset, rotation.new.public_key);
                self.overlay.put(schema::key(record.offset), &taken, record.offset)?;
                self.take_key(taken);
            }
            Entry::Erasure {
                subject: subject @ (Subject::Parts(_) | Subject::Reason), first_offset, ..
            } => {
                let (node, offsets) = (
                    (*subject != Subject::Reason).then_some(*first_offset),
                    record.erased_offsets().unwrap_or_default(),
                );
                self.overlay.put(
                    schema::erasing_parts(record.offset),
                    &(record.offset, node, offsets),
                    record.offset,
                )?;
                shared.log.hidden.add(offsets);
            }
            Entry::Erasure { first_offset, .. } => {
                self.overlay.put(schema::erased(*first_offset), &(), record.offset)?;
                self.overlay.put(schema::erasing(*first_offset), first_offset, record.offset)?;
            }
            Entry::Challenge { .. } | Entry::Composition { .. } | Entry::Response { .. } => {}
        }
        self.next_offset = record.offset + 1;
        self.unindexed_log_bytes += record.weight();
        Ok(())
    }

    /// The key that the log has now.
    pub fn key(&self) -> PublicKey {
        self.keys[self.keys.len() - 1]
    }

    pub fn take_key(&mut self, (offset, key): (u64, PublicKey)) {
        self.keys.push(key);
        self.key_since = offset + 1;
    }

    pub fn admit(&mut self, trace: OpenTrace, start: &Start) {
        self.open
            .insert(trace, start.idle_timeout_ms.map_or(self.default_idle_timeout, Duration::from_millis));
    }

    /// Sets the overlay aside to be written, with the rows of the open traces, and starts another.
    pub fn freeze(&mut self) -> Result<Arc<Overlay>> {
        for trace in self.open.take_changed() {
            self.overlay.put(schema::row(trace.node), &trace.row(), trace.last_offset)?;
            self.overlay.put(schema::open(trace.node), &trace.node, trace.last_offset)?;
        }
        let frozen = Arc::new(std::mem::replace(&mut self.overlay, Overlay::starting_at(self.next_offset)));
        self.frozen = Some(Arc::clone(&frozen));
        self.unindexed_log_bytes = 0;
        Ok(frozen)
    }

    fn extend(&mut self, record: &Record, run_id: &str, parents: &[Parent]) -> Result<()> {
        let trace = self.open.touch(run_id).ok_or_else(not_open)?;
        let (node, chunk) = (trace.node, trace.absorb(record));
        self.put_chunk(node, chunk, record.offset)?;
        self.add_edges(node, parents, record.offset)
    }

    pub fn put_chunk(&mut self, node: Node, chunk: Option<Chunk>, offset: u64) -> Result<()> {
        chunk.map_or(Ok(()), |(number, steps)| {
            self.overlay.put(schema::step_chunk(node, number), &steps, offset)
        })
    }

    pub fn add_edges(&mut self, child: Node, parents: &[Parent], offset: u64) -> Result<()> {
        parents.iter().try_for_each(|parent| {
            let edge: Edge = (child, parent.kind);
            self.overlay.put(schema::edge(parent, child), &edge, offset)
        })
    }

    fn complete(&mut self, offset: u64, seal: &Seal) -> Result<()> {
        let header = &seal.header;
        let trace = self.open.remove(&header.run_id, offset).ok_or_else(not_open)?;
        if trace.node < self.overlay.base {
            self.overlay.remove(schema::open(trace.node));
        }
        self.overlay.put(schema::sequence(&header.agent_id), &header.sequence_no, offset)?;
        self.sequences.note(&header.agent_id, header.sequence_no);
        self.index_sealed(trace.node, trace.implicit, None, trace.contents, offset, seal)
    }

    fn import(&mut self, offset: u64, seal: &Seal) -> Result<()> {
        let (node, contents) = self.importing.take().ok_or_else(not_open)?;
        self.add_edges(node, &seal.header.parents, offset)?;
        self.overlay.put(schema::imported(&seal.header), &(), offset)?;
        self.index_sealed(node, false, Some(seal.header.origin.clone()), contents, offset, seal)
    }

    fn index_sealed(
        &mut self,
        node: Node,
        implicit: bool,
        origin: Option<String>,
        contents: Contents,
        offset: u64,
        seal: &Seal,
    ) -> Result<()> {
        let header = &seal.header;
        let row = Row {
            run: Arc::new(Run::of(header)),
            origin,
            created_at: header.created_at,
            implicit,
            parents: header.parents.clone(),
            parent_records: Vec::new(),
            step_count: header.step_count,
            last_steps: contents.last_steps,
            sealed: Some(SealedRow { offset, trace_id: seal.trace_id, status: header.status }),
        };
        self.overlay.put(schema::row(node), &row, offset)?;
        self.overlay.put(schema::trace_id(&seal.trace_id.0), &node, offset)?;
        self.overlay.put(schema::run(&header.run_id, row.origin.as_deref()), &node, offset)?;

        let attacks =
            header.status == Status::Completed && header.parents.iter().any(|parent| parent.kind.attacks());
        let (distance, base) = (offset - node, self.overlay.base);
        let posting = Posting { seal_offset: offset, distance, level: TraceLevel::PublicSafe };
        [Term::SEALED, Term::agent(&header.agent_id), Term::competency(&header.competency)]
            .into_iter()
            .chain(attacks.then_some(Term::ATTACKER))
            .chain(contents.step_types.iter().map(Term::step_type))
            .try_for_each(|term| self.overlay.append(term.key(offset, base), &posting, offset))?;
        self.overlay.add_symbols(SealedSymbols { seal_offset: offset, distance, set: contents.symbols });

        let (span, time) = (offset - offset % TIME_SPAN, header.created_at);
        let (_, first, last) = self.times.filter(|times| times.0 == span).unwrap_or((span, time, time));
        let times = *self.times.insert((span, first.min(time), last.max(time)));
        self.overlay.put(schema::times(offset), &times, offset)?;
        self.overlay.append(Term::TIMED.key(offset, base), &(posting, time), offset)
    }
}

fn not_open() -> Error {
    Error::internal("the record belongs to no open trace")
}
