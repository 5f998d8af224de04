//! A read-only store beside a writer.

use std::fs;

use seb_reasoning::{Delivery, Event, Partition, Store, SubscribeOptions, Subscription};

use crate::logs::{Log, exported, history, marked, text_of, with_symbol};
use crate::support::{by, files_in, next};

fn follow(log: &Log) -> (Store, Subscription) {
    let reader = Store::open_read_only(log.config.clone()).unwrap();
    let live = reader.subscribe(Partition::All, SubscribeOptions::default()).unwrap();
    (reader, live)
}

/// The events from `from` to the writer's last, each once and in order.
fn catch_up(live: &mut Subscription, from: u64, log: &Log) -> Vec<Event<'static>> {
    let take = |offset| match next(live) {
        Delivery::Event(event) if event.offset == offset => event,
        other => panic!("{other:?} in place of {offset}"),
    };
    (from..log.synced_offset()).map(take).collect()
}

#[test]
fn a_reader_follows_rollover_rotation_erasure_and_a_restart() {
    let mut log = Log::rolling();
    let mut ids = vec![marked(&log, "x")];
    log.restart();
    let (reader, mut live) = follow(&log);
    for round in 0..8 {
        let from = log.synced_offset();
        ids.extend((0..round % 3 + 1).map(|_| marked(&log, "x")));
        match round % 4 {
            0 => drop(log.rotate_key().unwrap()),
            1 => log.erase(&marked(&log, "gone"), &"why".into()).unwrap(),
            2 => log.restart(),
            _ => {}
        }
        catch_up(&mut live, from, &log);
        assert_eq!((reader.checkpoint(), reader.keys()), (log.checkpoint(), log.keys()));
        assert_eq!([with_symbol(&reader, "x-symbol"), with_symbol(&reader, "gone-symbol")], [&ids[..], &[]]);
        ids.iter().for_each(|id| assert_eq!(exported(&reader, id, None), exported(&log, id, None)));
    }
    assert!(log.segments().len() > 5);
}

#[test]
fn a_reader_that_has_read_a_body_does_not_show_it_after_its_erasure() {
    for log in [Log::new(), Log::rolling()] {
        let ids = ["gone", "x", "x", "x"].map(|name| marked(&log, name));
        let ((reader, mut live), from) = (follow(&log), log.synced_offset());
        assert!(text_of(history(&reader)).contains("gone-text"));
        log.erase(&ids[0], &"why".into()).unwrap();
        marked(&log, "after");
        catch_up(&mut live, from, &log);
        assert_eq!(reader.get_trace(&ids[0]), log.get_trace(&ids[0]));
        assert!(!text_of(history(&reader)).contains("gone-"));
        assert_eq!(history(&reader), history(&log));
    }
}

#[test]
fn a_reader_changes_no_file_and_needs_no_key_to_read() {
    let log = Log::new();
    let id = marked(&log, "x");
    log.close().unwrap();
    fs::remove_file(log.path().join("signing_key.pem")).unwrap();
    let contents =
        || Vec::from_iter(files_in(log.path()).into_iter().map(|file| (fs::read(&file).unwrap(), file)));
    let (before, (reader, _)) = (contents(), follow(&log));
    assert_eq!(with_symbol(&reader, "x-symbol"), [&*id]);
    assert_eq!(reader.checkpoint().unwrap_err().kind(), "invalid_key");
    for write in [
        reader.start_trace(&by("a")).map(drop),
        reader.erase(&id, &"why".into()),
        reader.rotate_key().map(drop),
    ] {
        assert_eq!(write.unwrap_err().kind(), "read_only");
    }
    reader.close().unwrap();
    assert!(contents() == before);
}
