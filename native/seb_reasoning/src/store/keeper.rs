//! The thread for slow work on files, one job at a time: erasure and changes of key.

use crossbeam_channel::{Receiver, Sender};
use parking_lot::RwLock;

use super::Shared;
use super::waiters::Wake;
use crate::{Error, Result};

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
    for Job { work, wake } in jobs {
        let refusal = shared.ledger.lock().refusal.clone();
        let outcome = refusal.map_or_else(|| super::threads::without_panic(|| work(shared)), Err);
        if let Err(error @ (Error::Storage { .. } | Error::Internal { .. })) = &outcome {
            shared.fail(error.clone());
        }
        wake(outcome);
    }
    Ok(())
}
