//! Appending the records of one call, under the ledger's lock.
//!
//! A call first makes every check and lookup that can refuse it, and only then appends. That is
//! why a refused call records nothing.

use std::sync::Arc;

use parking_lot::MutexGuard;

use super::call::CallState;
use super::ledger::Ledger;
use super::open_trace::OpenTrace;
use super::view::View;
use super::{Effort, Retry, Shared};
use crate::hash::Digest;
use crate::index::schema::{self, Node};
use crate::keys::Signer;
use crate::log::Parts;
use crate::record::{Entry, Record, Run, Sealed, Source, Start, StepEntry};
use crate::step::Step;
use crate::trace::{Header, Parent, ParentKind, Seal, Status, Target};
use crate::{Body, Error, Limits, Result, Timestamp};

/// Sealing a trace with more symbols, step types and parents than this is not quick.
const QUICK_TERMS: usize = 200;

pub(super) struct Txn<'a> {
    shared: &'a Shared,
    pub ledger: MutexGuard<'a, Ledger>,
    effort: Effort,
    call: &'a CallState,
    now: Timestamp,
    first_offset: u64,
}

impl<'a> Txn<'a> {
    pub fn begin(view: View<'a>) -> Result<Self> {
        let View { shared, effort, call, .. } = view;
        let ledger = shared.lock_ledger(effort)?;
        if let Some(refusal) = &ledger.refusal {
            return Err(refusal.clone());
        }
        if ledger.is_full(shared.config.queue_bytes) {
            return Err(Error::Retry(Retry::WhenRoom));
        }
        Ok(Self { shared, first_offset: ledger.next_offset, ledger, effort, call, now: Timestamp::now() })
    }

    pub fn view(&self) -> View<'_> {
        View { shared: self.shared, held: Some(&self.ledger), effort: self.effort, call: self.call }
    }

    pub fn append(&mut self, entry: Entry, symbols: Vec<String>, body: Option<Body>) -> Result<u64> {
        let offset = self.ledger.next_offset;
        let record = Record { offset, time: self.now, entry, symbols, body, ends_group: false };
        self.ledger.apply(&record)?;
        self.ledger.queue_bytes += record.weight();
        self.ledger.queue.push(record);
        self.call.has_written.set(true);
        self.view().rely_on(offset);
        Ok(offset)
    }

    /// Checks the parents that `child`, or a new trace, asks for. `step_index` is the step meant.
    pub fn check_parents(
        &self,
        child: Option<Node>,
        wanted: &[(ParentKind, String)],
        step_index: Option<u32>,
    ) -> Result<Vec<Parent>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        self.view().allow_disk()?;
        let check = |(kind, id): &(ParentKind, String)| self.check_parent(child, *kind, id, step_index);
        let parents: indexmap::IndexSet<Parent> = wanted.iter().map(check).collect::<Result<_>>()?;
        let held = child.and_then(|child| self.ledger.open.get(child)).map(|trace| &trace.parents);
        let new = parents.iter().filter(|parent| held.is_none_or(|held| !held.contains_key(*parent))).count();
        check_parent_count(new + held.map_or(0, |held| held.len()))?;
        Ok(parents.into_iter().collect())
    }

    fn check_parent(
        &self,
        child: Option<Node>,
        kind: ParentKind,
        id: &str,
        step_index: Option<u32>,
    ) -> Result<Parent> {
        let view = self.view();
        let node = view.resolve(id)?;
        child.map(|child| view.check_acyclic(child, node)).transpose()?;
        let row = view.row(node)?;
        if let Some(step_index) = step_index.filter(|&index| index >= row.step_count) {
            return Err(Error::NoSuchStep { id: id.to_owned(), step_index, step_count: row.step_count });
        }
        if let Some(sealed) = row.sealed {
            return Ok(Parent { kind, target: Target::Sealed(sealed.trace_id) });
        }
        if !matches!(kind, ParentKind::Challenges | ParentKind::Comments) {
            return Err(Error::NotSealed { id: id.to_owned() });
        }
        let meant = step_index.or(row.step_count.checked_sub(1));
        let record = meant.map(|index| view.step(node, &row, index, Parts::Front)).transpose()?;
        let step = meant.zip(record.and_then(|record| record.body_hash()));
        let (origin, run_id) = (self.shared.origin().to_owned(), row.run.run_id.clone());
        Ok(Parent { kind, target: Target::Open { origin, run_id, step } })
    }

    /// The lookup that sealing a new trace of this agent needs.
    pub fn next_sequence_no(&self, agent_id: &str) -> Result<u64> {
        Ok(self.view().get::<u64>(&schema::sequence(agent_id))?.unwrap_or(0) + 1)
    }

    /// The checks and the lookup that sealing an open trace needs.
    pub fn check_seal(&self, node: Node) -> Result<u64> {
        let trace = self.open_trace(node)?;
        if trace.contents.symbols.len() + trace.contents.step_types.len() + trace.parents.len() > QUICK_TERMS
        {
            self.view().allow_disk()?;
        }
        self.next_sequence_no(&trace.run.agent_id)
    }

    /// Abandons the longest idle trace if no more may be open. It must be a call's last check.
    pub fn make_room_for_a_trace(&mut self) -> Result<()> {
        if self.ledger.open.len() < self.shared.config.limits.max_open_traces {
            return Ok(());
        }
        // Finding it can take a pass over the open traces.
        self.view().allow_disk()?;
        match self.ledger.open.longest_idle() {
            Some(node) => self.abandon(node),
            None => Ok(()),
        }
    }

    pub fn abandon(&mut self, node: Node) -> Result<()> {
        let sequence_no = self.check_seal(node)?;
        self.seal(node, Status::Abandoned, sequence_no).map(drop)
    }

    pub fn start(&mut self, start: Start, query: Option<Body>) -> Result<Node> {
        self.append(Entry::Start(Box::new(start)), Vec::new(), query)
    }

    pub fn step(&mut self, run: &Arc<Run>, index: u32, step: &Step, parents: Vec<Parent>) -> Result<()> {
        let Step { level, target_step, confidence, hash: step_hash, .. } = *step;
        let (run, step_type) = (Arc::clone(run), step.step_type.clone());
        let entry = StepEntry { run, index, step_type, level, step_hash, parents, target_step, confidence };
        self.append(Entry::Step(entry), step.symbols.clone(), Some(step.body.clone())).map(drop)
    }

    pub fn seal(&mut self, node: Node, status: Status, sequence_no: u64) -> Result<Digest> {
        let (signer, header) = self.to_sign(node, status, sequence_no)?;
        self.complete(node, signer.seal(header))
    }

    /// The key and the header that would seal an open trace now.
    pub fn to_sign(&self, node: Node, status: Status, sequence_no: u64) -> Result<(&Signer, Header)> {
        let signer = self.ledger.signer.as_ref().ok_or(Error::NotStarted)?;
        Ok((signer, self.open_trace(node)?.header(self.shared.origin(), sequence_no, status, self.now)))
    }

    /// Seals with what was signed under no lock, or anew if that has gone out of date since.
    pub fn seal_with(&mut self, node: Node, seal: Seal) -> Result<Digest> {
        let (signer, header) = self.to_sign(node, seal.header.status, self.check_seal(node)?)?;
        let is_current = header == seal.header && signer.public_key() == seal.signature.public_key;
        self.complete(node, if is_current { seal } else { signer.seal(header) })
    }

    fn open_trace(&self, node: Node) -> Result<&OpenTrace> {
        self.ledger.open.get(node).ok_or_else(|| Error::internal("sealing a trace that is not open"))
    }

    fn complete(&mut self, node: Node, seal: Seal) -> Result<Digest> {
        let (trace, status) = (self.open_trace(node)?, seal.header.status);
        let trace_id = seal.trace_id;
        let by = Sealed { origin: None, run: Arc::clone(&trace.run), trace_id, status };
        let announcements =
            announcements(&by, trace.parents.iter().map(|(parent, source)| (parent, *source)));
        let complete = Entry::Complete { seal: Box::new(seal), confidence: trace.confidence };
        for entry in std::iter::once(complete).chain(announcements) {
            self.append(entry, Vec::new(), None)?;
        }
        Ok(trace_id)
    }
}

impl Drop for Txn<'_> {
    /// Ends the group and wakes the threads that have work.
    fn drop(&mut self) {
        let appended = (self.ledger.next_offset - self.first_offset) as usize;
        let was_empty = self.ledger.queue.len() == appended;
        let Some(last) = self.ledger.queue.last_mut().filter(|_| appended > 0) else { return };
        last.ends_group = true;
        if was_empty {
            self.shared.writer_bell.ring();
        }
        if self.ledger.frozen.is_none() && self.ledger.wants_flush() {
            self.shared.indexer_bell.ring();
        }
        self.shared.waiters.set_full(self.ledger.is_full(self.shared.config.queue_bytes));
    }
}

pub(super) fn check_parent_count(count: usize) -> Result<()> {
    if count > Limits::MAX_PARENTS {
        return Err(Error::TooMany { what: "parents", limit: Limits::MAX_PARENTS });
    }
    Ok(())
}

/// The CHALLENGE and COMPOSITION events that follow from a sealed trace's parents.
pub(super) fn announcements<'p>(
    by: &Sealed,
    parents: impl Iterator<Item = (&'p Parent, Option<Source>)>,
) -> Vec<Entry> {
    let (mut entries, mut sub_traces, mut rule) = (Vec::new(), Vec::new(), None);
    for (parent, source) in parents {
        match (parent.kind, &parent.target) {
            (kind, _) if kind.attacks() => {
                entries.push(Entry::Challenge { by: Box::new(by.clone()), parent: parent.clone(), source });
            }
            (ParentKind::Composes, Target::Sealed(trace_id)) => {
                sub_traces.push(*trace_id);
                rule = rule.or(source);
            }
            _ => {}
        }
    }
    if !sub_traces.is_empty() {
        entries.push(Entry::Composition { by: Box::new(by.clone()), sub_traces, source: rule });
    }
    entries
}
