//! The thread that writes the log: one fsync for all that was queued during the last.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::storage::log::{Appender, Spool};
use crate::storage::record::Record;
use crate::store::ledger::batch::{Batch, Buffers};
use crate::store::shared::{Shared, is_failure};
use crate::value::{Error, Result};

/// How long records that nobody waits for are held to be synced with the next. Without this, an
/// agent's first step would start an fsync that its `finalize` then has to wait behind.
const LINGER: Duration = Duration::from_micros(300);

/// Whole groups of records. A big call's is alone, with its steps in a spool.
struct Taken {
    batch: Arc<Batch>,
    spool: Option<Spool>,
    is_all: bool,
}

pub(crate) fn run(shared: &Shared) -> Result<()> {
    let buffers = Buffers::default();
    loop {
        shared.writer_signal.wait();
        let deadline = Instant::now() + LINGER;
        while shared.waiters.wanted() <= shared.log.durable() && shared.writer_signal.wait_until(deadline) {}
        let is_last = shared.is_closing();
        // An error has failed the store, and there is then no appender until it recovers.
        let _ = shared.with_appender(|appender| write_queued(shared, appender, &buffers));
        if is_last {
            return shared.appender.lock().take().map_or(Ok(()), Appender::close);
        }
    }
}

fn write_queued(shared: &Shared, appender: &mut Appender, buffers: &Buffers) -> Result<()> {
    loop {
        let (Taken { batch, spool, is_all }, failure) = take_batch(shared, buffers);
        if !batch.records.is_empty() {
            commit(shared, appender, batch, spool)?;
        }
        if is_all {
            // A transaction that broke off leaves this to the writer, so that the calls before it are answered.
            return failure.map_or(Ok(()), Err);
        }
    }
}

fn take_batch(shared: &Shared, buffers: &Buffers) -> (Taken, Option<Error>) {
    let mut ledger = shared.lock_ledger_promptly();
    let before_spool =
        ledger.spools.front().map(|(node, _)| ledger.queue.partition_point(|it| it.offset < *node));
    let (count, spool) = match before_spool {
        Some(0) => (
            ledger.queue.iter().take_while(|record| !record.ends_group).count() + 1,
            ledger.spools.pop_front().map(|(_, spool)| spool),
        ),
        count => (count.unwrap_or(ledger.queue.len()), None),
    };
    ledger.writing = Arc::new(buffers.take(&mut ledger.queue, count));
    ledger.queue_bytes = ledger.queue.iter().map(Record::weight).sum();
    shared.waiters.set_full(ledger.is_full(shared.config.queue_bytes));
    let taken = Taken { batch: Arc::clone(&ledger.writing), spool, is_all: ledger.queue.is_empty() };
    let failure = ledger.refusal.clone().filter(|refusal| ledger.is_torn && is_failure(refusal));
    drop(ledger);
    shared.waiters.offer_room();
    (taken, failure)
}

fn commit(shared: &Shared, appender: &mut Appender, batch: Arc<Batch>, spool: Option<Spool>) -> Result<()> {
    let is_big = spool.is_some();
    // One that fills a segment begins one, so that erasing a neighbour does not rewrite it.
    if appender.segment_len().max(spool.as_ref().map_or(0, Spool::bytes)) >= shared.config.full_segment() {
        appender.roll(&shared.log)?;
    }

    appender.append(&batch.records, spool)?;
    // Callers are woken before the hashing, but one that wants the tree finds it up to date.
    let mut tree = shared.tree.lock();
    let is_up_to_date = tree.frontier().size() == shared.log.durable();
    shared.log.publish();
    // Subscribers read a big call from the log, and the indexer hashes it, so that no writer waits for either.
    shared.dispatcher.committed(if is_big { Arc::default() } else { Arc::clone(&batch) });
    shared.waiters.synced(shared.log.durable());
    if is_big {
        shared.indexer_signal.notify();
    } else if is_up_to_date {
        batch.records.iter().for_each(|record| tree.push(record.leaf_hash(shared.origin())));
    }
    drop(tree);
    appender.write_back();
    let mut ledger = shared.lock_ledger_promptly();
    ledger.writing = Arc::default();
    ledger.open.forget_sealed_below(shared.log.durable());
    Ok(())
}
