//! Rereading a whole log, as an auditor does: with no index, no private key and no lock.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::directory::Directory;
use crate::evidence::Note;
use crate::evidence::merkle::Frontier;
use crate::model::{Seal, Step, StepsHasher};
use crate::storage::Notice;
use crate::storage::log::{self, Finding};
use crate::storage::record::{Entry, Record, Subject};
use crate::store::config::Config;
use crate::store::ledger::open_trace::OpenTrace;
use crate::value::{Digest, Error, Json, Limits, PublicKey, Quoted, Result};

/// How many problems a report lists.
const MAX_PROBLEMS: usize = 100;

/// What [`check`] found. The log holds only if there are no `problems`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The log's name.
    pub origin: String,
    /// How many events were read.
    pub events: u64,
    /// The root over them.
    pub root: Digest,
    /// Traces sealed in this log.
    pub sealed: u64,
    /// Traces still open.
    pub open: u64,
    /// Traces from other logs.
    pub imported: u64,
    /// Traces and queries that were erased.
    pub erased: u64,
    /// Erasures of single steps, and the like.
    pub erased_in_part: u64,
    /// Retention may have dropped the bodies below this offset.
    pub expired_below: u64,
    /// The chain of keys, oldest first.
    pub keys: Vec<PublicKey>,
    /// Whether a trusted key was given and is in that chain.
    pub trusted: bool,
    /// How many events a checkpoint vouches for. With none, completeness is unknown.
    pub complete_to: Option<u64>,
    /// What an operator should know, though it proves nothing.
    pub notices: Vec<Notice>,
    /// The first hundred things that do not hold.
    pub problems: Vec<Error>,
}

impl Report {
    /// The report as one object.
    pub fn to_json(&self) -> Json<'_> {
        Json::object([
            ("ok", self.problems.is_empty().into()),
            ("origin", (&self.origin).into()),
            ("events", self.events.into()),
            ("root", self.root.to_base64().into()),
            ("sealed", self.sealed.into()),
            ("open", self.open.into()),
            ("imported", self.imported.into()),
            ("erased", self.erased.into()),
            ("erased_in_part", self.erased_in_part.into()),
            ("expired_below", self.expired_below.into()),
            ("keys", Json::array(self.keys.iter().copied())),
            ("trusted", self.trusted.into()),
            ("complete_to", self.complete_to.into()),
            ("completeness", if self.complete_to.is_some() { "checked" } else { "unknown" }.into()),
            ("notices", Json::array(self.notices.iter().map(Notice::to_string))),
            ("problems", Json::array(self.problems.iter().map(Error::to_json))),
        ])
    }
}

/// Checks every checksum, hash and signature in a data directory's log, and its chain of keys. If
/// `trusted_keys` are given, one must be in that chain. Against a `checkpoint` kept elsewhere it
/// also finds a history that was cut or rewritten. `progress` is told the bytes read, of how many.
///
/// An error means that there is no log to check, or that it could not be read.
pub fn check(
    data_dir: &Path,
    checkpoint: Option<&Note>,
    trusted_keys: &[PublicKey],
    mut progress: impl FnMut(u64, u64),
) -> Result<Report> {
    let directory = Directory::read(&Config::new(data_dir))?;
    let mut auditor = Auditor::new(&directory, checkpoint.map(|note| note.claim.size));
    let mut outcome = auditor.read_on(&directory, &mut progress);
    if outcome.is_ok() && !auditor.missing.is_empty() {
        // A writer may have erased them meanwhile, and recorded that after what was read.
        outcome = auditor.read_on(&directory, &mut progress);
    }
    let Auditor { mut report, frontier, open, missing, root_then, .. } = auditor;
    (report.events, report.root, report.open) = (frontier.size(), frontier.root(), open.len() as u64);
    report.trusted = report.keys.iter().any(|key| trusted_keys.contains(key));
    match outcome {
        Err(damage @ Error::Corrupt { .. }) => report.problems.push(damage),
        Err(error) => return Err(error),
        Ok(()) => {
            let gone = |(file, offsets): (_, Vec<u64>)| {
                damage(
                    file,
                    offsets.last().copied().unwrap_or_default(),
                    "its body is gone, and no erasure is recorded",
                )
            };
            report.problems.extend(missing.into_values().map(gone).take(MAX_PROBLEMS));
            if !report.trusted && !trusted_keys.is_empty() {
                report.problems.insert(0, Error::Untrusted { public_key: directory.first_key });
            }
            if let Some(note) = checkpoint {
                match note.check_against(&report.origin, &report.keys, report.events, |_| Ok(root_then)) {
                    Ok(()) => report.complete_to = Some(note.claim.size),
                    Err(problem) => report.problems.insert(0, problem),
                }
            }
        }
    }
    report.problems.truncate(MAX_PROBLEMS);
    Ok(report)
}

/// Why a record does not hold.
type Verdict = Result<(), &'static str>;

struct Auditor {
    report: Report,
    frontier: Frontier,
    checkpoint_size: Option<u64>,
    /// The root at that size, once it is reached.
    root_then: Digest,
    open: HashMap<String, OpenTrace>,
    sequence_nos: HashMap<String, u64>,
    /// The import being read: where it began, its query's hash and its steps.
    importing: Option<(u64, Option<Digest>, StepsHasher)>,
    /// The first offsets of the traces and queries that have a body.
    present: HashSet<u64>,
    /// The records that lack their bodies, and the file of the last, by the first offset and the run id or query id of their owner,
    /// until an erasure or expiry explains it.
    missing: BTreeMap<(u64, String), (PathBuf, Vec<u64>)>,
}

impl Auditor {
    fn new(directory: &Directory, checkpoint_size: Option<u64>) -> Self {
        let root = Frontier::default().root();
        let report = Report {
            origin: directory.origin.clone(),
            events: 0,
            root,
            sealed: 0,
            open: 0,
            imported: 0,
            erased: 0,
            erased_in_part: 0,
            expired_below: 0,
            keys: vec![directory.first_key],
            trusted: false,
            complete_to: None,
            notices: Vec::new(),
            problems: Vec::new(),
        };
        Self {
            report,
            frontier: Frontier::default(),
            checkpoint_size,
            root_then: root,
            open: HashMap::new(),
            sequence_nos: HashMap::new(),
            importing: None,
            present: HashSet::new(),
            missing: BTreeMap::new(),
        }
    }

    fn read_on(&mut self, directory: &Directory, progress: &mut impl FnMut(u64, u64)) -> Result<()> {
        self.report
            .notices
            .retain(|notice| !matches!(notice, Notice::EventsLost { .. } | Notice::FromJournal { .. }));
        log::audit(&directory.log_dir(), self.frontier.size(), |finding| match finding {
            Finding::Record(record, file, bad_body) => {
                self.take(&record, file, bad_body.map(|damage| *damage))
            }
            Finding::Damage(problem) => self.note(problem),
            Finding::Notice(notice) => self.report.notices.push(notice),
            Finding::Progress(done, total) => progress(done, total),
        })
    }

    fn note(&mut self, problem: Error) {
        // One place is kept for damage that ends the check.
        if self.report.problems.len() < MAX_PROBLEMS - 1 {
            self.report.problems.push(problem);
        }
    }

    fn take(&mut self, record: &Record, file: &Path, bad_body: Option<Error>) {
        self.frontier.push(record.leaf_hash(&self.report.origin));
        if self.checkpoint_size == Some(self.frontier.size()) {
            self.root_then = self.frontier.root();
        }
        if let Err(problem) = self.follow(record).and_then(|()| check_body(record)) {
            self.note(damage(file.to_owned(), record.offset, problem));
        }
        let name = match &record.entry {
            Entry::Query { query_id, .. } | Entry::Response { query_id, .. } => query_id,
            Entry::Erasure { .. } => "",
            _ => record.run().map_or("", |(run_id, _)| run_id),
        };
        if let Some(Error::Corrupt { problem, .. }) = bad_body {
            self.note(damage(
                file.to_owned(),
                record.offset,
                &format!("{problem}; it belongs to {}", Quoted(name)),
            ));
        } else if record.body.is_some() {
            self.present.extend(self.owner_of_body(record));
        } else if let Some(owner) = self.owner_of_body(record) {
            let missing = self.missing.entry((owner, name.to_owned())).or_default();
            file.clone_into(&mut missing.0);
            missing.1.push(record.offset);
        }
    }

    /// The first offset of the trace or query whose body this record was written with.
    fn owner_of_body(&self, record: &Record) -> Option<u64> {
        record.body_hash()?;
        match &record.entry {
            Entry::Step(step) => self.open.get(&step.run.run_id).map(|trace| trace.node),
            Entry::ImportStart { withheld: true, .. } => None,
            Entry::ImportStep(step) => {
                self.importing.as_ref().filter(|_| !step.withheld).map(|import| import.0)
            }
            Entry::Response { .. } => record.offset.checked_sub(1),
            _ => Some(record.offset),
        }
    }

    fn follow(&mut self, record: &Record) -> Verdict {
        const STRAY: &str = "it belongs to no open trace";
        match &record.entry {
            Entry::Start(start) => {
                let earlier = self
                    .open
                    .insert(start.run.run_id.clone(), OpenTrace::new(record.offset, record.time, start));
                require(earlier.is_none(), "it starts a trace that is open")?;
            }
            Entry::Step(step) => {
                let trace = self.open.get_mut(&step.run.run_id).ok_or(STRAY)?;
                let is_next = step.index == trace.step_count() && step.run == trace.run;
                trace.absorb(record);
                require(is_next, "it is not the next step of its trace")?;
            }
            Entry::Parent { run, .. } => drop(self.open.get_mut(&run.run_id).ok_or(STRAY)?.absorb(record)),
            Entry::Complete { seal, .. } => {
                let trace = self.open.remove(&seal.header.run_id).ok_or(STRAY)?;
                self.complete(&trace, seal, record)?;
            }
            Entry::Key(rotation) => {
                require(
                    self.report.keys.last() == Some(&rotation.old.public_key),
                    "it gives up a key that the log did not have",
                )?;
                require(
                    rotation.holds_for(&self.report.origin),
                    "the change of key is not signed by both keys",
                )?;
                self.report.keys.push(rotation.new.public_key);
            }
            Entry::Erasure { first_offset, subject: Subject::Parts(_) | Subject::Reason, .. } => {
                self.report.erased_in_part += 1;
                let erased = BTreeSet::from_iter(record.erased_offsets().unwrap_or_default());
                let owner = (*first_offset, record.run().map_or("", |(run_id, _)| run_id).to_owned());
                let (file, mut missing) = self.missing.remove(&owner).unwrap_or_default();
                missing.retain(|offset| !erased.contains(offset));
                self.missing.extend((!missing.is_empty()).then_some((owner, (file, missing))));
            }
            Entry::Erasure { first_offset, subject, .. } => {
                self.report.erased += 1;
                self.report.notices.extend(
                    self.present.remove(first_offset).then_some(Notice::NotErased { offset: record.offset }),
                );
                let name = match subject {
                    Subject::Query(query_id) => query_id,
                    _ => record.run().map_or("", |(run_id, _)| run_id),
                };
                self.missing.remove(&(*first_offset, name.to_owned()));
            }
            Entry::Expiry { below } => {
                self.report.expired_below = *below.min(&record.offset);
                self.missing.retain(|_, (_, offsets)| {
                    offsets.retain(|offset| *offset >= self.report.expired_below);
                    !offsets.is_empty()
                });
            }
            Entry::ImportStart { query_hash, .. } => {
                self.importing = Some((record.offset, *query_hash, StepsHasher::default()))
            }
            Entry::ImportStep(step) => {
                self.importing.as_mut().ok_or(STRAY)?.2.push(step.timestamp, step.step_hash)
            }
            Entry::Import { seal, proof } => {
                let ((_, query_hash, steps), header) = (self.importing.take().ok_or(STRAY)?, &seal.header);
                self.report.imported += 1;
                let is_whole = (query_hash, steps.count(), steps.finish())
                    == (header.query_hash, header.step_count, header.steps_hash);
                require(is_whole, "the imported trace is not what the records before it hold")?;
                require(
                    seal.verify().and_then(|()| proof.verify(seal)).is_ok(),
                    "the imported trace's signature or proof does not hold",
                )?;
            }
            Entry::Challenge { .. }
            | Entry::Composition { .. }
            | Entry::Query { .. }
            | Entry::Response { .. }
            | Entry::Link(_)
            | Entry::State(_) => {}
        }
        Ok(())
    }

    fn complete(&mut self, trace: &OpenTrace, seal: &Seal, record: &Record) -> Verdict {
        self.report.sealed += 1;
        let sequence_no = self.sequence_nos.entry(trace.run.agent_id.clone()).or_default();
        let expected = std::mem::replace(sequence_no, seal.header.sequence_no).saturating_add(1);
        require(seal.header.sequence_no == expected, "its sequence number does not follow the agent's last")?;
        let header = trace.header(&self.report.origin, expected, seal.header.status, record.time);
        require(header == seal.header, "the sealed trace is not what its records hold")?;
        require(seal.verify().is_ok(), "the trace's id or signature does not hold")?;
        require(
            self.report.keys.last() == Some(&seal.signature.public_key),
            "the trace is signed by a key that the log did not have then",
        )
    }
}

/// No hash covers a step's symbols, and no signature its type and level, but all follow from its body.
fn check_body(record: &Record) -> Verdict {
    let Some(body) = &record.body else { return Ok(()) };
    require(record.body_hash() == Some(body.hash()), "its body does not match its hash")?;
    let Some(step_type) = record.step_type() else { return Ok(()) };
    let follows = Step::parse(body.json().as_bytes(), &Limits::CEILING).is_ok_and(|step| {
        (&step.step_type, step.level, &step.symbols) == (step_type, record.level(), &record.symbols)
    });
    require(follows, "its type, level or symbols are not those of its body")
}

fn require(holds: bool, problem: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(problem) }
}

fn damage(file: PathBuf, offset: u64, problem: &str) -> Error {
    Error::Corrupt { file, offset, problem: problem.to_owned() }
}
