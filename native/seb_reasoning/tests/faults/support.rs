//! What several test modules need.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use seb_reasoning::{Limits, Step};
use serde_json::json;
use tempfile::TempDir;

use crate::files::file_with_symbol_hash;
pub use crate::files::files_in;

/// In memory if possible: real fsyncs would take most of the time, and prove nothing here.
pub fn scratch() -> TempDir {
    TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap()
}

/// A file below `directory` that has `text` in it, or the hash that the index keeps of a symbol.
pub fn file_holding(directory: &Path, text: &str) -> Option<PathBuf> {
    let holds = |file: &PathBuf| memchr::memmem::find(&fs::read(file).unwrap(), text.as_bytes()).is_some();
    files_in(directory).into_iter().find(holds).or_else(|| file_with_symbol_hash(directory, text))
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
