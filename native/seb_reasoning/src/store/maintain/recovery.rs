//! Taking writes again after a failure, once its cause has passed.
//!
//! Nothing that a failed write or fsync left is trusted: the log and the index are opened anew, as
//! at a start. Offsets that were given but never synced are given again, so calls from before are
//! told apart by their [`Generation`].

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::restore;
use super::salvage::Salvage;
use crate::model::Status;
use crate::storage::Notice;
use crate::store::Store;
use crate::store::call::CallState;
use crate::store::ledger::Ledger;
use crate::store::ledger::open_set::Owner;
use crate::store::shared::Shared;
use crate::store::workers::threads::without_panic;
use crate::value::{Digest, Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// What the disk must take, besides the records to write again, before a recovery is worth trying.
const SPARE_BYTES: usize = 256 << 10;

/// Which opening of the files a call was made on. See [`Store::when_synced_since`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Generation(pub(in crate::store) u64);

impl Generation {
    /// From the moment that the old state is given up until the new one is whole.
    pub(in crate::store) fn is_recovering(self) -> bool {
        self.0 % 2 == 1
    }
}

/// A change in whether a store can write.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Health {
    /// Writes give this error from now on.
    Failed(Error),
    /// Writes are taken again.
    Recovered(Recovery),
    /// Writing goes on, but an operator should know this.
    Warning(Notice),
}

/// What a recovery found.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Recovery {
    /// What it repaired, as a start would.
    pub notices: Vec<Notice>,
    /// The traces that had an owner and were not sealed on disk at the failure.
    pub owned: Vec<OwnedTrace>,
}

/// What became of a trace that has an owner.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct OwnedTrace {
    /// Its owner.
    pub owner: Owner,
    /// Its run id.
    pub run_id: String,
    /// How many steps it has, all of them on disk.
    pub step_count: u32,
    /// How it ended and its id, unless it is still open.
    pub ending: Option<(Status, Digest)>,
}

/// Called on one of the store's threads. It must not hold the store.
pub type HealthWatcher = Box<dyn Fn(&Health) + Send + Sync>;

impl Store {
    /// Tells `watcher` of each failure and each [recovery](crate::Config::recovers) from now on.
    pub fn watch_health(&self, watcher: HealthWatcher) {
        self.shared.health_watchers.lock().push(watcher);
    }
}

/// Tries again and again, less often as attempts and recoveries do not last.
pub(crate) struct Recoverer {
    salvage: Salvage,
    notices: Vec<Notice>,
    pause: Duration,
    last_attempt: Option<Instant>,
}

impl Recoverer {
    pub fn new() -> Self {
        Self { salvage: Salvage::default(), notices: Vec::new(), pause: FIRST_PAUSE, last_attempt: None }
    }

    /// Tries once, if the store has failed and the pause is over.
    pub fn step(&mut self, shared: &Shared) {
        let waited = self.last_attempt.map_or(Duration::MAX, |last| last.elapsed());
        if waited >= self.pause && is_wanted(shared) {
            self.pause =
                if waited > 4 * LONGEST_PAUSE { FIRST_PAUSE } else { LONGEST_PAUSE.min(2 * self.pause) };
            self.attempt(shared);
        }
    }

    /// Likewise with no pause, for a store that is closing.
    pub fn attempt(&mut self, shared: &Shared) {
        if is_wanted(shared) {
            without_panic(|| self.recover(shared)).unwrap_or_else(|error| shared.fail(error));
            self.last_attempt = Some(Instant::now());
        }
    }

    fn recover(&mut self, shared: &Shared) -> Result<()> {
        // With it gone, the writer leaves the queue alone.
        drop(shared.appender.lock().take());
        if !shared.generation().is_recovering() {
            self.salvage = Salvage::of(&shared.ledger.lock());
        }
        shared.log.check_room(self.salvage.bytes() + SPARE_BYTES)?;
        let appender = shared.log.reopen(shared.config.full_segment(), &mut self.notices)?;
        self.reload(shared)?;
        *shared.appender.lock() = Some(appender);
        shared.resume_writing();
        self.salvage.record_again(shared)?;

        let owned = self.salvage.give_back(shared.view(&CallState::default()))?;
        let recovery = Recovery { notices: std::mem::take(&mut self.notices), owned };
        self.salvage = Salvage::default();
        shared.resume_calls(recovery)
    }

    /// Puts the state that follows from the files in place of the ledger.
    fn reload(&mut self, shared: &Shared) -> Result<()> {
        let stored = {
            let (_no_flush, mut ledger) = (shared.index_writer.lock(), shared.ledger.lock());
            shared.generation.fetch_or(1, SeqCst);
            ledger.stored.take()
        };
        restore::close_index(stored);
        let stored =
            restore::open_index(&shared.disk, &shared.directory, &shared.log, u64::MAX, &mut self.notices)?;
        let mut ledger = Ledger::new(stored, shared.directory.first_key, shared.config.idle_timeout);
        ledger.refusal = shared.last_failure.lock().clone();
        let _old = std::mem::replace(&mut *shared.ledger.lock(), ledger);
        restore::restore(shared)?;
        restore::take_signer(shared)
    }
}

/// A damaged index fails the store, since a recovery is what rebuilds it.
fn is_wanted(shared: &Shared) -> bool {
    let damage = shared.ledger.lock().stored.as_ref().and_then(|stored| stored.damage_watch()());
    damage.filter(|_| shared.config.recovers).into_iter().for_each(|error| shared.fail(error));
    shared.config.recovers && *shared.has_failed.lock()
}
