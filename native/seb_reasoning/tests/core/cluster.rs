//! From an outbox to an inbox, through a broker that is only a list.

use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use seb_reasoning::cluster::{Arrival, Gap, Inbox, Outbox, Peers, Position, Sent, Window};
use seb_reasoning::{Page, Query, Store, TraceLevel};

use crate::logs::Log;
use crate::support::{record, replay, seeded};

/// Small enough that every sealed trace is sent in several parts.
const MAX_PAYLOAD: usize = 1200;

/// One try at sending a window.
#[derive(Debug, Clone)]
struct Attempt {
    records_first: bool,
    /// For each part, in a cycle: its place among the others, and whether it is stored twice.
    disorder: Vec<(u8, bool)>,
    outcome: Outcome,
    /// A message that was stored before, and is stored again before the mark.
    straggler: prop::sample::Index,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Outcome {
    Acknowledged,
    HalfIsLost,
    AcknowledgementIsLost,
    BookmarkIsLost,
}

fn attempt() -> impl Strategy<Value = Attempt> {
    use Outcome::*;
    let outcome = prop::sample::select(
        &[Acknowledged, Acknowledged, HalfIsLost, AcknowledgementIsLost, BookmarkIsLost][..],
    );
    (any::<bool>(), vec(any::<(u8, bool)>(), 1..9), outcome, any::<prop::sample::Index>()).prop_map(
        |(records_first, disorder, outcome, straggler)| Attempt {
            records_first,
            disorder,
            outcome,
            straggler,
        },
    )
}

fn window(source: &Store, sent: Sent) -> Window {
    Outbox { store: source.clone(), max_trace_level: TraceLevel::Restricted }
        .window(sent, MAX_PAYLOAD)
        .unwrap()
}

fn in_order(window: &Window) -> Vec<Vec<u8>> {
    let parts = window.parts.iter().cloned();
    parts.chain([window.mark(1).unwrap()]).map(|message| message.bytes).collect()
}

fn try_sending(source: &Store, sent: Sent, attempt: &Attempt, stream: &mut Vec<Vec<u8>>) -> Sent {
    let window = window(source, sent);
    let mut parts: Vec<_> = attempt.disorder.iter().cycle().zip(&window.parts).collect();
    parts.sort_by_key(|((place, _), _)| *place);
    if attempt.outcome == Outcome::HalfIsLost {
        parts.truncate(parts.len() / 2);
    }
    for ((_, twice), part) in parts {
        assert!(part.bytes.len() <= MAX_PAYLOAD);
        stream.extend(std::iter::repeat_n(part.bytes.clone(), 1 + usize::from(*twice)));
    }
    if !stream.is_empty() {
        stream.push(attempt.straggler.get(stream).clone());
    }
    if attempt.outcome != Outcome::HalfIsLost {
        stream.push(window.mark(1).unwrap().bytes);
    }
    match attempt.outcome {
        Outcome::Acknowledged => window.then,
        Outcome::BookmarkIsLost => Sent::default(),
        Outcome::HalfIsLost | Outcome::AcknowledgementIsLost => sent,
    }
}

/// Reads the whole stream into `target`, starting again from its position after each of `restarts`.
fn read(target: &Store, stream: &[Vec<u8>], mut restarts: Vec<usize>) -> (Vec<Arrival>, Vec<Gap>) {
    let peers = Arc::new(Peers::new(target.clone()));
    let mut inbox = Inbox::new(Arc::clone(&peers), Position::default(), true, None);
    let (mut arrivals, mut gaps, mut sequence) = (Vec::new(), Vec::new(), 0);
    while let Some(message) = stream.get(sequence) {
        sequence += 1;
        let received = inbox.take(sequence as u64, message).unwrap();
        assert_eq!(received.rejected, []);
        for arrival in &received.arrivals {
            peers.apply(arrival).unwrap();
        }
        arrivals.extend(received.arrivals);
        gaps.extend(received.gaps);
        if let Some(at) = restarts.iter().position(|restart| *restart == sequence) {
            restarts.swap_remove(at);
            sequence = inbox.position().sequence as usize;
            inbox = Inbox::new(Arc::clone(&peers), inbox.position(), true, None);
        }
    }
    (arrivals, gaps)
}

fn traces(store: &Store) -> Vec<String> {
    store.find(&Query::Agent("agent".into()), &Page::default()).unwrap()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn each_event_arrives_once_and_in_order(attempts in vec(attempt(), 1..8), restarts in vec(1..40usize, 0..4)) {
        let (source, mut sent, mut stream) = (Log::new(), Sent::default(), Vec::new());
        record(&source, "agent", "first");
        for attempt in &attempts {
            if attempt.records_first {
                record(&source, "agent", "more");
            }
            sent = try_sending(&source, sent, attempt, &mut stream);
        }
        stream.extend(in_order(&window(&source, sent)));

        let target = Log::trusting(&[&source]);
        let (arrivals, gaps) = read(&target, &stream, restarts);
        let text = |event: seb_reasoning::Event| event.into_json().canonical();
        prop_assert_eq!(
            arrivals.into_iter().map(|arrival| text(arrival.event)).collect::<Vec<_>>(),
            replay(&source).0.into_iter().map(text).collect::<Vec<_>>()
        );
        prop_assert_eq!(gaps, []);
        prop_assert_eq!(traces(&target), traces(&source));
    }
}

#[test]
fn a_lost_window_and_a_lost_part_are_gaps() {
    let (source, mut sent) = (Log::new(), Sent::default());
    let [first, _, third] = [(); 3].map(|()| {
        record(&source, "agent", "hm");
        let window = window(&source, sent);
        sent = window.then;
        in_order(&window)
    });
    let (arrivals, gaps) = read(&Log::trusting(&[&source]), &[&first[..], &third[1..]].concat(), Vec::new());
    assert_eq!(Vec::from_iter(arrivals.iter().map(|arrival| arrival.event.offset)), [0, 1, 2, 7, 8]);
    assert_eq!(Vec::from_iter(gaps.into_iter().map(|gap| gap.offsets)), [3..6, 6..9]);
}

#[test]
fn a_changed_or_cut_message_is_refused() {
    let source = Log::new();
    record(&source, "agent", "hm");
    let target = Log::trusting(&[&source]);
    let mut inbox = Inbox::new(Arc::new(Peers::new(target.clone())), Position::default(), true, None);
    let mark = window(&source, Sent::default()).mark(1).unwrap().bytes;
    for at in 0..mark.len() {
        let mut changed = mark.clone();
        changed[at] ^= 1;
        assert!(inbox.take(1, &changed).is_err() && inbox.take(1, &mark[..at]).is_err(), "byte {at}");
    }
    assert_eq!(inbox.position(), Position::default());
    inbox.take(1, &mark).unwrap();
}
