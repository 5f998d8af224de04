//! The thread that moves the index's overlay to disk.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Shared;
use super::waiters::block_on;
use crate::index::{Head, Snapshot};
use crate::log::Parts;
use crate::{Error, Result};

/// How long a small overlay stays in memory. Losing one costs only reading its events again.
const INTERVAL: Duration = Duration::from_secs(5);

pub(super) fn run(shared: &Shared) -> Result<()> {
    loop {
        shared.indexer_bell.wait_until(Instant::now() + INTERVAL);
        let is_last = shared.ledger.lock().refusal.is_some();
        flush(shared)?;
        if is_last {
            return Ok(());
        }
    }
}

/// Writes all that the overlay holds, once the events behind it are synced.
pub(super) fn flush(shared: &Shared) -> Result<()> {
    let _writing = shared.index_writer.lock();
    let mut ledger = shared.ledger.lock();
    let next_offset = ledger.next_offset;
    if next_offset == ledger.overlay.base
        || ledger.stored.as_ref().is_some_and(|stored| !stored.is_writable())
    {
        return Ok(());
    }
    let (frozen, stored) = (ledger.freeze()?, ledger.stored.clone().ok_or(Error::NotStarted)?);
    shared.waiters.set_full(ledger.is_full(shared.config.queue_bytes));
    drop(ledger);
    shared.waiters.offer_room();

    if !shared.read_only {
        block_on(|wake| shared.when_synced(next_offset, wake))?;
    }
    let last_leaf = Some(shared.log.read(next_offset - 1, Parts::Front)?.leaf_hash(shared.origin()));
    let tiles = shared.tree.lock().tiles_below(next_offset)?;
    let latest = stored.commit(&[&frozen, &tiles], Head { next_offset, last_leaf })?;

    let mut ledger = shared.ledger.lock();
    (ledger.stored, ledger.frozen) = (Some(Arc::new(latest)), None);
    if ledger.wants_flush() {
        shared.indexer_bell.ring();
    }
    drop(ledger);
    shared.tree.lock().forget_tiles_below(next_offset);
    Ok(())
}

/// For a reader: lets go of the frozen overlay once the writer's index covers it, and freezes the next.
pub(super) fn adopt(shared: &Shared, latest: Option<Snapshot>) -> Result<()> {
    let mut ledger = shared.ledger.lock();
    let covered = ledger.overlay.base;
    if let Some(latest) = latest.filter(|latest| latest.head.next_offset >= covered) {
        ledger.stored = Some(Arc::new(latest));
        ledger.freeze()?;
        drop(ledger);
        shared.tree.lock().forget_tiles_below(covered);
    }
    Ok(())
}
