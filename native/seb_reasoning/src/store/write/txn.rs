//! Appending the records of one call, under the ledger's lock.
//!
//! A call first makes every check and lookup that can refuse it, and only then appends. That is
//! why a refused call records nothing. One that breaks off later has its records taken back, and
//! fails the store, since the ledger cannot forget them.

use std::sync::Arc;

use parking_lot::MutexGuard;

use super::parents::Acyclic;
use crate::evidence::Signer;
use crate::model::{Header, Parent, ParentKind, Seal, Status, Step, Target};
use crate::storage::index::SymbolSet;
use crate::storage::index::schema::{self, Node};
use crate::storage::record::{Entry, Record, Run, Sealed, Source, Start, StepEntry};
use crate::store::call::{CallState, Effort};
use crate::store::ledger::Ledger;
use crate::store::ledger::open_trace::OpenTrace;
use crate::store::read::view::View;
use crate::store::shared::Shared;
use crate::store::workers::threads::without_panic;
use crate::value::{Body, Digest, Error, Result, Retry, Timestamp};

/// Sealing a trace with more step types and parents than this is not quick.
const QUICK_TERMS: usize = 200;
/// More symbols than this are hashed before the lock is taken.
const QUICK_SYMBOLS: usize = 256;

pub(crate) struct Txn<'a> {
    shared: &'a Shared,
    pub ledger: MutexGuard<'a, Ledger>,
    effort: Effort,
    call: &'a CallState,
    /// The time of its records.
    pub now: Timestamp,
    pub acyclic: Acyclic,
    first_offset: u64,
    has_appended: bool,
}

/// A step's symbols, which a caller makes ready outside the lock.
#[derive(Default)]
pub(crate) struct Symbols {
    texts: Vec<String>,
    hashed: Option<SymbolSet>,
}

impl Symbols {
    pub fn of(step: &Step) -> Self {
        let hashed = (step.symbols.len() > QUICK_SYMBOLS).then(|| {
            let mut hashed = SymbolSet::default();
            hashed.add(&step.symbols, step.level);
            hashed
        });
        Self { texts: step.symbols.clone(), hashed }
    }
}

impl View<'_> {
    /// Makes what `work` appends one group of records. If it fails or panics, none is recorded.
    pub fn transact<T>(self, work: impl FnOnce(&mut Txn) -> Result<T>) -> Result<T> {
        Txn::begin(self, true)?.run(work)
    }

    /// Likewise for a big call, which takes no room in the queue and must not be prepared twice.
    pub fn transact_bulk<T>(self, work: impl FnOnce(&mut Txn) -> Result<T>) -> Result<T> {
        Txn::begin(self, false)?.run(work)
    }
}

impl<'a> Txn<'a> {
    fn begin(View { shared, effort, call, .. }: View<'a>, needs_room: bool) -> Result<Self> {
        let ledger = shared.lock_ledger(effort)?;
        if let Some(refusal) = &ledger.refusal {
            return Err(refusal.clone());
        }
        call.require_current(shared)?;
        if needs_room && ledger.is_full(shared.config.queue_bytes) {
            return Err(Error::Retry(Retry::WhenRoom));
        }
        let (first_offset, now, acyclic) = (ledger.next_offset, Timestamp::now(), Acyclic::Unknown);
        Ok(Self { shared, ledger, effort, call, now, acyclic, first_offset, has_appended: false })
    }

    fn run<T>(mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let queued = self.ledger.queue.len();
        match without_panic(|| work(&mut self)) {
            outcome if !self.has_appended => outcome,
            Ok(result) => {
                self.commit(queued);
                Ok(result)
            }
            Err(error) => Err(self.take_back(queued, error)),
        }
    }

    /// Ends the group and wakes the threads that have work.
    fn commit(&mut self, queued_before: usize) {
        if let Some(last) = self.ledger.queue.last_mut() {
            last.ends_group = true;
        }
        if queued_before == 0 {
            self.shared.writer_signal.notify();
        }
        if self.ledger.frozen.is_none() && self.ledger.wants_flush() {
            self.shared.indexer_signal.notify();
        }
        self.shared.waiters.set_full(self.ledger.is_full(self.shared.config.queue_bytes));
    }

    fn take_back(&mut self, queued_before: usize, cause: Error) -> Error {
        let error = match cause {
            Error::Storage { .. } | Error::Internal { .. } => cause,
            _ => Error::internal(format!("a call broke off: {cause}")),
        };
        let first_offset = self.first_offset;
        self.ledger.queue.truncate(queued_before);
        self.ledger.spools.retain(|(node, _)| *node < first_offset);
        (self.ledger.refusal, self.ledger.is_torn) = (Some(error.clone()), true);
        self.shared.writer_signal.notify();
        error
    }

    pub fn view(&self) -> View<'_> {
        View { shared: self.shared, held: Some(&self.ledger), effort: self.effort, call: self.call }
    }

    pub fn append(&mut self, entry: Entry, symbols: Vec<String>, body: Option<Body>) -> Result<u64> {
        let offset = self.ledger.next_offset;
        let record = Record { offset, time: self.now, entry, symbols, body, ends_group: false };
        self.has_appended = true;
        self.call.has_written.set(true);
        self.ledger.apply(self.shared, &record)?;
        self.ledger.queue_bytes += record.weight();
        self.ledger.queue.push(record);
        self.view().rely_on(offset);
        Ok(offset)
    }

    /// The lookup that sealing a new trace of this agent needs.
    pub fn next_sequence_no(&self, agent_id: &str) -> Result<u64> {
        let last = match self.ledger.sequences.last_of(agent_id) {
            None => self.view().get(&schema::sequence(agent_id))?,
            known => known,
        };
        Ok(last.unwrap_or(0) + 1)
    }

    /// The checks and the lookup that sealing an open trace needs.
    pub fn check_seal(&self, node: Node) -> Result<u64> {
        let trace = self.open_trace(node)?;
        if trace.contents.step_types.len() + trace.parents.len() > QUICK_TERMS {
            self.view().allow_disk()?;
        }
        self.next_sequence_no(&trace.run.agent_id)
    }

    /// Abandons the longest idle trace if no more may be open. It must be a call's last check.
    pub fn make_room_for_a_trace(&mut self) -> Result<()> {
        if self.ledger.open.len() < self.shared.config.limits.max_open_traces {
            return Ok(());
        }
        // Finding it can take a pass over the open traces.
        self.view().allow_disk()?;
        match self.ledger.open.longest_idle() {
            Some(node) => self.abandon(node),
            None => Ok(()),
        }
    }

    pub fn abandon(&mut self, node: Node) -> Result<()> {
        let sequence_no = self.check_seal(node)?;
        self.seal(node, Status::Abandoned, sequence_no).map(drop)
    }

    pub fn start(&mut self, start: Start, query: Option<Body>) -> Result<Node> {
        self.append(Entry::Start(Box::new(start)), Vec::new(), query)
    }

    /// Appends the [entry](step_entry) of `step`.
    pub fn step(&mut self, entry: StepEntry, step: &Step, Symbols { texts, hashed }: Symbols) -> Result<()> {
        let body = Some(step.body.clone());
        let Some(hashed) = hashed else { return self.append(Entry::Step(entry), texts, body).map(drop) };
        // Applied without its symbols, which would be hashed again.
        let run = Arc::clone(&entry.run);
        self.append(Entry::Step(entry), Vec::new(), body)?;
        let ledger = &mut *self.ledger;
        if let (Some(trace), Some(record)) = (ledger.open.touch(&run.run_id), ledger.queue.last_mut()) {
            trace.contents.symbols.join(hashed);
            ledger.queue_bytes += size_of_val(&texts[..]);
            record.symbols = texts;
        }
        Ok(())
    }

    pub fn seal(&mut self, node: Node, status: Status, sequence_no: u64) -> Result<Digest> {
        let (signer, header) = self.to_sign(node, status, sequence_no)?;
        self.complete(node, signer.seal(header))
    }

    /// The key and the header that would seal an open trace now.
    pub fn to_sign(&self, node: Node, status: Status, sequence_no: u64) -> Result<(&Signer, Header)> {
        let signer = self.ledger.signer.as_ref().ok_or(Error::NotStarted)?;
        Ok((signer, self.open_trace(node)?.header(self.shared.origin(), sequence_no, status, self.now)))
    }

    /// Seals with what was signed under no lock, or anew if that has gone out of date since.
    pub fn seal_with(&mut self, node: Node, seal: Seal) -> Result<Digest> {
        let (signer, header) = self.to_sign(node, seal.header.status, self.check_seal(node)?)?;
        let is_current = header == seal.header && signer.public_key() == seal.signature.public_key;
        self.complete(node, if is_current { seal } else { signer.seal(header) })
    }

    pub fn open_trace(&self, node: Node) -> Result<&OpenTrace> {
        self.ledger.open.get(node).ok_or_else(|| Error::internal("sealing a trace that is not open"))
    }

    fn complete(&mut self, node: Node, seal: Seal) -> Result<Digest> {
        let (trace, status) = (self.open_trace(node)?, seal.header.status);
        let trace_id = seal.trace_id;
        let by = Sealed { origin: None, run: Arc::clone(&trace.run), trace_id, status };
        let announcements =
            announcements(&by, trace.parents.iter().map(|(parent, source)| (parent, *source)));
        let complete = Entry::Complete { seal: Box::new(seal), confidence: trace.confidence };
        for entry in std::iter::once(complete).chain(announcements) {
            self.append(entry, Vec::new(), None)?;
        }
        Ok(trace_id)
    }
}

pub(crate) fn step_entry(run: &Arc<Run>, index: u32, step: &Step, parents: Vec<Parent>) -> StepEntry {
    let Step { level, target_step, confidence, hash: step_hash, .. } = *step;
    let (run, step_type) = (Arc::clone(run), step.step_type.clone());
    StepEntry { run, index, step_type, level, step_hash, parents, target_step, confidence }
}

/// The CHALLENGE and COMPOSITION events that follow from a sealed trace's parents.
pub(crate) fn announcements<'p>(
    by: &Sealed,
    parents: impl Iterator<Item = (&'p Parent, Option<Source>)>,
) -> Vec<Entry> {
    let (mut entries, mut sub_traces, mut rule) = (Vec::new(), Vec::new(), None);
    for (parent, source) in parents {
        match (parent.kind, &parent.target) {
            (kind, _) if kind.attacks() => {
                entries.push(Entry::Challenge { by: Box::new(by.clone()), parent: parent.clone(), source });
            }
            (ParentKind::Composes, Target::Sealed(trace_id)) => {
                sub_traces.push(*trace_id);
                rule = rule.or(source);
            }
            _ => {}
        }
    }
    if !sub_traces.is_empty() {
        entries.push(Entry::Composition { by: Box::new(by.clone()), sub_traces, source: rule });
    }
    entries
}

// No public call is known to break off, so this makes one that does.
#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use crate::model::{Page, Query};
    use crate::store::call::Ack;
    use crate::store::{Config, StartOptions, Store, check};
    use crate::value::{Error, Result};

    fn start(run_id: &str) -> StartOptions {
        StartOptions { run_id: Some(run_id.to_owned()), ..StartOptions::default() }
    }

    #[test]
    fn a_call_that_breaks_off_records_nothing_and_costs_no_other_call() {
        let endings: [fn() -> Result<()>; 2] = [|| panic!("in the middle"), || Err(Error::NotStarted)];
        for ending in endings {
            let directory = tempfile::tempdir().unwrap();
            let store = Store::open(Config { recovers: true, ..Config::new(directory.path()) }).unwrap();
            store.start_trace(&start("before")).unwrap();
            let options = start("half");
            let checked = store.check_start(&options, "test").unwrap();
            let broken = store.call(Ack::Synced, |view| {
                view.transact(|txn| checked.open(txn, Vec::new()).and_then(|_| ending()))
            });
            assert_eq!(broken.unwrap_err().kind(), "internal");

            let deadline = Instant::now() + Duration::from_secs(120);
            while store.start_trace(&start("after")).is_err() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(10));
            }
            assert_eq!(store.find(&Query::Open, &Page::default()).unwrap(), ["before", "after"]);
            store.close().unwrap();
            let report = check(directory.path(), None, &[], |_, _| {}).unwrap();
            assert_eq!((report.events, report.problems), (2, vec![]));
        }
    }
}
