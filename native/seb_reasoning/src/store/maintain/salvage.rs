//! What a failed store had acknowledged but not synced, and who owned its traces.
//!
//! Only starts, steps and parents are acknowledged before they are on disk. They are recorded again,
//! so that a trace has no hole. Every other call was given the failure, and is left out.

use std::collections::HashSet;

use super::recovery::OwnedTrace;
use crate::model::{Parent, Status, Target};
use crate::storage::record::{Entry, Record, Start};
use crate::store::call::Ack;
use crate::store::ledger::Ledger;
use crate::store::ledger::open_set::Ownership;
use crate::store::read::view::View;
use crate::store::shared::Shared;
use crate::store::write::txn::Txn;
use crate::value::Result;

#[derive(Default)]
pub(crate) struct Salvage {
    records: Vec<Record>,
    ownerships: Vec<Ownership>,
}

impl Salvage {
    pub fn of(ledger: &Ledger) -> Self {
        let unsynced = [&ledger.writing.records[..], &ledger.queue].concat();
        let groups = unsynced.split_inclusive(|record| record.ends_group);
        let records = groups.flat_map(acknowledged).cloned().collect();
        Self { records, ownerships: ledger.open.ownerships() }
    }

    pub fn bytes(&self) -> usize {
        self.records.iter().map(Record::weight).sum()
    }

    /// Passes over what did reach the disk, so it can be repeated.
    pub fn record_again(&self, shared: &Shared) -> Result<()> {
        for record in &self.records {
            shared.call(Ack::Queued, |view| view.transact(|txn| redo(txn, record)))?;
        }
        shared.call(Ack::Synced, |view| view.rely_on_all())
    }

    /// Gives the open traces their owners again, and says what became of all that had one.
    pub fn give_back(&self, view: View) -> Result<Vec<OwnedTrace>> {
        let mut owned = Vec::new();
        for ownership in &self.ownerships {
            let Some(node) = view.find_own(&ownership.run_id)? else { continue };
            view.shared.ledger.lock().open.restore_ownership(node, ownership);
            let row = view.row(node)?;
            owned.push(OwnedTrace {
                owner: ownership.owner.clone(),
                run_id: ownership.run_id.clone(),
                step_count: row.step_count,
                ending: row.sealed.map(|sealed| (sealed.status, sealed.trace_id)),
            });
        }
        Ok(owned)
    }
}

/// Those of one call's records for which nobody was given an error.
fn acknowledged(group: &[Record]) -> impl Iterator<Item = &Record> {
    let completes = group.iter().filter_map(Record::seal).any(|seal| seal.header.status == Status::Completed);
    let is_whole_trace = |record: &Record| matches!(&record.entry, Entry::Start(start) if !start.implicit);
    let waited = completes
        && (group.iter().any(is_whole_trace) || !group.iter().any(|record| record.step_type().is_some()));
    group.iter().filter(move |record| {
        !waited
            && matches!(
                record.entry,
                Entry::Start(_) | Entry::Step(_) | Entry::Parent { .. } | Entry::Complete { .. }
            )
    })
}

fn redo(txn: &mut Txn, record: &Record) -> Result<()> {
    let Some((run_id, _)) = record.run() else { return Ok(()) };
    let (view, open) = (txn.view(), txn.ledger.open.find(run_id));
    let trace = open.and_then(|node| txn.ledger.open.get(node));
    let parents = match (&record.entry, trace) {
        (Entry::Start(start), None) if view.find_own(run_id)?.is_none() => &start.parents[..],
        (Entry::Step(step), Some(trace)) if step.index == trace.step_count() => &step.parents[..],
        (Entry::Parent { parent, .. }, Some(trace)) if !trace.parents.contains_key(parent) => {
            std::slice::from_ref(parent)
        }
        (Entry::Complete { seal, .. }, Some(trace)) => {
            let (node, sequence_no) = (trace.node, txn.check_seal(trace.node)?);
            return txn.seal(node, seal.header.status, sequence_no).map(drop);
        }
        _ => return Ok(()),
    };
    let lost = lost_among(view, parents)?;
    if lost.is_empty() {
        txn.now = record.time;
        return txn.append(record.entry.clone(), record.symbols.clone(), record.body.clone()).map(drop);
    }
    // It rests on a seal that never reached the disk, so the trace cannot go on as its agent knows it.
    let node = match &record.entry {
        Entry::Start(start) => {
            let parents = parents.iter().filter(|parent| !lost.contains(&parent.target)).cloned().collect();
            Some(txn.start(Start { parents, ..(**start).clone() }, record.body.clone())?)
        }
        _ => open,
    };
    node.map_or(Ok(()), |node| txn.abandon(node))
}

fn lost_among<'p>(view: View, parents: &'p [Parent]) -> Result<HashSet<&'p Target>> {
    let mut lost = HashSet::new();
    for Parent { target, .. } in parents {
        lost.extend(view.find_target(target)?.is_none().then_some(target));
    }
    Ok(lost)
}
