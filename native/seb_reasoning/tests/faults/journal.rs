//! Small batches that are synced in the journal, and not yet in their segment.

use std::fs;
use std::sync::Arc;

use seb_reasoning::store::check;
use seb_reasoning::{Config, Error, Notice, Store};

use crate::machine::{DATA_DIR, Failure, Machine, Moment, Scene};
use crate::model::Loss;
use crate::support::require_all;
use crate::sweep::{Fault, Run};
use crate::verdict::text_of;
use crate::workload::Call::{Checkpoint, Erase, Record, Trickle};
use crate::workload::{RECOVERY, Script, make};

const JOURNAL: &str = "var/data/log/journal";
const SEGMENT: &str = "var/data/log/00000000000000000000.seg";
const POWER: Fault = Fault::Power(Loss::Everything);

/// The journal is made, fills, and starts over. An erasure then ends its segment.
const ERASING: Script = &[&[
    Trickle("first", 32),
    Record("a"),
    Record("b"),
    Record("c"),
    Record("d"),
    Record("e"),
    Record("f"),
    Record("g"),
    Record("h"),
    Checkpoint,
    Erase("h"),
    Record("last"),
]];
const CLOSING: Script = &[&[Trickle("first", 32), Record("a"), Record("b")]];

fn scene() -> Scene {
    Scene { segment_bytes: 26_000, ..Scene::empty() }
}

/// Only the changes from the making of the journal on.
fn run_of(scene: Scene, script: Script) -> Run {
    let mut run = Run::of(scene, script);
    let first = run.moments.iter().position(|moment| moment.what == "create journal").unwrap();
    run.moments = Vec::from_iter(run.moments.drain(first..).filter(|moment| !moment.point.in_index));
    run
}

fn changes(run: &Run) -> String {
    Vec::from_iter(run.moments.iter().map(|moment| &*moment.what)).join(", ")
}

/// Just after the last call was acknowledged.
fn before_closing(run: &Run) -> &Moment {
    run.find("write synced", "write closing mark")
}

fn machine_after(fault: Fault) -> Arc<Machine> {
    let run = run_of(scene(), CLOSING);
    Machine::boot(run.suffer(before_closing(&run), fault).unwrap())
}

fn notices_of_a_check(machine: &Machine) -> Vec<Notice> {
    let report = check(&machine.path(DATA_DIR), None, &[], |_, _| {}).unwrap();
    assert_eq!(report.problems, []);
    report.notices
}

#[test]
fn nothing_acknowledged_is_lost_whichever_change_fails() {
    let run = run_of(scene(), ERASING);
    assert!(
        changes(&run).contains(
            "sync entry, write synced, write records, sync records, write synced, write records, write entry"
        ),
        "it never started over"
    );
    assert!(changes(&run).contains("sync table, remove journal"), "no segment was ended");
    let closing = run_of(scene(), CLOSING);
    assert!(changes(&closing).contains("sync closing mark, remove journal"));
    println!("with a journal: {} cases", run.sweep() + closing.sweep());
}

#[test]
fn nothing_acknowledged_is_lost_whichever_change_of_its_recovery_fails() {
    let run = run_of(scene(), CLOSING);
    let firsts = [
        (before_closing(&run), Fault::Power(Loss::Sectors)),
        (before_closing(&run), Fault::Kill),
        (run.find("write closing mark", "sync closing mark"), Fault::Error(Failure::Io)),
    ];
    for (moment, fault) in firsts {
        let mut recovery = Run::of(run.suffer(moment, fault).unwrap(), RECOVERY);
        assert!(changes(&recovery).contains("sync tail again, remove journal"), "{fault:?}");
        recovery.moments.truncate(recovery.moments.iter().position(|it| it.point.in_index).unwrap());
        recovery.sweep();
    }
}

#[test]
fn without_one_of_its_syncs_the_sweep_fails() {
    let syncs = ["sync entry", "sync log/ after sync journal", "sync records", "sync table"];
    require_all(&syncs, |&sync| {
        let mut run = Run::of(Scene { ignored: Some(sync), ..scene() }, ERASING);
        run.moments.retain(|moment| !moment.point.in_index);
        let problem = run.moments.iter().rev().find_map(|moment| run.survives(moment, POWER).err());
        problem.map(drop).ok_or(format!("nothing was lost with no {sync}"))
    });
}

#[test]
fn after_a_power_loss_a_reader_has_it_all_and_goes_on_with_the_next_writer() {
    let machine = machine_after(POWER);
    let before = fs::read(machine.path(SEGMENT)).unwrap();
    assert!(matches!(notices_of_a_check(&machine)[..], [Notice::FromJournal { .. }]));
    fs::remove_file(machine.path("var/data/log/synced")).unwrap();
    let reader = Store::open_read_only(Config::new(machine.path(DATA_DIR))).unwrap();
    let read = reader.get_trace("b").unwrap();
    assert!(read.seal.is_some() && read.steps[0].body.is_some());
    assert_eq!(fs::read(machine.path(SEGMENT)).unwrap(), before);

    let writer = machine.open().unwrap();
    assert!(matches!(writer.notices(), [Notice::FromJournal { .. }, ..]), "{:?}", writer.notices());
    assert!(!machine.path(JOURNAL).exists());
    make(&machine, &writer, Record("later")).unwrap();
    let (sender, synced) = std::sync::mpsc::channel();
    let wake = Box::new(move |outcome| sender.send(outcome).unwrap());
    reader.when_synced(writer.synced_offset(), wake).unwrap_or_else(|| synced.recv().unwrap()).unwrap();
    for run_id in ["a", "b", "later"] {
        assert_eq!(reader.get_trace(run_id), writer.get_trace(run_id));
    }
}

#[test]
fn a_kill_leaves_the_segment_whole_without_it() {
    let machine = machine_after(Fault::Kill);
    assert_eq!(notices_of_a_check(&machine), []);
    fs::remove_file(machine.path(JOURNAL)).unwrap();
    assert!(machine.open().unwrap().get_trace("b").unwrap().seal.is_some());
}

#[test]
fn a_copy_whose_journal_is_far_newer_than_its_segment_opens() {
    let machine = machine_after(Fault::Kill);
    let segment = fs::read(machine.path(SEGMENT)).unwrap();
    fs::write(machine.path(SEGMENT), &segment[..segment.len() / 2]).unwrap();
    fs::remove_file(machine.path("var/data/log/synced")).unwrap();
    assert_eq!(notices_of_a_check(&machine), []);
    let store = machine.open().unwrap();
    assert_eq!(store.get_trace("a").unwrap_err().kind(), "not_found");
    assert!(store.get_trace("first").unwrap().steps.len() > 8);
}

fn change_a_byte(machine: &Machine, file: &str, within: &str) {
    let mut bytes = fs::read(machine.path(file)).unwrap();
    let at = memchr::memmem::find(&bytes, within.as_bytes()).unwrap();
    bytes[at] ^= 1;
    fs::write(machine.path(file), bytes).unwrap();
}

fn assert_refused_for_the_journal(machine: &Arc<Machine>) {
    let files = || [SEGMENT, JOURNAL].map(|file| fs::read(machine.path(file)).unwrap());
    let (before, error) = (files(), machine.open().unwrap_err());
    assert!(matches!(&error, Error::Corrupt { file, .. } if file.ends_with("journal")), "{error}");
    assert_eq!(check(&machine.path(DATA_DIR), None, &[], |_, _| {}).unwrap().problems.len(), 1);
    assert!(files() == before);
}

#[test]
fn damage_to_the_only_copy_of_a_synced_batch_refuses_the_start() {
    const THREE: Script = &[&[Trickle("first", 32), Record("a"), Record("b"), Record("c")]];
    let run = run_of(scene(), THREE);
    for run_id in ["a", "b"] {
        let machine = Machine::boot(run.suffer(before_closing(&run), POWER).unwrap());
        change_a_byte(&machine, JOURNAL, &text_of(run_id, 1));
        assert_refused_for_the_journal(&machine);
    }
}

#[test]
fn damage_to_one_of_two_copies_costs_nothing_and_a_check_finds_it_in_the_segment() {
    for (file, problems) in [(JOURNAL, 0), (SEGMENT, 1)] {
        let machine = machine_after(Fault::Kill);
        change_a_byte(&machine, file, &text_of("a", 1));
        assert_eq!(check(&machine.path(DATA_DIR), None, &[], |_, _| {}).unwrap().problems.len(), problems);
        machine.open().unwrap().close().unwrap();
        assert_eq!(notices_of_a_check(&machine), []);
        assert!(machine.open().unwrap().get_trace("b").unwrap().seal.is_some());
    }
}

#[test]
fn one_that_is_put_back_later_replaces_no_record() {
    let machine = machine_after(POWER);
    let journal = fs::read(machine.path(JOURNAL)).unwrap();
    fs::remove_file(machine.path(JOURNAL)).unwrap();
    let store = machine.open().unwrap();
    make(&machine, &store, Record("other")).unwrap();
    store.close().unwrap();
    fs::write(machine.path(JOURNAL), journal).unwrap();
    assert_refused_for_the_journal(&machine);
}
