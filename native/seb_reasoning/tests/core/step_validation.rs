//! What is a step, what is stored of it, and how a bad one is refused.

use seb_reasoning::json::Json;
use seb_reasoning::{Error, Limits, Notation, Step};
use serde_json::{Value, json};

use crate::support::{parse, try_step, value_of};

/// A step of each type with just its required fields, its name in snake case, and its symbols.
fn minimal_steps() -> Vec<(Value, &'static str, Vec<&'static str>)> {
    let authorization = json!({
        "type": "CheckAuthorization", "principal": "p", "action": "a", "resource": "r", "allowed": true, "reason": "x"
    });
    vec![
        (json!({"type": "Retrieve", "source": "x", "symbol": "s", "result": null}), "retrieve", vec!["s"]),
        (json!({"type": "Verify", "target": "t", "method": "x", "valid": false}), "verify", vec!["t"]),
        (
            json!({"type": "ApplyRule", "rule_id": "r", "premises": [], "conclusion": "x"}),
            "apply_rule",
            vec!["r"],
        ),
        (authorization, "check_authorization", vec!["a", "p", "r"]),
        (json!({"type": "Challenge", "target_trace_id": "x", "counter_evidence": "x"}), "challenge", vec![]),
        (json!({"type": "Rebuttal", "challenge_trace_id": "x", "response": "x"}), "rebuttal", vec![]),
        (json!({"type": "Conclude", "conclusion": "x", "confidence": 0.5}), "conclude", vec![]),
        (json!({"type": "Compose", "sub_trace_ids": ["x"], "composition_rule": "x"}), "compose", vec![]),
        (json!({"type": "Thought", "content": "x"}), "thought", vec![]),
        (json!({"type": "Message", "role": "x", "content": "x"}), "message", vec![]),
        (json!({"type": "ToolCall", "tool": "t", "args": {}}), "tool_call", vec!["t"]),
        (json!({"type": "ToolResult", "result": 1}), "tool_result", vec![]),
        (json!({"type": "ReasoningEvent", "eventType": "x"}), "reasoning_event", vec![]),
        (json!({"type": "my.own.v1"}), "my.own.v1", vec![]),
    ]
}

fn refusal(step: &Value) -> (String, String) {
    match try_step(step) {
        Err(Error::InvalidStep { path, problem }) => (path.to_string(), problem),
        other => panic!("{step} gave {other:?}"),
    }
}

#[test]
fn each_type_is_stored_under_one_name_with_nothing_added_or_dropped() {
    for (mut stored, snake_case, symbols) in minimal_steps() {
        stored["unknown"] = json!({"kept": [1]});
        let mut given = stored.clone();
        given["type"] = snake_case.into();
        let step = try_step(&given).unwrap();
        assert_eq!(value_of(step.body().json()), stored);
        assert_eq!(step.symbols(), symbols);
    }
}

#[test]
fn each_required_field_is_missed_by_name() {
    for (step, ..) in minimal_steps() {
        for key in step.as_object().unwrap().keys() {
            let mut without = step.clone();
            without.as_object_mut().unwrap().remove(key);
            assert_eq!(refusal(&without), (format!("$.{key}"), "is missing".into()));
        }
    }
}

#[test]
fn a_wrong_field_is_refused_with_its_path_and_what_it_should_be() {
    let event = |key: &str, value: Value| json!({"type": "ReasoningEvent", "eventType": "x", key: value});
    let challenge =
        json!({"type": "Challenge", "target_trace_id": "t", "counter_evidence": "", "target_step_index": -1});
    let cases = [
        (json!([]), "$", "an object"),
        (json!({"type": "Ponder"}), "$.type", "a name with a dot"),
        (json!({"type": "Verify", "target": "t", "method": "m", "valid": "yes"}), "$.valid", "true or false"),
        (json!({"type": "Conclude", "conclusion": "c", "confidence": 1.5}), "$.confidence", "from 0 to 1"),
        (
            json!({"type": "Compose", "sub_trace_ids": [], "composition_rule": ""}),
            "$.sub_trace_ids",
            "at least one",
        ),
        (challenge, "$.target_step_index", "a step index"),
        (json!({"type": "a.b", "symbols": ["s", 7]}), "$.symbols[1]", "text"),
        (json!({"type": "a.b", "traceLevel": "secret"}), "$.traceLevel", "operator-private"),
        (event("capturedAt", json!("2026-01-31")), "$.capturedAt", "RFC 3339"),
        (
            event("controlFlow", json!({"site": "s", "guardPosition": "mid"})),
            "$.controlFlow.guardPosition",
            "pre",
        ),
        (event("eventType", json!("reasoning.tool.called")), "$.controlFlow.site", "is required"),
    ];
    for (step, expected_path, wanted) in cases {
        let (path, problem) = refusal(&step);
        assert_eq!(path, expected_path);
        assert!(problem.contains(wanted), "{step}: {problem}");
    }
}

#[test]
fn an_erlang_string_is_text_only_in_text_fields() {
    let step =
        parse(r#"{"type": "Retrieve", "source": [104, 105], "symbol": "s", "result": [104, 105]}"#).unwrap();
    let stored = Step::new(step.clone(), Notation::Erlang, &Limits::default()).unwrap();
    assert_eq!(stored.body().json(), r#"{"result":[104,105],"source":"hi","symbol":"s","type":"Retrieve"}"#);
    assert_eq!(Step::new(step, Notation::Json, &Limits::default()).unwrap_err().kind(), "invalid_step");
}

#[test]
fn several_erlang_strings_are_not_joined() {
    let stored = |content: &str| {
        let text = format!(r#"{{"type": "Thought", "content": {content}}}"#);
        let step = Step::new(parse(&text).unwrap(), Notation::Erlang, &Limits::default()).unwrap();
        step.body().value().unwrap().get("content").unwrap().canonical()
    };
    assert_eq!(stored(r#"[[104, 105], "yo", [1]]"#), r#"["hi","yo",[1]]"#);
    assert_eq!(stored(r#"[104, [105], "yo"]"#), r#""hiyo""#);
}

#[test]
fn a_level_marked_in_snake_case_is_withheld() {
    let (_directory, store) = crate::support::new_store();
    let step = try_step(&json!({"type": "Thought", "content": "secret", "trace_level": "operator_private"}));
    let id = store.record_trace(&Default::default(), "test", &[step.unwrap()]).unwrap().to_string();
    let shown = store.export(&[id], seb_reasoning::Format::Json, Some(Default::default())).unwrap();
    assert!(!shown.contains("secret"), "{shown}");
}

#[test]
fn the_size_limit_counts_canonical_bytes() {
    let step = Json::object([("type", "a.b".into()), ("text", "line\n".into())]);
    let within = |max_step_bytes| {
        Step::new(step.clone(), Notation::Json, &Limits { max_step_bytes, ..Limits::default() })
    };
    let size = step.canonical().len();
    assert_eq!(within(size).unwrap().body().json().len(), size);
    assert_eq!(within(size - 1).unwrap_err(), Error::TooLarge { what: "the step", limit: size - 1 });
}

#[test]
fn a_step_is_hashed_with_a_salt_of_its_own() {
    let [one, other] = [(); 2].map(|()| try_step(&json!({"type": "a.b"})).unwrap().body().clone());
    assert_ne!(one.salt(), other.salt());
    assert_eq!(&one.hash().0, blake3::hash(&[&one.salt().0[..], br#"{"type":"a.b"}"#].concat()).as_bytes());
}

#[test]
fn a_refusal_does_not_pass_terminal_escapes_on() {
    let message = try_step(&json!({"type": "\u{1b}[2J"})).unwrap_err().to_string();
    assert!(message.contains(r"\u{1b}[2J") && !message.contains('\u{1b}'), "{message}");
}
