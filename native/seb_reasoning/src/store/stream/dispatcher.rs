//! The thread that serves every subscription, and the handle that steers it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

use crossbeam_channel::{Receiver, Sender};
use foldhash::{HashMap, HashSet};
use parking_lot::RwLock;

use super::cursor::{Cursor, Progress, partitions};
use super::foreign_events::ForeignEvents;
use super::{Closed, Mode, Sink, SubscribeOptions};
use crate::model::{Event, Partition, TraceLevel};
use crate::storage::log::{Log, Parts};
use crate::storage::record::Record;
use crate::store::ledger::batch::Batch;
use crate::store::workers::work_signal::WorkSignal;
use crate::value::{Error, Result};

/// How many synced batches may wait. Further ones are dropped, and read back from the log.
const WAITING_BATCHES: usize = 4;
/// How many records those who are behind read between two batches, at the least.
const CATCH_UP_RECORDS: u64 = 1024;

/// Names a subscription. No two in one process are the same, whichever store they belong to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct SubscriptionId(pub u64);

impl SubscriptionId {
    /// An id that was never used.
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, SeqCst))
    }
}

type Done = Box<dyn FnOnce() + Send>;

enum Command {
    Subscribe(SubscriptionId, Box<Cursor>),
    Grant(SubscriptionId, u64),
    HandOver(SubscriptionId, ForeignEvents),
    Unsubscribe(SubscriptionId, Done),
    SetFailure(Option<Error>),
    Stop,
}

/// Steers a store's subscriptions. No method waits.
#[derive(Clone)]
pub struct Dispatcher {
    /// Taken away on stopping, so that every command that was sent is answered.
    commands: Arc<RwLock<Option<Sender<Command>>>>,
    batches: Sender<Arc<Batch>>,
    count: Arc<AtomicUsize>,
    signal: Arc<WorkSignal>,
}

/// The thread's end of a [`Dispatcher`].
pub(crate) struct DispatchLoop {
    commands: Receiver<Command>,
    batches: Receiver<Arc<Batch>>,
    count: Arc<AtomicUsize>,
    signal: Arc<WorkSignal>,
}

impl Dispatcher {
    pub(crate) fn new() -> (Self, DispatchLoop) {
        let (commands, batches) =
            (crossbeam_channel::unbounded(), crossbeam_channel::bounded(WAITING_BATCHES));
        let (count, signal) = (Arc::default(), Arc::default());
        let dispatch_loop = DispatchLoop {
            commands: commands.1,
            batches: batches.1,
            count: Arc::clone(&count),
            signal: Arc::clone(&signal),
        };
        (
            Self { commands: Arc::new(RwLock::new(Some(commands.0))), batches: batches.0, count, signal },
            dispatch_loop,
        )
    }

    /// Adds to a subscription's credit, or renews its window.
    pub fn grant(&self, id: SubscriptionId, events: u64) {
        self.send(Command::Grant(id, events));
    }

    /// Gives a subscription other logs' events, each with the level of its bodies. `done` is called
    /// when it has had those that it wants, and no more may be handed over before that. If the
    /// subscription ends, `done` is dropped.
    pub fn hand_over(
        &self,
        id: SubscriptionId,
        events: Vec<(Event<'static>, TraceLevel)>,
        done: impl FnOnce() + Send + 'static,
    ) {
        self.send(Command::HandOver(id, ForeignEvents { events: events.into(), done: Box::new(done) }));
    }

    /// Ends a subscription. If this returns true, `done` is called after the sink's last message.
    pub fn unsubscribe(&self, id: SubscriptionId, done: impl FnOnce() + Send + 'static) -> bool {
        self.send(Command::Unsubscribe(id, Box::new(done)))
    }

    pub(crate) fn subscribe(
        &self,
        id: SubscriptionId,
        partition: Partition<'static>,
        options: SubscribeOptions,
        head: u64,
        sink: Box<dyn Sink>,
    ) -> Result<()> {
        self.count.fetch_add(1, SeqCst);
        let sent = self.send(Command::Subscribe(id, Box::new(Cursor::new(partition, options, head, sink))));
        if sent { Ok(()) } else { Err(Error::NotStarted) }
    }

    pub(crate) fn subscription_count(&self) -> usize {
        self.count.load(SeqCst)
    }

    pub(crate) fn committed(&self, batch: Arc<Batch>) {
        if self.subscription_count() > 0 {
            let _ = self.batches.try_send(batch);
            self.signal.notify();
        }
    }

    /// Says why the log will not grow, or that it will again.
    pub(crate) fn set_failure(&self, error: Option<Error>) {
        self.send(Command::SetFailure(error));
    }

    pub(crate) fn stop(&self) {
        if let Some(commands) = self.commands.write().take() {
            let _ = commands.send(Command::Stop);
            self.signal.notify();
        }
    }

    fn send(&self, command: Command) -> bool {
        let sent = self.commands.read().as_ref().is_some_and(|commands| commands.send(command).is_ok());
        self.signal.notify();
        sent
    }
}

impl DispatchLoop {
    pub fn run(self, log: &Log, origin: &str) {
        let mut state =
            State { log, origin, count: &self.count, head: log.durable(), cursors: Cursors::default() };
        let mut failure = None;
        loop {
            if state.cursors.behind.is_empty() && state.head == log.durable() && self.batches.is_empty() {
                self.signal.wait();
            }
            // Only those that are there now, so that a stream of commands cannot hold up events.
            for command in self.commands.try_iter().take(self.commands.len()) {
                match command {
                    Command::Subscribe(id, cursor) => state.add(id, *cursor),
                    Command::Grant(id, events) => state.grant(id, events),
                    Command::HandOver(id, foreign) => state.take_foreign(id, foreign),
                    Command::Unsubscribe(id, done) => {
                        state.settle(id, Progress::Ended);
                        done();
                    }
                    Command::SetFailure(error) => failure = error,
                    Command::Stop => return state.stop(),
                }
            }
            let fresh = self
                .batches
                .try_iter()
                .find(|batch| batch.records.last().is_some_and(|last| last.offset >= state.head));
            let advanced = state.advance(fresh);
            state.serve_behind(CATCH_UP_RECORDS.max(2 * advanced));
            std::mem::take(&mut state.cursors.with_foreign)
                .into_iter()
                .for_each(|id| state.serve_foreign(id));
            if let Some(error) = failure.as_ref().filter(|_| state.head == log.durable()) {
                state.close_those_at_the_head(error);
            }
        }
    }
}

/// Each cursor is in exactly one of `live`, `behind`, `early` and `parked`.
#[derive(Default)]
struct Cursors {
    all: HashMap<SubscriptionId, Cursor>,
    /// Up to date, by partition: for events, and for summaries.
    live: [HashMap<Partition<'static>, HashSet<SubscriptionId>>; 2],
    behind: VecDeque<SubscriptionId>,
    /// Their history reaches into what is not synced yet.
    early: Vec<SubscriptionId>,
    parked: HashSet<SubscriptionId>,
    /// Those that may have other logs' events, and credit for them.
    with_foreign: Vec<SubscriptionId>,
}

struct State<'a> {
    log: &'a Log,
    origin: &'a str,
    count: &'a AtomicUsize,
    /// Live cursors have been offered all below this.
    head: u64,
    cursors: Cursors,
}

impl State<'_> {
    fn add(&mut self, id: SubscriptionId, mut cursor: Cursor) {
        let progress = cursor.begin();
        self.cursors.all.insert(id, cursor);
        self.cursors.behind.push_back(id);
        self.settle(id, progress);
    }

    fn grant(&mut self, id: SubscriptionId, events: u64) {
        if let Some(cursor) = self.cursors.all.get_mut(&id) {
            cursor.grant(events);
            cursor.foreign_first ^= true;
            if cursor.foreign_first { self.serve_foreign(id) } else { self.cursors.with_foreign.push(id) }
        }
        if self.cursors.parked.remove(&id) {
            self.cursors.behind.push_back(id);
        }
    }

    fn take_foreign(&mut self, id: SubscriptionId, foreign: ForeignEvents) {
        if let Some(cursor) = self.cursors.all.get_mut(&id) {
            cursor.take_foreign(foreign);
            self.cursors.with_foreign.push(id);
        }
    }

    fn serve_foreign(&mut self, id: SubscriptionId) {
        let progress = self.cursors.all.get_mut(&id).map_or(Progress::Onward, Cursor::serve_foreign);
        self.settle(id, progress);
    }

    /// Parks or drops a cursor that did not go onward. The queues skip ids that are gone.
    fn settle(&mut self, id: SubscriptionId, progress: Progress) {
        let Cursors { all, live, parked, .. } = &mut self.cursors;
        let Some(cursor) = all.get(&id).filter(|_| progress != Progress::Onward) else { return };
        let live = &mut live[usize::from(cursor.mode() == Mode::Summary)];
        if live.get_mut(&cursor.partition).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
            live.remove(&cursor.partition);
        }
        if progress == Progress::Parked {
            parked.insert(id);
        } else {
            parked.remove(&id);
            all.remove(&id);
            self.count.fetch_sub(1, SeqCst);
        }
    }

    /// Moves the head on by one batch, or by what the log gives. Returns by how many records.
    fn advance(&mut self, batch: Option<Arc<Batch>>) -> u64 {
        let (before, durable) = (self.head, self.log.durable());
        let fresh = batch.as_ref().and_then(|batch| {
            batch.records.get(before.checked_sub(batch.records.first()?.offset)? as usize..)
        });
        if self.cursors.live.iter().all(HashMap::is_empty) {
            self.head = durable;
        } else if let Some(records) = fresh {
            self.offer(records);
        } else if before < durable {
            match self.log.read_slice(before, durable, Parts::All) {
                Ok(records) => self.offer(&records),
                Err(error) => self.close_those_at_the_head(&error),
            }
        }
        if self.head > before {
            self.cursors.behind.extend(self.cursors.early.drain(..));
        }
        self.head - before
    }

    fn offer(&mut self, records: &[Record]) {
        let mut stopped = Vec::new();
        for (mode, live) in [Mode::Live, Mode::Summary].into_iter().zip(&self.cursors.live) {
            for (partition, records) in &by_partition(records, mode, live) {
                for id in live.get(partition).into_iter().flatten() {
                    let Some(cursor) = self.cursors.all.get_mut(id) else { continue };
                    let progress = cursor.feed(records.iter().copied(), self.log, self.origin);
                    stopped.extend((progress != Progress::Onward).then_some((*id, progress)));
                }
            }
        }
        self.head += records.len() as u64;
        stopped.into_iter().for_each(|(id, progress)| self.settle(id, progress));
    }

    /// Gives those who are behind their turns, until about `budget` records have been read.
    fn serve_behind(&mut self, mut budget: u64) {
        for _ in 0..self.cursors.behind.len() {
            let Some(id) = self.cursors.behind.pop_front() else { return };
            let Some(cursor) = self.cursors.all.get_mut(&id) else { continue };
            let before = cursor.next;
            let progress = cursor.catch_up(self.head, budget, self.log, self.origin);
            budget = budget.saturating_sub(cursor.next - before);
            match progress {
                Progress::Onward if cursor.next < self.head => self.cursors.behind.push_back(id),
                Progress::Onward if cursor.history_end.is_some() => self.cursors.early.push(id),
                Progress::Onward => {
                    let live = &mut self.cursors.live[usize::from(cursor.mode() == Mode::Summary)];
                    live.entry(cursor.partition.clone()).or_default().insert(id);
                }
                stopped => self.settle(id, stopped),
            }
            if budget == 0 {
                return;
            }
        }
    }

    fn close_those_at_the_head(&mut self, error: &Error) {
        let live = self.cursors.live.iter().flat_map(HashMap::values).flatten();
        let ids: Vec<_> = live.copied().chain(self.cursors.early.drain(..)).collect();
        for id in ids {
            if let Some(cursor) = self.cursors.all.get_mut(&id) {
                cursor.close(Closed::Failed(error.clone()));
                self.settle(id, Progress::Ended);
            }
        }
    }

    /// Those who keep up get the last events first.
    fn stop(mut self) {
        self.serve_behind(CATCH_UP_RECORDS);
        while self.head < self.log.durable() {
            self.advance(None);
        }
        self.serve_behind(CATCH_UP_RECORDS);
        for cursor in self.cursors.all.values_mut() {
            cursor.close(Closed::Shutdown);
        }
    }
}

/// The records of each partition that is `live`.
fn by_partition<'r, T>(
    records: &'r [Record],
    mode: Mode,
    live: &HashMap<Partition<'r>, T>,
) -> HashMap<Partition<'r>, Vec<&'r Record>> {
    let mut wanted: HashMap<_, Vec<_>> = HashMap::default();
    if mode == Mode::Live && live.len() == 1 && live.contains_key(&Partition::All) {
        wanted.insert(Partition::All, records.iter().collect());
    } else if !live.is_empty() {
        for record in records {
            // Looked up with borrowed agent ids, so that an idle partition costs nothing.
            for partition in partitions(record, mode).filter(|partition| live.contains_key(partition)) {
                wanted.entry(partition).or_default().push(record);
            }
        }
    }
    wanted
}
