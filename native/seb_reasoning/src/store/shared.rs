//! What a store's handles and threads share.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::call::CallState;
use super::directory::Directory;
use super::ledger::Ledger;
use super::tree::Tree;
use super::view::View;
use super::waiters::{Waiters, Wake};
use super::{Config, Counters, Effort, Retry};
use crate::bell::Bell;
use crate::disk::Disk;
use crate::log::{Appender, Log};
use crate::notice::Notice;
use crate::subscription::Dispatcher;
use crate::{Error, Result};

/// How long a quick call waits for the ledger's lock.
const QUICK_LOCK: Duration = Duration::from_micros(300);
const LOCK_SPINS: usize = 400;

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
    /// Retention keeps what is not relayed.
    pub relayed: AtomicU64,
    /// How often the reads under way were told to end.
    pub interrupts: AtomicU64,
    pub more_stats: Mutex<Vec<(&'static str, Counters)>>,
    pub waiters: Waiters,
    pub writer_bell: Bell,
    pub indexer_bell: Bell,
    pub dispatcher: Dispatcher,
}

impl Shared {
    pub fn origin(&self) -> &str {
        &self.directory.origin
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
        let outcome = self.waiters.for_sync(offset, wake);
        if outcome.is_none() {
            self.writer_bell.ring();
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

    /// After a failed write nothing is known about the end of the log, so nothing more is written.
    pub fn fail(&self, error: Error) {
        let mut ledger = self.ledger.lock();
        if !ledger.refusal.as_ref().is_some_and(is_failure) {
            ledger.refusal = Some(error.clone());
        }
        self.waiters.set_full(false);
        drop(ledger);
        self.waiters.end(&error);
        self.dispatcher.fail(error);
    }
}

/// Whether writes are refused because something went wrong.
pub(super) fn is_failure(refusal: &Error) -> bool {
    !matches!(refusal, Error::NotStarted | Error::ReadOnly { .. })
}
