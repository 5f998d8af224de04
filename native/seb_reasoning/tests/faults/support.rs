//! What several test modules need.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use seb_reasoning::{Limits, Step};
use serde_json::json;
use tempfile::TempDir;

/// In memory if possible: real fsyncs would take most of the time, and prove nothing here.
pub fn scratch() -> TempDir {
    TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap()
}

/// Every file below `directory`, sorted.
pub fn files_in(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

/// A file below `directory` that has `text` in it, or the hash that the index keeps of a symbol.
pub fn file_holding(directory: &Path, text: &str) -> Option<PathBuf> {
    let hash = blake3::hash(text.as_bytes());
    let holds = |file: &PathBuf| {
        let bytes = fs::read(file).unwrap();
        [text.as_bytes(), &hash.as_bytes()[..16]]
            .iter()
            .any(|part| memchr::memmem::find(&bytes, part).is_some())
    };
    files_in(directory).into_iter().find(holds)
}

/// A step with `text` in its body and as its symbol, so that it reaches the index too.
pub fn step(text: &str) -> Step {
    let step = json!({"type": "Thought", "content": text, "symbols": [text]});
    Step::parse(step.to_string().as_bytes(), &Limits::default()).unwrap()
}

/// Runs every case, on all cores, and fails with the first few that did not hold.
pub fn require_all<T: Sync>(cases: &[T], run: impl Fn(&T) -> Result<(), String> + Sync) {
    let next = AtomicUsize::new(0);
    let work = || {
        let taken = std::iter::from_fn(|| cases.get(next.fetch_add(1, Relaxed)));
        taken.filter_map(|case| run(case).err()).collect::<Vec<_>>()
    };
    let failures: Vec<_> = std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let threads: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let shown = failures[..failures.len().min(20)].join("\n");
    assert!(failures.is_empty(), "{} of {} cases failed:\n{shown}", failures.len(), cases.len());
}
