//! Opening a data directory after a crash, with damage in it, or while it is in use.

use std::fs;
use std::path::{Path, PathBuf};

use seb_reasoning::{Closed, Config, Delivery, Error, Notice, Page, Query, Store};
use tempfile::TempDir;

use crate::support::{by, files_in, new_store, record, replay, thought_step};

fn open(directory: &TempDir) -> Store {
    Store::open(Config::new(directory.path())).unwrap()
}

fn copy_of(directory: &TempDir) -> TempDir {
    let copy = TempDir::new().unwrap();
    for file in files_in(directory.path()) {
        let target = copy.path().join(file.strip_prefix(directory.path()).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::copy(file, target).unwrap();
    }
    copy
}

fn segment(directory: &TempDir, first_offset: u64) -> PathBuf {
    directory.path().join(format!("log/{first_offset:020}.seg"))
}

fn flip_a_byte_of(file: &Path, text: &str) -> Vec<u8> {
    let mut bytes = fs::read(file).unwrap();
    let at = bytes.windows(text.len()).position(|window| window == text.as_bytes()).unwrap();
    bytes[at] ^= 1;
    fs::write(file, &bytes).unwrap();
    bytes
}

#[test]
fn the_last_unsynced_record_may_be_cut_at_any_byte() {
    let (directory, store) = new_store();
    let sealed = record(&store, "a", "earlier");
    let run_id = store.start_trace(&by("a")).unwrap();
    let earlier = replay(&store);
    store.close().unwrap();

    // A crash in the middle of the write leaves every other file as it was before.
    let before = copy_of(&directory);
    let store = open(&directory);
    let start = fs::read(segment(&directory, 0)).unwrap().len();
    store.emit_step(&run_id, &thought_step("torn")).unwrap();
    store.sync().unwrap();
    let written = fs::read(segment(&directory, 0)).unwrap();

    let mut silent = Vec::new();
    for end in start + 1..=written.len() {
        let crashed = copy_of(&before);
        fs::write(segment(&crashed, 0), &written[..end]).unwrap();
        let store = open(&crashed);
        match store.notices() {
            [] => silent.push(end),
            [Notice::TornTail { offset: 4, .. }] => {}
            other => panic!("cut at {end}: {other:?}"),
        }
        let (events, kept) = (replay(&store).0, usize::from(end == written.len()));
        assert_eq!((&events[..4], events.len()), (&earlier.0[..], 4 + kept), "cut at {end}");
        assert_eq!(store.emit_step(&run_id, &thought_step("again")), Ok(kept as u32));
        let next = store.finalize(&run_id).unwrap().to_string();
        assert_eq!(store.find(&Query::Agent("a".into()), &Page::default()).unwrap(), [sealed.clone(), next]);
    }
    // There is nothing to repair only after the mark that begins a write, and after the whole record.
    assert_eq!(silent, [start + 21, written.len()]);
}

#[test]
fn an_empty_last_segment_is_repaired() {
    let (directory, store) = new_store();
    record(&store, "a", "earlier");
    let earlier = replay(&store);
    store.close().unwrap();
    fs::write(segment(&directory, 3), "").unwrap();

    let store = open(&directory);
    assert_eq!(store.notices(), [Notice::EmptySegment { file: segment(&directory, 3) }]);
    assert_eq!(replay(&store), earlier);
    let later = record(&store, "a", "later");
    store.close().unwrap();
    assert_eq!(open(&directory).get_trace(&later).unwrap().steps.len(), 1);
}

#[test]
fn a_flipped_byte_anywhere_in_an_older_write_is_reported_and_nothing_is_cut() {
    let (directory, store) = new_store();
    let run_id = store.start_trace(&by("a")).unwrap();
    let synced_bytes = || store.sync().map(|()| fs::read(segment(&directory, 0)).unwrap()).unwrap();
    let start = synced_bytes().len();
    store.emit_step(&run_id, &thought_step("older")).unwrap();
    let end = synced_bytes().len();
    record(&store, "a", "later");
    store.close().unwrap();

    for at in start..end {
        let copy = copy_of(&directory);
        let mut damaged = fs::read(segment(&copy, 0)).unwrap();
        damaged[at] ^= 0x10;
        fs::write(segment(&copy, 0), &damaged).unwrap();
        let reported = Store::open(Config::new(copy.path())).and_then(|store| store.get_trace(&run_id));
        let file = segment(&copy, 0);
        assert!(
            matches!(&reported, Err(Error::Corrupt { offset: 1, file: named, .. }) if *named == file),
            "{at}: {reported:?}"
        );
        assert!(fs::read(file).unwrap() == damaged, "the log was changed after a flip at {at}");
    }
}

#[test]
fn damage_in_a_full_segment_is_reported_when_it_is_read_and_spares_other_traces() {
    let directory = TempDir::new().unwrap();
    let mut config = Config::new(directory.path());
    config.segment_bytes = 1;
    let store = Store::open(config).unwrap();
    let ids = ["first", "second", "third"].map(|content| record(&store, "a", content));
    store.close().unwrap();
    let damaged = flip_a_byte_of(&segment(&directory, 3), "second");

    let store = open(&directory);
    let error = store.get_trace(&ids[1]).unwrap_err();
    assert!(matches!(error, Error::Corrupt { offset: 4, .. }), "{error}");
    let (events, end) = replay(&store);
    assert_eq!((events.len(), end), (4, Delivery::Closed(Closed::Failed(error))));
    assert_eq!([0, 2].map(|sound| store.get_trace(&ids[sound]).unwrap().id()), [&*ids[0], &*ids[2]]);
    assert_eq!(fs::read(segment(&directory, 3)).unwrap(), damaged);
}

#[test]
fn a_log_that_was_cut_back_is_reported() {
    let (directory, store) = new_store();
    let kept = record(&store, "a", "kept");
    let shorter = fs::read(segment(&directory, 0)).unwrap();
    let lost = store.record_trace(&by("a"), "test", &[]).unwrap().to_string();
    store.close().unwrap();
    fs::write(segment(&directory, 0), shorter).unwrap();

    let store = open(&directory);
    assert!(store.notices().contains(&Notice::EventsLost { found: 3, synced: 5 }), "{:?}", store.notices());
    assert_eq!(store.find(&Query::Agent("a".into()), &Page::default()).unwrap(), [kept]);
    assert_eq!(store.get_trace(&lost), Err(Error::NotFound { id: lost }));
}

#[test]
fn a_second_writer_is_refused_until_the_first_closes() {
    let (directory, first) = new_store();
    let error = Store::open(Config::new(directory.path())).unwrap_err();
    assert_eq!(error, Error::Locked { data_dir: directory.path().into() });
    assert!(error.to_string().contains(directory.path().to_str().unwrap()));

    let id = record(&first, "a", "undisturbed");
    first.close().unwrap();
    assert_eq!(first.start_trace(&by("a")), Err(Error::NotStarted));
    assert_eq!(open(&directory).get_trace(&id).unwrap().id(), id);
}
