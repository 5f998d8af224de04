//! Timelines.

use seb_reasoning::{Format, Timestamp, Trace, TraceLevel, TraceTimeline};

use crate::support::{new_store, open_trace, record, thought};

/// A trace of thoughts at these microseconds after its start, sealed after `duration_ms` if given.
fn timed(agent: &str, thoughts: &[(i64, &str)], duration_ms: Option<u64>) -> Trace {
    let mut trace = open_trace(agent, thoughts.iter().map(|(_, content)| thought(content)));
    if duration_ms.is_some() {
        trace.try_finalize().unwrap();
    }
    let mut trace = Trace { created_at: Timestamp(0), ..trace.into_trace().unwrap() };
    for (step, (micros, _)) in trace.steps.iter_mut().zip(thoughts) {
        step.timestamp = Timestamp(*micros);
    }
    if let Some(seal) = &mut trace.seal {
        seal.header.duration_ms = duration_ms.unwrap();
    }
    trace
}

/// All but the line with the id.
fn lines(trace: &Trace) -> Vec<String> {
    TraceTimeline::new(trace).unwrap().render().lines().skip(1).map(String::from).collect()
}

#[test]
fn a_step_lasts_until_the_next_or_the_seal() {
    let trace = timed("ann", &[(250, "a"), (500_000, "b"), (2_500_000, "c"), (2_500_000, "d")], Some(3500));
    let expected = [
        "ann: test, started 1970-01-01T00:00:00.000000Z, completed after 3.500s",
        "#       start  step         duration",
        "0    +0.250ms  Thought: a  499.750ms  █████",
        "1  +500.000ms  Thought: b     2.000s  ████████████████████",
        "2     +2.500s  Thought: c    0.000ms",
        "3     +2.500s  Thought: d     1.000s  ██████████",
    ];
    assert_eq!(lines(&trace), expected);
}

#[test]
fn an_open_trace_has_no_end_and_a_clock_that_goes_back_gives_no_time() {
    let trace = timed("ann", &[(3_725_000_000, "a"), (61_000_000, "b")], None);
    let expected = [
        "ann: test, started 1970-01-01T00:00:00.000000Z, open",
        "#      start  step        duration",
        "0  +1h02m05s  Thought: a   0.000ms",
        "1     +1m01s  Thought: b      open",
    ];
    assert_eq!(lines(&trace), expected);
    assert_eq!(lines(&timed("ann", &[], Some(0)))[1..], ["#  start  step  duration"]);
}

#[test]
fn columns_stay_aligned_and_no_character_is_cut_in_two() {
    // Each with the columns that a terminal gives it.
    for (drawn, columns) in [("x", 1), ("語", 2), ("😀", 2), ("e\u{301}", 1), ("👩‍🔬", 2), ("🇯🇵", 2), ("❤️", 2)]
    {
        let trace = timed("ann", &[(0, drawn), (1000, &drawn.repeat(60)), (2000, &"-".repeat(60))], Some(3));
        let as_ascii = |line: &String| line.replace(drawn, &"-".repeat(columns)).replace(['…', '█'], "-");
        for row in lines(&trace)[2..].iter().map(as_ascii) {
            assert!(row.is_ascii(), "{row}");
            assert_eq!(row.rfind("1.000ms"), Some(68), "{row}");
        }
    }
}

#[test]
fn nothing_in_it_commands_a_terminal() {
    let text = "\u{1b}[2J\r\n\t\0\u{9b}\u{202e}";
    let lines = lines(&timed(text, &[(0, text)], None));
    assert_eq!(lines.len(), 3);
    assert!(lines.iter().all(|line| line.bytes().all(|byte| (b' '..=b'~').contains(&byte))), "{lines:?}");
}

#[test]
fn several_follow_one_another_with_what_is_above_the_level_withheld() {
    let (_directory, store) = new_store();
    let ids = [record(&store, "ann", "hunter2"), record(&store, "bob", "hunter2")];
    let text = store.export(&ids, Format::Timeline, Some(TraceLevel::PublicSafe)).unwrap();
    assert_eq!(text.split("\n\n").map(|table| &table[6..70]).collect::<Vec<_>>(), ids);
    assert_eq!((text.matches("(withheld) Thought").count(), text.contains("hunter2")), (2, false));
}
