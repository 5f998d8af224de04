//! Who gets which events, in what order, and how many at a time.

use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use seb_reasoning::subscription::{Flow, Message, Sink, SubscriptionId};
use seb_reasoning::{
    Closed, Delivery, Event, EventType, Mode, Partition, Query, StepType, Store, SubscribeOptions,
    Subscription, TraceLevel,
};
use serde_json::{Value, json};

use crate::support::{by, events_until, field, new_store, next, record, replay, thought_step, try_step};

fn subscribe(store: &Store, partition: &str, options: SubscribeOptions) -> Subscription {
    store.subscribe(Partition::parse(partition).unwrap(), options).unwrap()
}

fn in_mode(mode: Mode) -> SubscribeOptions {
    SubscribeOptions { mode, ..SubscribeOptions::default() }
}

fn from(offset: u64) -> SubscribeOptions {
    SubscribeOptions { from: Some(offset), ..SubscribeOptions::default() }
}

fn offsets(events: &[Event]) -> Vec<u64> {
    events.iter().map(|event| event.offset).collect()
}

/// Records events 0 to 12, with each of the seven types among them, and gives the traces' ids.
fn converse(store: &Store) -> [String; 3] {
    let claim = record(store, "kernel", "it holds");
    let challenge =
        store.challenge(&claim, "it does not".into(), Some(0), &by("auditor")).unwrap().to_string();
    let both = store.compose(&[claim.clone(), challenge.clone()], "both".into(), &by("kernel")).unwrap();
    store.query(&Query::Agent("auditor".into()), Some("kernel")).unwrap();
    [claim, challenge, both.to_string()]
}

#[test]
fn each_partition_gets_its_events_live_and_the_same_in_a_replay() {
    let (_directory, store) = new_store();
    let expected: [(_, &[u64]); 6] = [
        ("reasoning/*", &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]),
        ("reasoning/kernel", &[0, 1, 2, 7, 8, 9]),
        ("reasoning/challenges", &[6]),
        ("reasoning/compositions", &[10]),
        ("reasoning/queries", &[1, 4, 8, 11, 12]),
        ("reasoning/nobody", &[]),
    ];
    let mut live = expected.map(|(partition, _)| subscribe(&store, partition, in_mode(Mode::Live)));
    converse(&store);
    let replayed =
        expected.map(|(partition, _)| events_until(&mut subscribe(&store, partition, in_mode(Mode::Replay))));
    store.close().unwrap();
    for ((live, (events, end)), (partition, wanted)) in live.iter_mut().zip(replayed).zip(expected) {
        assert_eq!((&offsets(&events)[..], end), (wanted, Delivery::Closed(Closed::EndOfLog)), "{partition}");
        assert_eq!(events_until(live), (events, Delivery::Closed(Closed::Shutdown)), "{partition}");
    }
}

#[test]
fn events_have_the_protocols_codes_and_payloads() {
    let (_directory, store) = new_store();
    let [claim, challenge, both] = converse(&store);
    let (events, run_id) = (replay(&store).0, store.get_trace(&claim).unwrap().run_id);
    let step_json = r#"{"content":"it holds","type":"Thought"}"#;
    let expected = [
        (0, 0x300, json!({"trace_id": run_id, "agent": "kernel", "competency": "test", "query": null})),
        (1, 0x301, json!({"trace_id": run_id, "step_index": 0, "step_json": step_json})),
        (2, 0x302, json!({"trace_id": claim, "run_id": run_id, "step_count": 1, "confidence": null})),
        (
            6,
            0x303,
            json!({"challenge_id": challenge, "target_trace": claim, "counter_evidence": "it does not"}),
        ),
        (10, 0x304, json!({"composition_id": both, "sub_traces": [claim, challenge], "rule": "both"})),
        (11, 0x305, json!({"query_type": "agent", "query_data": "auditor"})),
        (12, 0x306, json!({"query_id": field(&events[11], "query_id"), "results": [challenge]})),
    ];
    for (offset, code, payload) in expected {
        let found = payload.as_object().unwrap().keys().map(|key| (key, field(&events[offset], key)));
        assert_eq!((events[offset].event_type.code(), &Value::from_iter(found)), (code, &payload));
    }
}

#[test]
fn filters_and_summaries_narrow_the_stream() {
    let (_directory, store) = new_store();
    let [_, challenge, _] = converse(&store);
    let steps = SubscribeOptions { types: Some(vec![EventType::Step]), ..from(0) };
    let cases: [(_, &[u64]); 5] = [
        (from(11), &[11, 12]),
        (steps.clone(), &[1, 4, 8]),
        (SubscribeOptions { step_types: Some(vec![StepType::Compose]), ..steps }, &[8]),
        (SubscribeOptions { run_id: Some(challenge), ..from(0) }, &[3, 4, 5, 6]),
        (SubscribeOptions { mode: Mode::Summary, ..from(0) }, &[2, 5, 9]),
    ];
    for (options, wanted) in cases {
        let (events, end) = events_until(&mut subscribe(&store, "reasoning/*", options));
        assert_eq!((&offsets(&events)[..], end), (wanted, Delivery::CaughtUp));
    }
}

#[test]
fn text_above_the_subscribers_level_is_withheld_wherever_it_is_copied() {
    let (_directory, store) = new_store();
    let claim = record(&store, "kernel", "it holds");
    let step = json!({"type": "Challenge", "target_trace_id": claim, "counter_evidence": "hunter2", "traceLevel": "restricted"});
    store.record_trace(&by("auditor"), "test", &[try_step(&step).unwrap()]).unwrap();
    for (level, copies) in [(TraceLevel::Restricted, 2), (TraceLevel::OperatorPrivate, 0)] {
        let options = SubscribeOptions { max_trace_level: Some(level), ..from(0) };
        let (events, _) = events_until(&mut subscribe(&store, "reasoning/*", options));
        let telling = events.iter().filter(|event| event.payload.canonical().contains("hunter2"));
        assert_eq!((events.len(), telling.count()), (7, copies));
    }
}

#[test]
fn a_subscriber_from_zero_gets_every_offset_once_while_writers_go_on() {
    const WRITERS: usize = 32;
    const STEPS: usize = 40;
    let (_directory, store) = new_store();
    let halfway = Barrier::new(WRITERS + 1);
    thread::scope(|scope| {
        for _ in 0..WRITERS {
            scope.spawn(|| {
                let run_id = store.start_trace(&by("writer")).unwrap();
                for index in 0..STEPS {
                    store.emit_step(&run_id, &thought_step("busy")).unwrap();
                    if index == STEPS / 2 {
                        halfway.wait();
                    }
                    if index % 4 == 0 {
                        store.sync().unwrap();
                    }
                }
                store.finalize(&run_id).unwrap();
            });
        }
        halfway.wait();
        let mut all = subscribe(&store, "reasoning/*", SubscribeOptions { flow: Flow::Window(7), ..from(0) });
        let (mut seen, total) = (Vec::new(), WRITERS * (STEPS + 2));
        for _ in 0..=total {
            match next(&mut all) {
                Delivery::Event(event) => seen.push(event.offset),
                other => assert_eq!(other, Delivery::CaughtUp),
            }
        }
        assert_eq!(seen, Vec::from_iter(0..total as u64));
    });
}

#[test]
fn resuming_at_the_head_gives_nothing_until_the_next_event() {
    let (_directory, store) = new_store();
    record(&store, "a", "history");
    let mut resumed = subscribe(&store, "reasoning/*", from(3));
    assert_eq!(next(&mut resumed), Delivery::CaughtUp);
    record(&store, "a", "news");
    store.close().unwrap();
    assert_eq!(offsets(&events_until(&mut resumed).0), [3, 4, 5]);
}

/// Passes on each offset, and `None` when it is told that it is passive.
struct Recorder(mpsc::Sender<Option<u64>>);

impl Sink for Recorder {
    fn deliver(&mut self, message: Message) -> bool {
        match message {
            Message::Events(events) => {
                events.into_iter().all(|event| self.0.send(Some(event.into_event().offset)).is_ok())
            }
            Message::Passive => self.0.send(None).is_ok(),
            _ => true,
        }
    }
}

#[test]
fn a_subscriber_out_of_credit_holds_up_no_writer_and_loses_nothing() {
    let (_directory, store) = new_store();
    let (sender, heard) = mpsc::channel();
    let options = SubscribeOptions { flow: Flow::Credit(2), ..SubscribeOptions::default() };
    let id = SubscriptionId::fresh();
    store.subscribe_with(id, Partition::All, options, Box::new(Recorder(sender))).unwrap();
    let until_passive =
        || Vec::from_iter(std::iter::from_fn(|| heard.recv_timeout(Duration::from_secs(120)).unwrap()));
    store.record_trace(&by("a"), "test", &vec![thought_step("busy"); 5000]).unwrap();
    assert_eq!(until_passive(), [0, 1]);
    store.dispatcher().grant(id, 4000);
    assert_eq!(until_passive(), Vec::from_iter(2..4002));
    store.close().unwrap();
    assert_eq!(heard.try_iter().next(), None);
}
