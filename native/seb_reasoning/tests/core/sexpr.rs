//! S-expressions, written and read back.

use proptest::prelude::*;
use seb_reasoning::{Error, Format, Limits, ReasoningStep, Step, Trace, TraceLevel};
use serde_json::{Value, json};

use crate::renderings::{awkward_traces, record_real_runs};
use crate::support::{by, new_store, open_trace, seeded, thought};

fn text() -> impl Strategy<Value = String> {
    prop_oneof!["(?s).{0,6}", r#"[()"\\;n \n\r\t\x00\x08\x0c\x1b]{0,6}"#, "null|true|array|object|1"]
}

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(|value| json!(value)),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn sealed_sexpr() -> String {
    let mut trace = open_trace("ann", [thought("first"), thought("second")]);
    trace.try_finalize().unwrap();
    trace.as_trace().unwrap().to_sexpr().unwrap()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_trace_reads_back_equal(
        agent in text(),
        steps in prop::collection::vec((values(), "public-safe|restricted"), 0..4),
        seal: bool,
        withhold: bool,
    ) {
        let step = |(value, level)| ReasoningStep::Custom(json!({"type": "a.b", "value": value, "traceLevel": level}));
        let mut trace = open_trace(&format!("a{agent}"), steps.into_iter().map(step));
        if seal {
            trace.try_finalize().unwrap();
        }
        let mut trace = trace.into_trace().unwrap();
        trace.withhold_above(if withhold { TraceLevel::PublicSafe } else { TraceLevel::Restricted });
        prop_assert_eq!(Trace::from_sexpr(&trace.to_sexpr().unwrap()), Ok(trace));
    }

    #[test]
    fn text_that_is_cut_short_is_refused(at: prop::sample::Index) {
        let text = sealed_sexpr();
        prop_assert!(Trace::from_sexpr(&text[..at.index(text.len() - 1)]).is_err());
    }
}

#[test]
fn a_stores_traces_read_back_equal_at_every_level() {
    let (_directory, store) = new_store();
    let ids = awkward_traces(&store);
    for level in [TraceLevel::PublicSafe, TraceLevel::WorkspaceSafe, TraceLevel::Restricted] {
        let mut traces: Vec<_> = ids.iter().map(|id| store.get_trace(id).unwrap()).collect();
        traces.iter_mut().for_each(|trace| trace.withhold_above(level));
        let text = store.export(&ids, Format::Sexpr, Some(level)).unwrap();
        assert_eq!(Trace::all_from_sexpr(&text), Ok(traces));
    }
}

#[test]
fn a_change_is_refused_with_its_line() {
    let text = sealed_sexpr();
    let cases = [
        ("second", "changed", "(index 1)", "$.steps[1] does not match its hash"),
        ("\"ann\"", "\"bob\"", "(trace", "does not hash to its trace_id"),
        (
            "(type \"Thought\")",
            "(type \"Verify\")",
            "(index 0)",
            "$.steps[0].type is not the type of the body",
        ),
        ("workspace-safe", "public-safe", "(index 0)", "$.steps[0].level is not the level of the body"),
        ("(sequence_no 1)", "(sequence_no \"1\")", "(sequence_no", "$.sequence_no must be a whole number"),
        ("(query null)", "(query null) (extra 1)", "(query null)", "$.extra is not part of"),
        ("(query null)", "(query nil)", "(query null)", "\"nil\", which is not null"),
        ("(query null)", "(query (list))", "(query null)", "the unknown tag \"list\""),
        ("(query null)", "(query null null)", "(query null)", "must have ')' after a key and its value"),
        ("second", "\\x", "(index 1)", "after a backslash here, not 'x'"),
        ("\"second\")", "1) (\"content\" 2)", "(index 1)", "\"content\" appears twice"),
    ];
    for (from, to, on_line, problem) in cases {
        let refusal = Trace::from_sexpr(&text.replacen(from, to, 1)).unwrap_err();
        assert!(refusal.to_string().contains(problem), "{refusal}");
        assert_eq!(
            refusal.line,
            text.lines().position(|line| line.contains(on_line)).unwrap() + 1,
            "{refusal}"
        );
    }
    assert_eq!(Trace::from_sexpr(&text.repeat(2)).unwrap_err().line, text.lines().count() + 1);
    assert!(Trace::from_sexpr(&format!("\u{feff}; a comment\r\n{}", text.replace('\n', "\r\n"))).is_ok());
}

#[test]
fn the_deepest_step_reads_back_and_deeper_text_is_refused() {
    let (_directory, store) = new_store();
    let levels = Limits::CEILING.max_depth - 1;
    let step = format!(r#"{{"type": "a.b", "value": {}{}}}"#, "[".repeat(levels), "]".repeat(levels));
    let step = Step::parse(step.as_bytes(), &Limits::CEILING).unwrap();
    let trace = store.get_trace(&store.record_trace(&by("a"), "test", &[step]).unwrap().to_string()).unwrap();
    assert_eq!(Trace::from_sexpr(&trace.to_sexpr().unwrap()), Ok(trace));
    let refusal = Trace::from_sexpr(&"(array ".repeat(1_000_000)).unwrap_err();
    assert!(matches!(refusal.error, Error::TooDeep { .. }), "{refusal}");
}

#[test]
#[ignore = "needs SEB_SHARED_DIR"]
fn real_runs_read_back_equal() {
    let (_directory, store) = new_store();
    let ids = record_real_runs(&store);
    let traces = Trace::all_from_sexpr(&store.export(&ids, Format::Sexpr, None).unwrap()).unwrap();
    assert!(traces.into_iter().eq(ids.iter().map(|id| store.get_trace(id).unwrap())));
}
