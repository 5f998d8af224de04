//! Erasure: the record comes first, so that a crash in what follows is finished at the next start.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::call::CallState;
use super::keeper::Job;
use super::view::View;
use super::waiters::{Wake, block_on};
use super::{Ack, Shared, Store, indexer};
use crate::index::schema::{self, Row};
use crate::json::Json;
use crate::log::{Parts, Strip};
use crate::record::{Entry, Subject};
use crate::{Body, Error, Result};

impl Store {
    /// Removes the bodies, salts and symbols of a sealed trace, or of a query, from every file of
    /// the data directory, and records that with `reason`. Ids and proofs still verify.
    pub fn erase(&self, id: &str, reason: &Json) -> Result<()> {
        block_on(|wake| self.begin_erase(id, reason, wake).err().map(Err))
    }

    /// Like [`erase`](Self::erase), but returns at once. Unless it fails, `wake` gets the outcome.
    pub fn begin_erase(&self, id: &str, reason: &Json, wake: Wake) -> Result<()> {
        let (id, reason) = (id.to_owned(), Body::new("the reason", reason, self.limits())?);
        self.threads.keeper.send(Job::new(wake, move |shared| erase(shared, &id, &reason)))
    }
}

fn erase(shared: &Shared, id: &str, reason: &Body) -> Result<()> {
    let first_offset = shared.call(Ack::Synced, |view| {
        let (first_offset, subject) = find_subject(view, id)?;
        // A record whose leaf is damaged could not be rewritten.
        view.each_record(&offsets_of(view, first_offset)?, Parts::Front, |_| Ok(()))?;
        view.transact(|txn| {
            if !txn.view().is_erased(first_offset)? {
                let entry = Entry::Erasure { subject, first_offset, reason_hash: reason.hash() };
                txn.append(entry, Vec::new(), Some(reason.clone()))?;
            }
            Ok(())
        })?;
        Ok(first_offset)
    })?;
    // Also if it was erased before: a segment may have been restored since.
    finish(shared, Some(first_offset))
}

fn find_subject(view: View, id: &str) -> Result<(u64, Subject)> {
    match (view.resolve(id), view.get(&schema::query(id))?) {
        (Err(Error::NotFound { .. }), Some(offset)) => Ok((offset, Subject::Query(id.to_owned()))),
        (node, _) => {
            let node = node?;
            let names = view.row(node)?.names().ok_or_else(|| Error::NotSealed { id: id.to_owned() })?;
            Ok((node, Subject::Trace(Box::new(names))))
        }
    }
}

/// The records that hold the bodies of the trace or query that begins at `first_offset`.
fn offsets_of(view: View, first_offset: u64) -> Result<Vec<u64>> {
    Ok(match view.get(&schema::row(first_offset))? {
        Some(row) => [vec![first_offset], view.step_offsets(first_offset, &row)?].concat(),
        None => vec![first_offset, first_offset + 1],
    })
}

/// Carries out the erasures that are recorded but not finished, and the one at `again`.
pub(super) fn finish(shared: &Shared, again: Option<u64>) -> Result<()> {
    let call = CallState::default();
    let view = shared.view(&call);
    let subjects = BTreeSet::from_iter(view.values::<u64>(schema::ERASING)?.into_iter().chain(again));
    let mut offsets = BTreeSet::new();
    for &first_offset in &subjects {
        offsets.extend(offsets_of(view, first_offset)?);
    }
    let Some(&last) = offsets.last() else { return Ok(()) };
    // First, while the log has the symbols: a commit that broke off may have left them in the index's
    // free pages, and only a group that has them gets a new key.
    indexer::flush(shared)?;
    if last >= shared.log.active_base() {
        shared.with_appender(|appender| appender.roll(&shared.log))?;
    }
    let mut from = 0;
    while let Some(span) = offsets.range(from..).next().and_then(|&offset| shared.log.span_of(offset)) {
        from = span.end;
        shared.log.rewrite(span, |offset| {
            if offsets.contains(&offset) { Strip::BodyAndSymbols } else { Strip::Nothing }
        })?;
    }
    purge_index(view, &subjects)
}

/// This comes last, since it also takes away the note that the erasures are unfinished.
fn purge_index(view: View, subjects: &BTreeSet<u64>) -> Result<()> {
    let (shared, mut seal_offsets) = (view.shared, Vec::new());
    for &node in subjects {
        seal_offsets.extend(view.get::<Row>(&schema::row(node))?.map(|row| row.rank(node)));
    }
    let _writing = shared.index_writer.lock();
    let stored = shared.ledger.lock().stored.clone().ok_or(Error::NotStarted)?;
    let purged =
        stored.erase(&Vec::from_iter(subjects.iter().copied().map(schema::erasing)), &seal_offsets)?;
    shared.ledger.lock().stored = Some(Arc::new(purged));
    Ok(())
}
