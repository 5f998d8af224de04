//! The thread for slow work on files, one job at a time: erasure, changes of key, retention,
//! packing and recovery.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::RwLock;

use super::packing::Packer;
use super::recovery::Recoverer;
use super::retention::Expirer;
use super::threads::without_panic;
use super::waiters::Wake;
use super::{Ack, Shared};
use crate::{Error, Result};

const TICK: Duration = Duration::from_millis(250);

type Work = Box<dyn FnOnce(&Shared) -> Result<()> + Send>;

pub(super) struct Job {
    work: Work,
    wake: Wake,
}

impl Job {
    pub fn new(wake: Wake, work: impl FnOnce(&Shared) -> Result<()> + Send + 'static) -> Self {
        Self { work: Box::new(work), wake }
    }
}

/// Takes jobs, or says why it takes none.
pub(super) struct Keeper(RwLock<Result<Sender<Job>>>);

impl Keeper {
    pub fn new(jobs: Result<Sender<Job>>) -> Self {
        Self(RwLock::new(jobs))
    }

    pub fn send(&self, job: Job) -> Result<()> {
        self.0.read().as_ref().map_err(Error::clone)?.send(job).map_err(|_| Error::NotStarted)
    }

    /// The jobs that were taken are still done.
    pub fn stop(&self) {
        *self.0.write() = Err(Error::NotStarted);
    }
}

pub(super) fn run(shared: &Shared, jobs: &Receiver<Job>) -> Result<()> {
    let (mut expirer, mut packer, mut due) = (Expirer::default(), Packer::default(), Instant::now() + TICK);
    let mut recoverer = Recoverer::new();
    loop {
        match jobs.recv_deadline(due) {
            Ok(Job { work, wake }) => wake(attempt(shared, || work(shared))),
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {}
        }
        // Also after a job, so that a stream of them cannot hold these off.
        if Instant::now() >= due {
            if recoverer.step(shared) {
                // They may have passed over a segment that they failed on.
                (expirer, packer) = Default::default();
            }
            // What damage or a full queue keeps from being done is left, or tried again later.
            let has_more = attempt(shared, || expirer.step(shared)).unwrap_or(false)
                || attempt(shared, || packer.step(shared)).unwrap_or(false);
            due = Instant::now() + if has_more { Duration::ZERO } else { TICK };
        }
    }
    recoverer.attempt(shared);
    // A failure here has failed the store, which says so on closing.
    let _ = attempt(shared, || {
        shared.call(Ack::Synced, |view| view.rely_on_all()).and_then(|()| packer.finish(shared))
    });
    Ok(())
}

fn attempt<T>(shared: &Shared, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let refusal = shared.ledger.lock().refusal.clone();
    refusal.map_or_else(|| without_panic(work), Err).inspect_err(|error| {
        if matches!(error, Error::Storage { .. } | Error::Internal { .. }) {
            shared.fail(error.clone());
        }
    })
}
