//! Erasure leaves nothing of a body in any file, and all of the evidence.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use seb_reasoning::checkpoint::Note;
use seb_reasoning::store::check;
use seb_reasoning::{Body, Delivery, EventType, Partition, Query, SubscribeOptions};
use serde_json::json;

use crate::files::file_with_symbol_hash;
use crate::logs::{Log, alter, events_of, exported, history, marked, marked_step, text_of, with_symbol};
use crate::support::{by, field, next};

fn erase(log: &Log, id: &str) {
    log.erase(id, &"asked to".into()).unwrap();
}

/// All that the disk may hold of a [`marked`] trace's bodies: text and salts.
fn remains(log: &Log, id: &str, name: &str) -> Vec<Vec<u8>> {
    let trace = log.get_trace(id).unwrap();
    let bodies = trace.steps.iter().flat_map(|step| &step.body).chain(&trace.query);
    let texts = ["text", "symbol", "query"].map(|part| format!("{name}-{part}").into_bytes());
    bodies.map(Body::salt).map(|salt| salt.0.to_vec()).chain(texts).collect()
}

fn held(log: &Log, remains: &[Vec<u8>]) -> usize {
    remains.iter().filter(|bytes| !log.files_holding(bytes).is_empty()).count()
}

fn assert_erases(mut log: Log, id: &str, index_first: bool) {
    let kept = marked(&log, "kept");
    let (remains, before) = (remains(&log, id, "gone"), exported(&log, id, None));
    let (whole, note) = (log.get_trace(&kept), Note::parse(&log.checkpoint().unwrap()).unwrap());
    if index_first {
        log.restart();
        assert_eq!(held(&log, &remains), remains.len());
        assert!(file_with_symbol_hash(log.path(), "gone-symbol").is_some());
    }
    erase(&log, id);
    log.always(|log| {
        assert_eq!((held(log, &remains), file_with_symbol_hash(log.path(), "gone-symbol")), (0, None));
        assert!(!text_of(history(log)).contains("gone-"));
        assert_eq!(
            [with_symbol(log, "gone-symbol"), with_symbol(log, "kept-symbol")],
            [vec![], vec![&*kept]]
        );
        let after = exported(log, id, None);
        assert_eq!(log.verify(&after).unwrap().withheld, before.trace.steps.len() + 1);
        assert_eq!((&after.trace.seal, &after.proof.leaf), (&before.trace.seal, &before.proof.leaf));
        assert_eq!(log.get_trace(&kept), whole);
        let [event] = &events_of(log, EventType::Erasure)[..] else { panic!() };
        assert_eq!([field(event, "trace_id"), field(event, "reason")], [id, "asked to"]);
        let report = check(log.path(), Some(&note), &[], |_, _| {}).unwrap();
        assert_eq!((report.problems, report.erased, report.complete_to), (vec![], 1, Some(note.claim.size)));
        // Neither brings anything back, or is recorded.
        erase(log, &before.trace.run_id);
        log.import(&before).unwrap();
    });
}

#[test]
fn a_trace_is_erased_whether_or_not_it_was_indexed() {
    for index_first in [false, true] {
        let log = Log::new();
        let id = marked(&log, "gone");
        assert_erases(log, &id, index_first);
    }
}

#[test]
fn a_long_trace_is_erased_from_every_segment_that_it_shares() {
    let log = Log::with(|config| config.segment_bytes = 8000);
    let options = seb_reasoning::StartOptions { query: Some("gone-query".into()), ..by("a") };
    let run_id = log.start_trace(&options).unwrap();
    for number in 0..260 {
        log.emit_step(&run_id, &marked_step("gone", "restricted")).unwrap();
        (number % 50 == 0).then(|| marked(&log, "between"));
    }
    let id = log.finalize(&run_id).unwrap().to_string();
    assert!(log.files_holding("gone-text").len() > 3);
    assert_erases(log, &id, true);
}

#[test]
fn an_imported_trace_is_erased() {
    let source = Log::new();
    let (id, log) = (marked(&source, "gone"), Log::trusting(&[&source]));
    log.import(&exported(&source, &id, None)).unwrap();
    assert_erases(log, &id, true);
}

#[test]
fn a_symbol_that_another_trace_has_still_finds_that_one() {
    let mut log = Log::new();
    let ids = [(); 3].map(|()| marked(&log, "both"));
    log.restart();
    erase(&log, &ids[1]);
    log.always(|log| assert_eq!(with_symbol(log, "both-symbol"), [&*ids[0], &*ids[2]]));
}

#[test]
fn a_query_is_erased_with_its_response() {
    let mut log = Log::new();
    marked(&log, "kept");
    log.query(&Query::Symbol("a-name".into()), None).unwrap();
    let query_id = field(&events_of(&log, EventType::Query)[0], "query_id");
    assert!(!log.files_holding("a-name").is_empty());
    log.always(|log| {
        erase(log, query_id.as_str().unwrap());
        assert!(log.files_holding("a-name").is_empty());
        let [.., query, response, erasure] = &history(log)[..] else { panic!() };
        assert_eq!([field(query, "query_data"), field(response, "results")], [json!(null), json!(null)]);
        assert_eq!(field(erasure, "query_id"), query_id);
    });
}

#[test]
fn an_open_or_unknown_trace_is_refused() {
    let log = Log::new();
    let run_id = log.start_trace(&by("a")).unwrap();
    assert_eq!(log.refusal(|store| store.erase(&run_id, &"why".into())), "not_sealed");
    assert_eq!(log.refusal(|store| store.erase("nobody", &"why".into())), "not_found");
}

#[test]
fn an_erased_challenge_loses_its_text_but_not_its_force() {
    let mut log = Log::new();
    let claim = marked(&log, "claim");
    let challenge = log.challenge(&claim, "a-slander".into(), Some(0), &by("b")).unwrap().to_string();
    assert_eq!(field(&events_of(&log, EventType::Challenge)[0], "counter_evidence"), "a-slander");
    erase(&log, &challenge);
    log.always(|log| {
        assert!(log.files_holding("a-slander").is_empty());
        assert_eq!(field(&events_of(log, EventType::Challenge)[0], "counter_evidence"), json!(null));
        assert_eq!(log.standing(&claim), Ok(seb_reasoning::Standing::Disputed));
    });
}

#[test]
fn writers_and_subscribers_miss_nothing_meanwhile() {
    let (mut log, is_done) = (Log::rolling(), AtomicBool::new(false));
    let mut live = log.subscribe(Partition::All, SubscribeOptions::default()).unwrap();
    let write = || {
        let mut ids = vec![marked(&log, "kept")];
        while !is_done.load(Ordering::Relaxed) && ids.len() < 100 {
            ids.push(marked(&log, "kept"));
        }
        ids
    };
    let kept = thread::scope(|scope| {
        let writers = [scope.spawn(write), scope.spawn(write)];
        // A check may give notice of an erasure that is under way.
        scope.spawn(|| (0..3).for_each(|_| assert_eq!((history(&log), log.report().problems).1, [])));
        (0..5).for_each(|_| erase(&log, &marked(&log, "gone")));
        is_done.store(true, Ordering::Relaxed);
        writers.map(|writer| writer.join().unwrap()).concat()
    });
    for offset in 0..log.synced_offset() {
        assert!(matches!(next(&mut live), Delivery::Event(event) if event.offset == offset));
    }
    log.close().unwrap();
    assert!(log.files_holding("gone-").is_empty());
    log.restart();
    assert_eq!((with_symbol(&log, "kept-symbol").len(), log.passes().erased), (kept.len(), 5));
    kept.iter().for_each(|id| assert_eq!(log.verify(&log.bundle(id).unwrap()).unwrap().withheld, 0));
}

#[test]
fn erasing_a_trace_with_a_damaged_body_mends_the_log() {
    for mut log in [Log::new(), Log::rolling()] {
        let ids = ["hurt", "other", "kept", "last"].map(|name| marked(&log, name));
        log.close().unwrap();
        alter(&log, "hurt-text", false);
        log.restart();
        assert_eq!(log.get_trace(&ids[0]).unwrap_err().kind(), "corrupt");
        // Rewriting its segment for another's sake must not hide the damage.
        erase(&log, &ids[1]);
        assert_eq!(log.report().problems.len(), 1);
        erase(&log, &ids[0]);
        log.always(|log| assert_eq!(log.verify(&exported(log, &ids[0], None)).unwrap().withheld, 2));
    }
}

#[test]
fn a_restored_segment_is_noticed_and_erased_again() {
    let (directory, store) = crate::support::new_store();
    let [first, second] = ["one", "SECRET"].map(|text| crate::support::record(&store, "a", text));
    let segment = directory.path().join("log/00000000000000000000.seg");
    store.erase(&first, &"asked".into()).unwrap();
    let backup = std::fs::read(&segment).unwrap();
    store.erase(&second, &"asked".into()).unwrap();
    store.close().unwrap();
    std::fs::write(&segment, backup).unwrap();
    let notices = || seb_reasoning::store::check(directory.path(), None, &[], |_, _| {}).unwrap().notices;
    assert_eq!(notices(), [seb_reasoning::Notice::NotErased { offset: 7 }]);

    let store = seb_reasoning::Store::open(seb_reasoning::Config::new(directory.path())).unwrap();
    store.erase(&second, &"asked again".into()).unwrap();
    assert!(!String::from_utf8_lossy(&std::fs::read(&segment).unwrap()).contains("SECRET"));
    assert_eq!(notices(), []);
}
