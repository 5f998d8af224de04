//! What a store's handles and threads share.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::call::{CallState, Effort};
use super::config::Config;
use super::ledger::Ledger;
use super::ledger::tree::Tree;
use super::ledger::waiters::{Waiters, Wake};
use super::maintain::directory::Directory;
use super::maintain::recovery::{Generation, Health, HealthWatcher, Recovery};
use super::read::stats::Counters;
use super::read::view::View;
use super::stream::Dispatcher;
use super::surface::Attachments;
use super::workers::work_signal::WorkSignal;
use crate::storage::Notice;
use crate::storage::disk::Disk;
use crate::storage::log::{Appender, Log};
use crate::value::{Error, Result, Retry};

/// How long a quick call waits for the ledger's lock.
const QUICK_LOCK: Duration = Duration::from_micros(300);
const LOCK_SPINS: usize = 400;

/// Aligned, so that its count of handles, which every call changes, shares no cache line with what calls read.
#[repr(align(128))]
pub(super) struct Shared {
    pub config: Config,
    pub directory: Directory,
    pub notices: Vec<Notice>,
    pub read_only: bool,
    pub disk: Disk,
    pub log: Log,
    /// Gone after it fails, and for a reader.
    pub appender: Mutex<Option<Appender>>,
    /// Held while the index's file is written.
    pub index_writer: Mutex<()>,
    pub ledger: Mutex<Ledger>,
    pub tree: Mutex<Tree>,
    /// Held while the tree is brought up to the log, so that no two hash the same records.
    pub hashing: Mutex<()>,
    /// Held by a call that adds an edge from a trace which has something below it.
    pub inner_edge_turn: Mutex<()>,
    /// The first offset whose bodies each consumer that delays expiry still needs.
    pub needed_from: Mutex<HashMap<&'static str, u64>>,
    /// How often the reads under way were told to end.
    pub interrupts: AtomicU64,
    /// Once nothing more is appended.
    pub closing: AtomicBool,
    /// Whether those who wait have been told of a failure. It is held while they are told.
    pub has_failed: Mutex<bool>,
    /// Also once it has passed, for the calls that it overtook.
    pub last_failure: Mutex<Option<Error>>,
    pub generation: AtomicU64,
    pub health_watchers: Mutex<Vec<HealthWatcher>>,
    pub more_stats: Mutex<Vec<(&'static str, Counters)>>,
    pub attachments: Mutex<Attachments>,
    pub waiters: Waiters,
    pub writer_signal: WorkSignal,

    pub indexer_signal: WorkSignal,
    pub dispatcher: Dispatcher,
}

impl Shared {
    pub fn origin(&self) -> &str {
        &self.directory.origin
    }

    pub fn is_closing(&self) -> bool {
        self.closing.load(SeqCst)
    }

    pub fn generation(&self) -> Generation {
        Generation(self.generation.load(SeqCst))
    }

    /// Fails if a recovery has begun since, or was under way then.
    pub fn require_generation(&self, generation: Generation) -> Result<()> {
        if generation == self.generation() && !generation.is_recovering() {
            return Ok(());
        }
        Err(self.last_failure.lock().clone().filter(|_| !self.is_closing()).unwrap_or(Error::NotStarted))
    }

    pub fn view<'a>(&'a self, call: &'a CallState) -> View<'a> {
        View { shared: self, held: None, effort: Effort::Full, call }
    }

    pub fn lock_ledger(&self, effort: Effort) -> Result<MutexGuard<'_, Ledger>> {
        match effort {
            Effort::Quick => self
                .spin_for_ledger()
                .or_else(|| self.ledger.try_lock_for(QUICK_LOCK))
                .ok_or(Error::Retry(Retry::Shortly)),
            Effort::Full => Ok(self.lock_ledger_promptly()),
        }
    }

    pub fn lock_ledger_promptly(&self) -> MutexGuard<'_, Ledger> {
        self.spin_for_ledger().unwrap_or_else(|| self.ledger.lock())
    }

    /// The lock is mostly free within microseconds. Its own wait soon yields, and on a busy machine
    /// that loses the core for milliseconds.
    fn spin_for_ledger(&self) -> Option<MutexGuard<'_, Ledger>> {
        (0..LOCK_SPINS).find_map(|_| {
            self.ledger.try_lock().or_else(|| {
                std::hint::spin_loop();
                None
            })
        })
    }

    pub fn when_synced(&self, offset: u64, wake: Wake) -> Option<Result<()>> {
        self.when_synced_since(None, offset, wake)
    }

    pub fn when_synced_since(
        &self,
        generation: Option<Generation>,
        offset: u64,
        wake: Wake,
    ) -> Option<Result<()>> {
        let is_current = || generation.map_or(Ok(()), |generation| self.require_generation(generation));
        let outcome = self.waiters.for_sync(offset, wake, is_current);
        if outcome.is_none() {
            self.writer_signal.notify();
        }
        outcome
    }

    pub fn with_appender(&self, write: impl FnOnce(&mut Appender) -> Result<()>) -> Result<()> {
        let mut slot = self.appender.lock();
        let mut appender =
            slot.take().ok_or_else(|| self.ledger.lock().refusal.clone().unwrap_or(Error::NotStarted))?;
        write(&mut appender).inspect_err(|error| self.fail(error.clone()))?;
        *slot = Some(appender);
        Ok(())
    }

    /// After a failed write nothing is known about the end of the log, so nothing more is written
    /// unless the store recovers.
    pub fn fail(&self, error: Error) {
        let mut has_failed = self.has_failed.lock();
        if std::mem::replace(&mut *has_failed, true) {
            return;
        }
        let mut ledger = self.ledger.lock();
        let error = ledger.refusal.clone().filter(is_failure).unwrap_or(error);
        (ledger.refusal, *self.last_failure.lock()) = (Some(error.clone()), Some(error.clone()));
        self.waiters.set_full(false);
        drop(ledger);
        self.waiters.end(&error);
        self.dispatcher.set_failure(Some(error.clone()));
        // A recovery that breaks off is no news.
        if !self.generation().is_recovering() {
            self.tell_watchers(&Health::Failed(error));
        }
    }

    /// Lets the workers write again. Callers are still refused.
    pub fn resume_writing(&self) {
        let mut has_failed = self.has_failed.lock();
        self.waiters.resume(self.log.durable());
        (self.ledger.lock().refusal, *has_failed) = (None, false);
    }

    pub fn resume_calls(&self, recovery: Recovery) -> Result<()> {
        let _no_failure_meanwhile = self.has_failed.lock();
        self.ledger.lock().refusal.clone().map_or(Ok(()), Err)?;
        self.dispatcher.set_failure(None);
        self.generation.fetch_add(1, SeqCst);
        self.tell_watchers(&Health::Recovered(recovery));
        Ok(())
    }

    /// Why nothing can be written, if that is a failure or the recovery from one.
    pub fn failure(&self, ledger: &Ledger) -> Option<Error> {
        ledger.refusal.clone().or_else(|| self.require_generation(self.generation()).err()).filter(is_failure)
    }

    pub fn tell_watchers(&self, health: &Health) {
        self.health_watchers.lock().iter().for_each(|watcher| watcher(health));
    }
}

/// Whether writes are refused because something went wrong.
pub(super) fn is_failure(refusal: &Error) -> bool {
    !matches!(refusal, Error::NotStarted | Error::ReadOnly { .. })
}
