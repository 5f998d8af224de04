//! Starting and stopping a store's threads.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::Sender;
use parking_lot::Mutex;

use super::janitor::Chore;
use super::{Shared, indexer, janitor, writer};
use crate::log::Appender;
use crate::subscription::Inbox;
use crate::{Error, Result};

/// The threads of one store. Dropping this closes the store.
pub(super) struct Threads {
    shared: Arc<Shared>,
    pub chores: Sender<Chore>,
    running: Mutex<Option<Running>>,
}

#[derive(Default)]
struct Running {
    lock: Option<File>,
    janitor: Option<JoinHandle<()>>,
    writers: Vec<JoinHandle<()>>,
    dispatcher: Option<JoinHandle<()>>,
}

impl Threads {
    pub fn start(shared: &Arc<Shared>, lock: File, appender: Appender, inbox: Inbox) -> Result<Self> {
        let (chores, to_do) = crossbeam_channel::unbounded();
        let running = Mutex::new(Some(Running { lock: Some(lock), ..Running::default() }));
        // Made first, so that the threads already started are stopped if one cannot be.
        let mut threads = Self { shared: Arc::clone(shared), chores, running };
        let running = threads.running.get_mut().get_or_insert_default();
        running.dispatcher = Some(spawn("seb_dispatcher", shared, move |shared| {
            inbox.run(&shared.log, shared.origin());
            Ok(())
        })?);
        running.writers.push(spawn("seb_writer", shared, |shared| writer::run(shared, appender))?);
        running.writers.push(spawn("seb_indexer", shared, indexer::run)?);
        running.janitor = Some(spawn("seb_janitor", shared, move |shared| janitor::run(shared, &to_do))?);
        Ok(threads)
    }

    /// Syncs what is queued, ends the subscriptions and gives up the directory.
    pub fn stop(&self) -> Result<()> {
        let mut slot = self.running.lock();
        let Some(running) = slot.take() else { return Ok(()) };
        let (shared, join) = (&self.shared, |thread: JoinHandle<()>| drop(thread.join()));
        let _ = self.chores.send(Chore::Stop);
        running.janitor.into_iter().for_each(join);
        shared.ledger.lock().refusal.get_or_insert(Error::NotStarted);
        shared.writer_bell.ring();
        shared.indexer_bell.ring();
        running.writers.into_iter().for_each(join);
        shared.waiters.end(&Error::NotStarted);
        shared.dispatcher.stop();
        running.dispatcher.into_iter().for_each(join);

        let mut ledger = shared.ledger.lock();
        let (stored, failure) = (ledger.stored.take(), ledger.refusal.replace(Error::NotStarted));
        drop(ledger);
        // The next writer needs the index's own file lock, so wait out the lookups in progress.
        while stored.as_ref().is_some_and(|stored| Arc::strong_count(stored) > 1) {
            std::thread::sleep(Duration::from_millis(1));
        }
        drop(stored);
        // Closing the file is not enough while a forked child has a copy of it.
        let _ = running.lock.map(|lock| lock.unlock());
        failure.filter(|failure| *failure != Error::NotStarted).map_or(Ok(()), Err)
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

/// A thread that fails, or panics, fails the store: nobody is left waiting for it.
fn spawn(
    name: &str,
    shared: &Arc<Shared>,
    work: impl FnOnce(&Shared) -> Result<()> + Send + 'static,
) -> Result<JoinHandle<()>> {
    let (shared, panicked) = (Arc::clone(shared), Error::internal(format!("the thread {name} panicked")));
    let run = move || {
        if let Err(error) = catch_unwind(AssertUnwindSafe(|| work(&shared))).unwrap_or(Err(panicked)) {
            shared.fail(error);
        }
    };
    std::thread::Builder::new().name(name.to_owned()).spawn(run).map_err(Error::internal)
}
