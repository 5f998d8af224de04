//! How a call waits: by parking its thread, or by handing the wait back to its caller.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use super::view::View;
use super::waiters::{Wake, block_on};
use super::{Shared, Store};
use crate::error::Retry;
use crate::{Error, Result};

/// What a call made [`without_waiting`](Store::without_waiting) may do on its thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Only what takes well under a millisecond.
    Quick,
    /// Also read the disk and take locks for as long as that needs.
    Full,
}

/// When a call's result may be given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ack {
    Queued,
    /// Once all that it wrote or read is on disk.
    Synced,
}

/// The part of a handle that makes its calls hand their waits back.
#[derive(Debug)]
pub(super) struct Deferral {
    effort: Effort,
    deadline: Option<Instant>,
    interrupts: u64,
    owed: AtomicU64,
    has_written: AtomicBool,
}

/// What a call has come to rest on, and what ends it early. Nothing ends a worker's, which is the default.
#[derive(Debug, Default)]
pub(super) struct CallState {
    /// How far the log must be synced before its result is shown.
    pub needs: Cell<u64>,
    /// From then on it runs to its end, so that it is never made twice.
    pub has_written: Cell<bool>,
    deadline: Option<Instant>,
    /// How often reads had been interrupted when it began.
    interrupts: Option<u64>,
}

impl CallState {
    pub fn may_go_on(&self, shared: &Shared) -> Result<()> {
        if self.has_written.get() {
            Ok(())
        } else if self.interrupts.is_some_and(|seen| seen != shared.interrupts.load(Relaxed)) {
            Err(Error::NotStarted)
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Error::Retry(Retry::OnCpu))
        } else {
            Ok(())
        }
    }
}

impl Store {
    /// Runs `calls` on a handle that never waits for an fsync or for room, for callers such as a
    /// NIF or an async task. A call that would have to fails with [`Error::Retry`].
    ///
    /// The result must not be acted on until [`when_synced`](Self::when_synced) reports the offset
    /// that is returned with it.
    pub fn without_waiting<T>(
        &self,
        effort: Effort,
        calls: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<(T, u64)> {
        self.without_waiting_until(effort, None, calls)
    }

    /// Likewise, but a read that is still going at the deadline fails with [`Retry::OnCpu`].
    pub fn without_waiting_until<T>(
        &self,
        effort: Effort,
        deadline: Option<Instant>,
        calls: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<(T, u64)> {
        let interrupts = self.shared.interrupts.load(Relaxed);
        let deferral =
            Some(Deferral { effort, deadline, interrupts, owed: 0.into(), has_written: false.into() });
        let handle = Self { shared: Arc::clone(&self.shared), threads: Arc::clone(&self.threads), deferral };
        let result = calls(&handle)?;
        Ok((result, handle.deferral.map_or(0, |deferral| deferral.owed.into_inner())))
    }

    /// Fails the calls under way that have written nothing yet with `NotStarted`, as closing does.
    pub fn interrupt_reads(&self) {
        self.shared.interrupts.fetch_add(1, Relaxed);
    }

    /// The outcome if every event below `offset` is synced or never will be. Otherwise `None`,
    /// and `wake` gets the outcome later.
    pub fn when_synced(&self, offset: u64, wake: Wake) -> Option<Result<()>> {
        self.shared.when_synced(offset, wake)
    }

    /// Likewise for room in the queue, which the caller has wanted `since` then.
    pub fn when_room(&self, since: Instant, wake: Wake) -> Option<Result<()>> {
        self.shared.when_room(since, wake)
    }

    /// Likewise for the error that ends all writing: a failure, or `NotStarted` on closing.
    pub fn when_ended(&self, wake: Wake) -> Option<Result<()>> {
        self.shared.waiters.for_end(wake)
    }

    /// Whether a write would be queued now. Checking first saves preparing a large step in vain.
    pub fn has_room(&self) -> bool {
        !self.shared.waiters.is_full()
    }

    pub(super) fn call<T>(&self, ack: Ack, attempt: impl Fn(View) -> Result<T>) -> Result<T> {
        let Some(deferral) = &self.deferral else {
            let interrupts = Some(self.shared.interrupts.load(Relaxed));
            return self.shared.call_as(&CallState { interrupts, ..CallState::default() }, ack, attempt);
        };
        let call = CallState {
            has_written: deferral.has_written.load(Relaxed).into(),
            deadline: deferral.deadline,
            interrupts: Some(deferral.interrupts),
            ..CallState::default()
        };
        let result = attempt(View { effort: deferral.effort, ..self.shared.view(&call) })?;
        deferral.has_written.store(call.has_written.get(), Relaxed);
        deferral.owed.fetch_max(ack.owed(&call), Relaxed);
        Ok(result)
    }
}

impl Ack {
    fn owed(self, call: &CallState) -> u64 {
        if self == Self::Synced { call.needs.get() } else { 0 }
    }
}

impl Shared {
    /// Makes a worker's call, and parks this thread for as long as that needs.
    pub(super) fn call<T>(&self, ack: Ack, attempt: impl Fn(View) -> Result<T>) -> Result<T> {
        self.call_as(&CallState::default(), ack, attempt)
    }

    fn call_as<T>(&self, call: &CallState, ack: Ack, attempt: impl Fn(View) -> Result<T>) -> Result<T> {
        let mut since = None;
        loop {
            match attempt(self.view(call)) {
                Err(Error::Retry(Retry::WhenRoom)) => {
                    block_on(|wake| self.when_room(*since.get_or_insert_with(Instant::now), wake))?;
                }
                Err(Error::Retry(Retry::WhenSynced(offset))) => {
                    block_on(|wake| self.when_synced(offset, wake))?
                }
                Ok(result) if ack.owed(call) > self.log.durable() => {
                    return block_on(|wake| self.when_synced(call.needs.get(), wake)).map(|()| result);
                }
                outcome => return outcome,
            }
        }
    }

    fn when_room(&self, since: Instant, wake: Wake) -> Option<Result<()>> {
        let timeout = self.config.queue_timeout;
        if since.elapsed() >= timeout {
            return Some(Err(Error::Overloaded { waited_ms: timeout.as_millis() as u64 }));
        }
        self.waiters.for_room(since, wake)
    }
}
