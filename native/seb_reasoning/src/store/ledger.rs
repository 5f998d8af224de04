//! The state that follows from the log, and the records on their way into it.
//!
//! [`Ledger::apply`] is the one place where a record changes that state, both as it is written
//! and when the log is read again after a restart.

use std::sync::Arc;
use std::time::Duration;

use super::contents::{Chunk, Contents};
use super::open_set::OpenSet;
use super::open_trace::OpenTrace;
use crate::index::schema::{self, Edge, Node, Posting, Row, SealedRow, Term};
use crate::index::{Overlay, Snapshot};
use crate::keys::{PublicKey, Signer};
use crate::record::{Entry, Record, Run, Start};
use crate::step::TraceLevel;
use crate::trace::{Parent, Seal, Status};
use crate::{Error, Result};

/// An overlay is written out once it holds this much, or covers this much of the log: the first
/// bounds memory, the second the work of a restart.
const FLUSH_OVERLAY_BYTES: usize = 2 << 20;
const FLUSH_LOG_BYTES: usize = 64 << 20;
const FLUSH_OPEN_TRACES: usize = 4096;
/// Writers wait while it holds this much, because the one before is still being written.
const FULL_OVERLAY_BYTES: usize = 16 << 20;

pub(super) struct Ledger {
    pub next_offset: u64,
    /// Records that the writer has yet to take, and those it is writing.
    pub queue: Vec<Record>,
    pub queue_bytes: usize,
    pub writing: Arc<Vec<Record>>,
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
    /// Rises whenever a path between two existing traces may have appeared.
    pub graph_version: u64,
    /// The import whose group of records is being applied.
    importing: Option<(Node, Contents)>,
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
            open: OpenSet::default(),
            overlay: Overlay::starting_at(stored.head.next_offset),
            frozen: None,
            stored: Some(Arc::new(stored)),
            signer: None,
            keys: vec![first_key],
            key_since: 0,
            graph_version: 0,
            importing: None,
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

    /// A record that is not known to be in the log yet.
    pub fn unwritten(&self, offset: u64) -> Option<&Record> {
        [&self.queue, &*self.writing]
            .into_iter()
            .find_map(|records| records.get(offset.checked_sub(records.first()?.offset)? as usize))
    }

    pub fn apply(&mut self, record: &Record) -> Result<()> {
        match &record.entry {
            Entry::Start(start) => {
                self.admit(OpenTrace::new(record, start), start);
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
                self.graph_version += 1;
            }
            Entry::State(changes) => {
                for (name, value) in changes {
                    self.overlay.put(schema::state(name), value, record.offset)?;
                }
            }
            Entry::Expiry { below } => self.overlay.put(schema::EXPIRED.to_vec(), below, record.offset)?,
            Entry::Key(rotation) => {
                let taken = (record.offset, rotation.new.public_key);
                self.overlay.put(schema::key(record.offset), &taken, record.offset)?;
                self.take_key(taken);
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
        self.graph_version += parents.len() as u64;
        self.add_edges(node, parents, record.offset)
    }

    fn put_chunk(&mut self, node: Node, chunk: Option<Chunk>, offset: u64) -> Result<()> {
        chunk.map_or(Ok(()), |(number, steps)| {
            self.overlay.put(schema::step_chunk(node, number), &steps, offset)
        })
    }

    fn add_edges(&mut self, child: Node, parents: &[Parent], offset: u64) -> Result<()> {
        parents.iter().try_for_each(|parent| {
            let edge: Edge = (child, parent.kind);
            self.overlay.put(schema::edge(parent, child), &edge, offset)
        })
    }

    fn complete(&mut self, offset: u64, seal: &Seal) -> Result<()> {
        let header = &seal.header;
        let trace = self.open.remove(&header.run_id).ok_or_else(not_open)?;
        if trace.node < self.overlay.base {
            self.overlay.remove(schema::open(trace.node));
        }
        self.overlay.put(schema::sequence(&header.agent_id), &header.sequence_no, offset)?;
        self.index_sealed(trace.node, trace.implicit, None, trace.contents, offset, seal)
    }

    fn import(&mut self, offset: u64, seal: &Seal) -> Result<()> {
        let (node, contents) = self.importing.take().ok_or_else(not_open)?;
        self.graph_version += 1;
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
        let public = [Term::SEALED, Term::agent(&header.agent_id), Term::competency(&header.competency)]
            .into_iter()
            .chain([Term::time(header.created_at)])
            .chain(attacks.then_some(Term::ATTACKER))
            .chain(contents.step_types.iter().map(Term::step_type))
            .map(|term| (term, TraceLevel::PublicSafe));
        public.chain(contents.symbols).try_for_each(|(term, level)| {
            let posting = Posting { seal_offset: offset, distance: offset - node, level };
            self.overlay.append(term.key(offset, self.overlay.base), &posting, offset)
        })
    }
}

fn not_open() -> Error {
    Error::internal("the record belongs to no open trace")
}
