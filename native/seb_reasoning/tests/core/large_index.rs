//! A start does not wait for the check of a large index that is just as the last run left it.

#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::FileExt as _;
use std::sync::mpsc;
use std::time::Duration;

use seb_reasoning::{Config, Error, Notice, Page, Query, Result, Store};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{by, record, try_step};

const SYMBOL: &str = "symbol 7";

struct Sample {
    directory: TempDir,
    id: String,
}

impl Sample {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let store = Store::open(Config::new(directory.path())).unwrap();
        let symbols = Vec::from_iter((0..120_000).map(|number| format!("symbol {number}")));
        let step = try_step(&json!({"type": "Thought", "content": "many", "symbols": symbols})).unwrap();
        let id = store.record_trace(&by("a"), "test", &[step]).unwrap().to_string();
        store.close().unwrap();
        assert!(directory.path().join("index.redb.stamp").exists(), "the index is too small");
        Self { directory, id }
    }

    fn open(&self) -> Store {
        Store::open(Config::new(self.directory.path())).unwrap()
    }

    /// Changes the symbol's key in place, so that an index which is believed does not find it.
    fn garble(&self) {
        let path = self.directory.path().join("index.redb");
        let (bytes, hash) = (fs::read(&path).unwrap(), blake3::hash(SYMBOL.as_bytes()));
        let file = fs::File::options().write(true).open(path).unwrap();
        // The clock of a file's times can be this coarse.
        std::thread::sleep(Duration::from_millis(20));
        for at in memchr::memmem::find_iter(&bytes, &hash.as_bytes()[..16]) {
            file.write_all_at(&[!bytes[at + 15]], at as u64 + 15).unwrap();
        }
    }

    fn is_rebuilt_by_a_start(&self) -> bool {
        let store = self.open();
        assert_eq!(find(&store).unwrap(), [&*self.id]);
        store.close().unwrap();
        matches!(store.notices(), [Notice::IndexRebuilt { .. }])
    }
}

fn find(store: &Store) -> Result<Vec<String>> {
    store.find(&Query::Symbol(SYMBOL.into()), &Page::default())
}

#[test]
fn one_that_was_changed_since_the_stop_is_rebuilt_at_the_start() {
    let sample = Sample::new();
    assert!(!sample.is_rebuilt_by_a_start());
    sample.garble();
    assert!(sample.is_rebuilt_by_a_start());
}

#[test]
fn damage_from_the_last_run_is_found_after_the_start_and_mended_by_the_next() {
    let sample = Sample::new();
    let store = sample.open();
    // The keeper does this after its check. It also replaces the file, which must keep its stamp.
    store.erase(&record(&store, "a", "gone"), &"asked for".into()).unwrap();
    sample.garble();
    store.close().unwrap();

    let (store, (sender, ended)) = (sample.open(), mpsc::channel());
    assert_eq!(store.notices(), []);
    let known = store.when_ended(Box::new(move |outcome| drop(sender.send(outcome))));
    let failure = known.unwrap_or_else(|| ended.recv_timeout(Duration::from_secs(120)).unwrap()).unwrap_err();
    assert!(
        matches!(&failure, Error::Storage { cause, .. } if cause.contains("next start rebuilds")),
        "{failure}"
    );
    assert_eq!(find(&store), Err(failure.clone()));
    assert_eq!(store.close(), Err(failure));

    assert!(sample.is_rebuilt_by_a_start());
}
