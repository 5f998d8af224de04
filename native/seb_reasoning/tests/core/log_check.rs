//! What an auditor learns from rereading a log.

use std::fs;

use seb_reasoning::Error;
use seb_reasoning::checkpoint::Note;
use seb_reasoning::store::{Report, check};

use crate::logs::{Log, alter, frames, marked};
use crate::support::by;

fn against(log: &Log, checkpoint: &str) -> Report {
    check(log.path(), Some(&Note::parse(checkpoint).unwrap()), &[], |_, _| {}).unwrap()
}

fn damaged_offsets(report: &Report) -> Vec<u64> {
    let offset = |problem: &Error| match problem {
        Error::Corrupt { offset, .. } => *offset,
        other => panic!("{other}"),
    };
    report.problems.iter().map(offset).collect()
}

#[test]
fn any_changed_byte_of_a_full_segment_is_reported() {
    let mut log = Log::new();
    let erased = marked(&log, "gone");
    log.erase(&erased, &"why".into()).unwrap();
    marked(&log, "x");
    log.rotate_key().unwrap();
    // So the first segment was rewritten, and the second is as the writer ended it.
    log.config.segment_bytes = 1;
    log.restart();
    marked(&log, "y");
    marked(&log, "z");
    log.close().unwrap();
    assert!(log.segments().len() > 2);
    for file in &log.segments()[..2] {
        let sound = fs::read(file).unwrap();
        let frames = frames(&sound);
        for at in 0..sound.len() {
            let mut bytes = sound.clone();
            bytes[at] ^= 1 << (at % 8);
            fs::write(file, bytes).unwrap();
            let offsets = damaged_offsets(&log.report());
            assert!(!offsets.is_empty(), "byte {at} of {file:?}");
            if let Some(frame) = frames.iter().find(|frame| frame.whole.contains(&at)) {
                assert_eq!(offsets, [frame.offset], "byte {at} of {file:?}");
            }
        }
        fs::write(file, sound).unwrap();
    }
    log.passes();
}

#[test]
fn a_change_with_its_checksum_made_right_is_reported() {
    for text in ["x-text", "x-symbol", "x-query", "the-reason"] {
        let log = Log::new();
        marked(&log, "x");
        log.erase(&marked(&log, "gone"), &"the-reason".into()).unwrap();
        log.close().unwrap();
        let offset = alter(&log, text, true);
        let report = log.report();
        assert_eq!(damaged_offsets(&report), [offset], "{text}");
        assert!(!report.problems[0].to_string().contains("checksum"), "{report:?}");
    }
}

#[test]
fn a_changed_leaf_no_longer_fits_the_seal() {
    let log = Log::new();
    log.record_trace(&by("a"), "the-competency", &[]).unwrap();
    log.close().unwrap();
    alter(&log, "the-competency", true);
    assert_eq!(damaged_offsets(&log.report()), [1]);
}

#[test]
fn a_seal_that_counts_a_step_too_many_is_damage_to_a_reader_too() {
    let mut log = Log::new();
    let id = log.record_trace(&by("a"), "test", &[]).unwrap().to_string();
    let steps_hash = log.get_trace(&id).unwrap().seal.unwrap().header.steps_hash;
    log.close().unwrap();
    // The count lies just before that hash and its length.
    let offset = alter(&log, [&[0, 32], &steps_hash.0[..]].concat(), true);
    assert_eq!(damaged_offsets(&log.report()), [offset]);
    log.restart();
    assert!(matches!(log.get_trace(&id), Err(Error::Corrupt { offset: named, .. }) if named == offset));
}

#[test]
fn bodies_that_are_gone_with_no_record_of_it_are_reported() {
    let mut log = Log::new();
    let id = marked(&log, "x");
    log.erase(&id, &"why".into()).unwrap();
    log.restart();
    log.close().unwrap();
    let [first, last] = &log.segments()[..] else { panic!() };
    let bytes = fs::read(first).unwrap();
    fs::write(first, &bytes[..frames(&bytes)[3].whole.start]).unwrap();
    fs::remove_file(last).unwrap();
    // The trace is reported once, at its last record that lacks a body.
    assert_eq!(damaged_offsets(&log.report()), [1]);
}

#[test]
fn a_missing_segment_is_reported() {
    let log = Log::rolling();
    (0..8).for_each(|_| drop(marked(&log, "x")));
    log.close().unwrap();
    let segments = log.segments();
    assert!(segments.len() > 2);
    for file in &segments[..segments.len() - 1] {
        let bytes = fs::read(file).unwrap();
        fs::remove_file(file).unwrap();
        assert_eq!(damaged_offsets(&log.report()), [frames(&bytes)[0].offset]);
        fs::write(file, bytes).unwrap();
    }
}

#[test]
fn only_a_checkpoint_shows_that_history_was_cut_or_rewritten() {
    let mut log = Log::new();
    marked(&log, "shared");
    let (early, fork) = (log.checkpoint().unwrap(), log.fork());
    marked(&log, "inconvenient");
    let kept = log.checkpoint().unwrap();
    log.rotate_key().unwrap();
    for (note, size) in [(&early, 3), (&kept, 6), (&log.checkpoint().unwrap(), 7)] {
        let report = against(&log, note);
        assert_eq!((report.complete_to, report.problems), (Some(size), vec![]));
    }

    let alone = fork.passes();
    assert_eq!(alone.to_json().get("completeness"), Some(&"unknown".into()));
    let cut = against(&fork, &kept);
    assert_eq!((cut.complete_to, cut.problems), (None, vec![Error::Truncated { size: 6, found: 3 }]));
    for _ in 0..2 {
        marked(&fork, "harmless");
        fork.passes();
        for note in [&kept, &log.checkpoint().unwrap(), &Log::new().checkpoint().unwrap()] {
            let report = against(&fork, note);
            assert_eq!((report.complete_to, report.problems[0].kind()), (None, "inconsistent"));
        }
    }
}
