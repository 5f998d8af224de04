//! The thread that keeps a read-only store up with the process that writes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use super::janitor::Chore;
use super::{Shared, indexer, restore};
use crate::Result;
use crate::index::Snapshot;

const POLL: Duration = Duration::from_millis(20);
const INDEX_INTERVAL: Duration = Duration::from_secs(10);

pub(super) fn run(shared: &Shared, chores: &Receiver<Chore>) -> Result<()> {
    let mut index_taken = Instant::now();
    while !matches!(chores.recv_timeout(POLL), Ok(Chore::Stop)) {
        // Opened before the log is read, so that it covers no more than that.
        let is_due = index_taken.elapsed() >= INDEX_INTERVAL && is_behind(shared);
        let latest = is_due.then(|| Snapshot::open_read_only(&shared.directory.index_path()).ok());
        let end = shared.log.look_for_more()?;
        if end > shared.log.durable() {
            restore::replay(shared, end)?;
            shared.log.publish();
            shared.waiters.synced(end);
            shared.dispatcher.committed(Arc::default());
        }
        if let Some(latest) = latest {
            indexer::adopt(
                shared,
                latest.filter(|latest| restore::covers_a_prefix(latest, &shared.directory, &shared.log)),
            )?;
            index_taken = Instant::now();
        }
    }
    Ok(())
}

/// Whether it reads the writer's index, as that was before the latest events.
fn is_behind(shared: &Shared) -> bool {
    let ledger = shared.ledger.lock();
    ledger
        .stored
        .as_ref()
        .is_some_and(|stored| !stored.is_writable() && stored.head.next_offset < ledger.next_offset)
}
