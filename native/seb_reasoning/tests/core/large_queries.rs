//! Searches by symbol and by time, in logs that are large enough to have several parts of each index.

use std::fs;

use seb_reasoning::{Page, Query, Step, Store};
use serde_json::json;

use crate::files::file_with_symbol_hash;
use crate::logs::{Log, with_symbol};
use crate::support::{assert_pages, by, record, thought_step, try_step};

/// A trace with the symbol `all`, and so many others that no other trace has.
fn with_symbols(store: &Store, name: &str, count: usize) -> String {
    let symbols = Vec::from_iter((0..count).map(|number| format!("{name} {number}")).chain(["all".into()]));
    let step = try_step(&json!({"type": "Thought", "content": "many", "symbols": symbols})).unwrap();
    store.record_trace(&by("a"), "test", &[step]).unwrap().to_string()
}

#[test]
fn symbols_are_found_in_order_and_erased_wherever_they_lie() {
    let (mut log, mut ids) = (Log::new(), Vec::new());
    // Each restart writes a run. The largest ends a group, and the 300 fill several chunks with one symbol.
    for (round, (traces, symbols)) in
        [(3, 5), (2, 1), (1, 132_000), (300, 0), (1, 50), (1, 1)].into_iter().enumerate()
    {
        log.restart();
        ids.extend((0..traces).map(|number| with_symbols(&log, &format!("{round}.{number}"), symbols)));
    }
    assert_pages(&log, &Query::Symbol("all".into()), 70, &ids);
    for (symbol, at) in [("5.0 0", 307), ("4.0 49", 306), ("0.1 4", 1)] {
        assert_eq!(with_symbol(&log, symbol), [&*ids[at]]);
        assert_eq!(file_with_symbol_hash(log.path(), symbol).is_some(), at != 307);
        log.erase(&ids.remove(at), &"asked".into()).unwrap();
        assert_eq!((with_symbol(&log, symbol), file_with_symbol_hash(log.path(), symbol)), (vec![], None));
    }
    log.restart();
    let reader = Store::open_read_only(log.config.clone()).unwrap();
    for store in [&*log, &reader] {
        assert_pages(store, &Query::Symbol("all".into()), 70, &ids);
        assert_eq!([with_symbol(store, "0.2 0"), with_symbol(store, "2.0 131999")], [[&*ids[1]], [&*ids[4]]]);
    }
}

#[test]
fn an_index_whose_keys_are_lost_is_rebuilt() {
    let mut log = Log::new();
    let id = with_symbols(&log, "x", 1);
    log.close().unwrap();
    fs::remove_file(log.path().join("index.redb.keys")).unwrap();
    log.restart();
    assert_eq!(log.notices().len(), 1);
    assert_eq!(with_symbol(&log, "x 0"), [id]);
}

#[test]
fn a_range_of_times_is_paged_across_a_long_log() {
    let (mut log, mut ids) = (Log::new(), Vec::new());
    // It begins before all others, and is sealed after them.
    let slow = log.start_trace(&by("a")).unwrap();
    let filler: Vec<Step> = vec![thought_step("x"); 33_000];
    for round in 0..3 {
        ids.extend((0..3).map(|_| record(&log, "a", "hm")));
        if round < 2 {
            ids.push(log.record_trace(&by("a"), "test", &filler).unwrap().to_string());
        }
    }
    log.restart();
    ids.push(log.finalize(&slow).unwrap().to_string());
    let times = Vec::from_iter(ids.iter().map(|id| log.overview(id).unwrap().created_at));
    for (from, to) in [(11, 10), (11, 11), (11, 1), (2, 5), (8, 9)].map(|(from, to)| (times[from], times[to]))
    {
        let expected = ids.iter().zip(&times).filter(|(_, time)| (from..=to).contains(time));
        assert_pages(
            &log,
            &Query::TimeRange(from, to),
            2,
            &Vec::from_iter(expected.map(|(id, _)| id.clone())),
        );
    }
    let reversed = log.find(&Query::TimeRange(times[1], times[0]), &Page::default());
    assert_eq!(reversed.unwrap_err().kind(), "invalid_argument");
    assert_pages(&log, &Query::Agent("a".into()), 5, &ids);
    assert_eq!(
        log.find(&Query::Agent("b".into()), &Page { newest_first: true, ..Page::default() }),
        Ok(vec![])
    );
}
