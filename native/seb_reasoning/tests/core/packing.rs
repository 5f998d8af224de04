//! Segments whose bodies are compressed.

use std::fs;
use std::path::{Path, PathBuf};

use seb_reasoning::{Config, Notice, Store, Trace, store};
use tempfile::TempDir;

use crate::support::{by, files_in, new_store, real_chats, record, replay};

/// Sixty traces of 25 KB, which a stop packs, and what was read of them before.
fn packed() -> (TempDir, Vec<Trace>) {
    let (directory, store) = new_store();
    let text = |number| format!("marker-{number}-{}", format!("thought {number} again, ").repeat(1400));
    let traces =
        (0..60).map(|number| store.get_trace(&record(&store, "a", &text(number))).unwrap()).collect();
    store.close().unwrap();
    (directory, traces)
}

fn first_segment(directory: &Path) -> PathBuf {
    directory.join("log/00000000000000000000.seg")
}

fn findings(directory: &Path) -> (usize, Vec<Notice>) {
    let report = store::check(directory, None, &[], |_, _| {}).unwrap();
    (report.problems.len(), report.notices)
}

/// The texts in a segment's blocks, read as docs/format.md describes them.
fn unpacked(segment: &Path) -> String {
    let (bytes, mut at, mut texts) = (fs::read(segment).unwrap(), 32, Vec::new());
    while bytes[at] == b'Z' {
        let len = u32::from_le_bytes(bytes[at + 1..at + 5].try_into().unwrap()) as usize;
        texts.extend(zstd::decode_all(&bytes[at + 9..at + 9 + len]).unwrap());
        at += 13 + len;
    }
    String::from_utf8(texts).unwrap()
}

#[test]
fn a_packed_segment_is_small_and_reads_the_same() {
    let (directory, traces) = packed();
    assert!(fs::metadata(first_segment(directory.path())).unwrap().len() < 100_000);
    fs::remove_file(directory.path().join("index.redb")).unwrap();
    let store = Store::open(Config::new(directory.path())).unwrap();
    for trace in &traces {
        assert_eq!(&store.get_trace(&trace.id()).unwrap(), trace);
        assert_eq!(store.verify(&store.bundle(&trace.id()).unwrap()).unwrap().withheld, 0);
    }
    assert_eq!(replay(&store).0.len(), 180);
    assert_eq!(findings(directory.path()), (0, vec![]));
}

#[test]
fn erasure_takes_a_body_out_of_its_block_and_leaves_the_others() {
    let (directory, traces) = packed();
    assert!(unpacked(&first_segment(directory.path())).contains("marker-17-"));
    let store = Store::open(Config::new(directory.path())).unwrap();
    store.erase(&traces[17].id(), &"asked".into()).unwrap();
    assert!(!unpacked(&first_segment(directory.path())).contains("thought 17 "));
    for trace in traces.iter().filter(|trace| *trace != &traces[17]) {
        assert_eq!(&store.get_trace(&trace.id()).unwrap(), trace);
    }
    assert_eq!(findings(directory.path()), (0, vec![]));
}

#[test]
fn a_damaged_block_costs_its_own_bodies_and_no_leaf() {
    let (directory, traces) = packed();
    let segment = first_segment(directory.path());
    let mut bytes = fs::read(&segment).unwrap();
    bytes[60] ^= 1;
    fs::write(&segment, bytes).unwrap();
    let store = Store::open(Config::new(directory.path())).unwrap();
    let (lost, kept): (Vec<_>, Vec<_>) =
        traces.iter().map(Trace::id).partition(|id| store.get_trace(id).is_err());
    assert!((1..8).contains(&lost.len()), "{}", lost.len());
    assert!(kept.iter().all(|id| store.verify(&store.bundle(id).unwrap()).is_ok()));
    assert_eq!(findings(directory.path()).0, lost.len());
    for (erased, id) in lost.iter().enumerate() {
        store.erase(id, &"damaged".into()).unwrap();
        assert_eq!(findings(directory.path()).0, lost.len() - erased - 1);
    }
}

#[test]
fn a_packed_segment_can_be_written_on_if_the_next_was_never_made() {
    let (directory, traces) = packed();
    fs::write(directory.path().join("log/00000000000000000180.seg"), "").unwrap();
    let store = Store::open(Config::new(directory.path())).unwrap();
    let more = record(&store, "a", "one more");
    store.erase(&traces[0].id(), &"asked".into()).unwrap();
    assert!(store.get_trace(&more).unwrap().steps[0].body.is_some());
    assert_eq!(store.get_trace(&traces[59].id()).unwrap(), traces[59]);
    assert_eq!(findings(directory.path()), (0, vec![]));
}

#[test]
#[ignore = "needs SEB_SHARED_DIR"]
fn real_runs_take_fewer_bytes_than_their_messages() {
    let ((directory, store), chats) = (new_store(), real_chats());
    for chat in &chats {
        let steps = seb_reasoning::chat::parse(chat.to_string().as_bytes(), store.limits()).unwrap();
        store.record_chat(&steps, &by("support")).unwrap();
    }
    store.close().unwrap();
    let on_disk: u64 = files_in(directory.path()).iter().map(|file| file.metadata().unwrap().len()).sum();
    let as_json: usize = chats.iter().map(|chat| chat.to_string().len()).sum();
    assert!(on_disk < as_json as u64, "{on_disk} against {as_json}");
}
