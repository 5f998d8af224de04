//! What the tests of evidence share: a log that can be restarted, copied, searched and damaged.

use std::fs;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};

use seb_reasoning::store::{Report, check};
use seb_reasoning::{
    Bundle, Closed, Config, Delivery, Event, EventType, Format, Page, Query, Result, StartOptions, Step,
    Store, TraceLevel,
};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{by, files_in, replay, try_step};

pub struct Log {
    store: Store,
    pub config: Config,
    directory: TempDir,
}

impl Deref for Log {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

impl Log {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(adjust: impl FnOnce(&mut Config)) -> Self {
        let directory = TempDir::new().unwrap();
        let mut config = Config::new(directory.path());
        adjust(&mut config);
        Self { store: Store::open(config.clone()).unwrap(), config, directory }
    }

    /// A new segment every few records.
    pub fn rolling() -> Self {
        Self::with(|config| config.segment_bytes = 1000)
    }

    pub fn trusting(others: &[&Log]) -> Self {
        Self::with(|config| config.trusted_keys = others.iter().flat_map(|log| log.keys().unwrap()).collect())
    }

    /// A copy, with the same origin and key, that can go another way.
    pub fn fork(&mut self) -> Self {
        self.close().unwrap();
        let copy = Self::with(|config| {
            fs::create_dir(config.data_dir.join("log")).unwrap();
            for file in files_in(self.path()) {
                fs::copy(&file, config.data_dir.join(file.strip_prefix(self.path()).unwrap())).unwrap();
            }
        });
        self.restart();
        copy
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn restart(&mut self) {
        self.close().unwrap();
        self.store = Store::open(self.config.clone()).unwrap();
    }

    /// Asserts something now, after a restart, and after the index is rebuilt.
    pub fn always(&mut self, holds: impl Fn(&Self)) {
        holds(self);
        self.restart();
        holds(self);
        self.close().unwrap();
        fs::remove_file(self.path().join("index.redb")).unwrap();
        self.restart();
        holds(self);
        self.passes();
    }

    pub fn report(&self) -> Report {
        check(self.path(), None, &[], |_, _| {}).unwrap()
    }

    pub fn passes(&self) -> Report {
        let report = self.report();
        assert_eq!((&report.problems, &report.notices), (&vec![], &vec![]));
        report
    }

    pub fn segments(&self) -> Vec<PathBuf> {
        files_in(self.path())
            .into_iter()
            .filter(|file| file.extension().is_some_and(|it| it == "seg"))
            .collect()
    }

    pub fn files_holding(&self, bytes: impl AsRef<[u8]>) -> Vec<PathBuf> {
        let holds = |file: &PathBuf| position(&fs::read(file).unwrap(), bytes.as_ref()).is_some();
        files_in(self.path()).into_iter().filter(holds).collect()
    }

    /// The kind of the error of a call that must be refused and record nothing.
    pub fn refusal<T: std::fmt::Debug>(&self, call: impl FnOnce(&Store) -> Result<T>) -> &'static str {
        let next_offset = || self.sync().map(|()| self.synced_offset());
        let (before, error) = (next_offset(), call(self).unwrap_err());
        assert_eq!(next_offset(), before);
        error.kind()
    }
}

pub fn position(bytes: &[u8], wanted: &[u8]) -> Option<usize> {
    memchr::memmem::find(bytes, wanted)
}

/// A step that holds `NAME-text` and has the symbol `NAME-symbol`.
pub fn marked_step(name: &str, level: &str) -> Step {
    let (content, symbol) = (format!("{name}-text"), format!("{name}-symbol"));
    try_step(&json!({"type": "Thought", "content": content, "symbols": [symbol], "traceLevel": level}))
        .unwrap()
}

/// Records three events: the query `NAME-query`, a [`marked_step`] and the seal.
pub fn marked(store: &Store, name: &str) -> String {
    let options = StartOptions { query: Some(format!("{name}-query").into()), ..by("a") };
    store.record_trace(&options, "test", &[marked_step(name, "workspace-safe")]).unwrap().to_string()
}

/// The bundle as an outsider reads it.
pub fn exported(store: &Store, id: &str, level: Option<TraceLevel>) -> Bundle {
    Bundle::parse(store.export(&[id.to_owned()], Format::Json, level).unwrap().as_bytes()).unwrap()
}

pub fn with_symbol(store: &Store, symbol: &str) -> Vec<String> {
    store.find(&Query::Symbol(symbol.into()), &Page::default()).unwrap()
}

pub fn history(store: &Store) -> Vec<Event<'static>> {
    let (events, end) = replay(store);
    assert_eq!(end, Delivery::Closed(Closed::EndOfLog));
    events
}

pub fn events_of(store: &Store, wanted: EventType) -> Vec<Event<'static>> {
    history(store).into_iter().filter(|event| event.event_type == wanted).collect()
}

pub fn text_of(events: Vec<Event>) -> String {
    events.into_iter().map(|event| event.into_json().canonical()).collect()
}

/// Where a record lies in its segment, as docs/format.md describes it.
pub struct Frame {
    pub offset: u64,
    pub whole: Range<usize>,
    body: usize,
}

pub fn frames(segment: &[u8]) -> Vec<Frame> {
    let (base, mut at, mut frames) =
        (u64::from_le_bytes(segment[12..20].try_into().unwrap()), 32, Vec::new());
    while let Some(tag @ (b'M' | b'R' | b'r')) = segment.get(at) {
        let len = |field: usize| u32::from_le_bytes(segment[at + field..][..4].try_into().unwrap()) as usize;
        if *tag == b'M' {
            at += 21;
            continue;
        }
        let body = at + 17 + len(1) + len(5);
        frames.push(Frame { offset: base + frames.len() as u64, whole: at..body + len(9), body });
        at = body + len(9);
    }
    frames
}

/// Changes the first byte of `wanted` in the log, and gives the offset of its record. A forger also
/// makes the checksums right.
pub fn alter(log: &Log, wanted: impl AsRef<[u8]>, forge: bool) -> u64 {
    let file = log.files_holding(&wanted).into_iter().find(|file| log.segments().contains(file)).unwrap();
    let mut bytes = fs::read(&file).unwrap();
    let at = position(&bytes, wanted.as_ref()).unwrap();
    let Frame { offset, whole, body } = frames(&bytes).into_iter().find(|it| it.whole.contains(&at)).unwrap();
    bytes[at] ^= 1;
    if forge {
        let crc = |data: &[u8]| crc32fast::hash(&[&offset.to_le_bytes(), data].concat()).to_le_bytes();
        let (place, crc) = if at < body {
            (whole.start + 13, crc(&[&bytes[whole.start..][..13], &bytes[whole.start + 17..body]].concat()))
        } else {
            (whole.end - 4, crc(&bytes[body..whole.end - 4]))
        };
        bytes[place..][..4].copy_from_slice(&crc);
    }
    fs::write(file, bytes).unwrap();
    offset
}
