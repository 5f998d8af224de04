//! The thread that writes the log: one fsync for all that was queued during the last.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Shared;
use crate::Result;
use crate::log::Appender;
use crate::record::Record;

/// How long records that nobody waits for are held to be synced with the next. Without this, an
/// agent's first step would start an fsync that its `finalize` then has to wait behind.
const LINGER: Duration = Duration::from_micros(300);

pub(super) fn run(shared: &Shared) -> Result<()> {
    loop {
        shared.writer_bell.wait();
        let deadline = Instant::now() + LINGER;
        while shared.waiters.wanted() <= shared.log.durable() && shared.writer_bell.wait_until(deadline) {}
        let (batch, is_last) = take_batch(shared);
        if !batch.is_empty() {
            shared.with_appender(|appender| commit(shared, appender, batch))?;
        }
        if is_last {
            return shared.appender.lock().take().map_or(Ok(()), Appender::close);
        }
    }
}

fn take_batch(shared: &Shared) -> (Arc<Vec<Record>>, bool) {
    let mut ledger = shared.lock_ledger_promptly();
    let room = Vec::with_capacity(ledger.queue.len().min(4096));
    ledger.writing = Arc::new(std::mem::replace(&mut ledger.queue, room));
    ledger.queue_bytes = 0;
    shared.waiters.set_full(ledger.is_full(shared.config.queue_bytes));
    let taken = (Arc::clone(&ledger.writing), ledger.refusal.is_some());
    drop(ledger);
    shared.waiters.offer_room();
    taken
}

fn commit(shared: &Shared, appender: &mut Appender, batch: Arc<Vec<Record>>) -> Result<()> {
    if appender.segment_len() >= shared.config.full_segment() {
        appender.roll(&shared.log)?;
    }
    appender.append(&batch)?;
    // Callers are woken before the hashing, but one that wants the tree finds it up to date.
    let mut tree = shared.tree.lock();
    shared.log.publish();
    shared.dispatcher.committed(Arc::clone(&batch));
    shared.waiters.synced(shared.log.durable());
    batch.iter().for_each(|record| tree.push(record, shared.origin()));
    drop(tree);
    shared.lock_ledger_promptly().writing = Arc::default();
    Ok(())
}
