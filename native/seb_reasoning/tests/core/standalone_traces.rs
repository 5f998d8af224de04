//! `ReasoningTrace`: its id and signature, and what becomes of a refused step.

use seb_reasoning::keys::Signer;
use seb_reasoning::{Error, EventControlFlow, ReasoningStep, ReasoningTrace, TraceRelation};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::support::{open_trace, sealed_trace, thought, value_of};

fn stored(step: ReasoningStep) -> String {
    open_trace("a", [step]).into_trace().unwrap().steps[0].body.as_ref().unwrap().json().to_owned()
}

fn result(result: Value) -> ReasoningStep {
    ReasoningStep::ToolResult { result, tool: None, call_id: None }
}

fn conclusion(confidence: f64) -> ReasoningStep {
    ReasoningStep::Conclude { conclusion: "c".into(), confidence }
}

fn hash_of(value: &Value) -> String {
    const_hex::encode(Sha256::digest(serde_json_canonicalizer::to_vec(value).unwrap()))
}

#[test]
fn the_id_and_signature_can_be_checked_independently() {
    let (parent, signer) = (sealed_trace("other", []).id(), Signer::generate());
    let mut built = ReasoningTrace::new("agent".into(), "work".into(), 42);
    built.add_parent(TraceRelation::Extends { parent_trace_id: parent.clone() });
    built.add_step(thought("one"));
    built.add_step(conclusion(1.0));
    let id = built.finalize_with(&signer).unwrap();
    assert_eq!(built.finalize(), id);

    let trace = built.into_trace().unwrap();
    let seal = trace.seal.unwrap();
    let steps = trace.steps.iter().enumerate().map(|(index, step)| {
        let body = step.body.as_ref().unwrap();
        let hash = blake3::hash(&[&body.salt().0[..], body.json().as_bytes()].concat());
        json!({"index": index, "timestamp": step.timestamp.to_string(), "step_hash": hash.to_string()})
    });
    let header = json!({
        "version": 1, "origin": trace.origin, "run_id": trace.run_id, "agent_id": "agent", "competency": "work",
        "sequence_no": 42, "created_at": trace.created_at.to_string(), "duration_ms": seal.header.duration_ms,
        "status": "completed", "query_hash": null, "step_count": 2, "steps_hash": hash_of(&steps.collect()),
        "parents": [{"kind": "extends", "trace_id": parent}],
    });
    assert_eq!(id, hash_of(&header));
    assert_eq!(seal.signature.public_key, signer.public_key());
    assert!(seal.signature.covers(format!("seb-reasoning-trace-v1\n{id}").as_bytes()));
}

#[test]
fn each_variant_is_stored_as_its_step_type() {
    use ReasoningStep::*;
    let (s, id) = (String::from, "ab".repeat(32));
    let some = |text| Some(s(text));
    let flow = EventControlFlow {
        site: s("s"),
        branch_taken: some("b"),
        guard_position: some("pre"),
        sidechain_id: some("c"),
        arg: some("a"),
    };
    let steps = [
        Retrieve { source: s("a"), symbol: s("b"), result: json!([1]) },
        Verify { target: s("a"), method: s("b"), valid: true, error: None },
        Verify { target: s("a"), method: s("b"), valid: false, error: some("c") },
        ApplyRule { rule_id: s("a"), premises: vec![s("b")], conclusion: s("c") },
        CheckAuthorization {
            principal: s("a"),
            action: s("b"),
            resource: s("c"),
            allowed: true,
            reason: s("d"),
        },
        Challenge { target_trace_id: id.clone(), target_step_index: 3, counter_evidence: s("a") },
        Rebuttal { challenge_trace_id: id.clone(), response: s("a") },
        Conclude { conclusion: s("a"), confidence: 0.25 },
        Compose { sub_trace_ids: vec![id.clone()], composition_rule: s("a") },
        Thought { content: s("a"), role: some("b"), redacted: Some(false) },
        Message { role: s("a"), content: Value::Null },
        ToolCall { tool: s("a"), args: json!({"b": 1}), call_id: some("c") },
        ToolResult { result: Value::Null, tool: some("a"), call_id: some("b") },
        ReasoningEvent { event_type: s("e"), control_flow: Some(flow) },
        Custom(json!({"type": "my.own", "symbols": ["a"]})),
    ];
    let expected = json!([
        {"type": "Retrieve", "source": "a", "symbol": "b", "result": [1]},
        {"type": "Verify", "target": "a", "method": "b", "valid": true},
        {"type": "Verify", "target": "a", "method": "b", "valid": false, "error": "c"},
        {"type": "ApplyRule", "rule_id": "a", "premises": ["b"], "conclusion": "c"},
        {"type": "CheckAuthorization", "principal": "a", "action": "b", "resource": "c", "allowed": true,
         "reason": "d"},
        {"type": "Challenge", "target_trace_id": id, "target_step_index": 3, "counter_evidence": "a"},
        {"type": "Rebuttal", "challenge_trace_id": id, "response": "a"},
        {"type": "Conclude", "conclusion": "a", "confidence": 0.25},
        {"type": "Compose", "sub_trace_ids": [id], "composition_rule": "a"},
        {"type": "Thought", "content": "a", "role": "b", "redacted": false},
        {"type": "Message", "role": "a", "content": null},
        {"type": "ToolCall", "tool": "a", "args": {"b": 1}, "call_id": "c"},
        {"type": "ToolResult", "result": null, "tool": "a", "call_id": "b"},
        {"type": "ReasoningEvent", "eventType": "e", "controlFlow":
            {"site": "s", "branchTaken": "b", "guardPosition": "pre", "sidechainId": "c", "arg": "a"}},
        {"type": "my.own", "symbols": ["a"]},
    ]);
    assert_eq!(Value::from_iter(steps.map(|step| value_of(&stored(step)))), expected);
}

#[test]
fn no_number_is_rounded_and_no_map_is_taken_for_a_tag() {
    let given =
        json!([u64::MAX, -9007199254740993_i64, 9007199254740991_u64, 0.1, 1e300, 5e-324, {"$int": "1"}]);
    let expected = concat!(
        r#"{"result":[{"$int":"18446744073709551615"},{"$int":"-9007199254740993"},9007199254740991,"#,
        r#"0.1,1e+300,5e-324,{"$literal":{"$int":"1"}}],"type":"ToolResult"}"#
    );
    assert_eq!(stored(result(given)), expected);
}

#[test]
fn a_challenge_step_gives_its_parent_and_equal_parents_merge() {
    let target = sealed_trace("other", []).id();
    let step = ReasoningStep::Challenge {
        target_trace_id: target.clone(),
        target_step_index: 0,
        counter_evidence: "e".into(),
    };
    let mut trace = open_trace("a", [step]);
    let from_the_step = trace.as_trace().unwrap().parents.clone();
    assert_eq!(
        Vec::from_iter(from_the_step.iter().map(|p| (p.kind.as_str(), p.target.id()))),
        [("challenges", target.clone())]
    );
    trace.add_parent(TraceRelation::Challenges { parent_trace_id: target });
    assert_eq!(trace.as_trace().unwrap().parents, from_the_step);
}

#[test]
fn a_fallible_twin_refuses_and_leaves_the_trace_as_it_was() {
    let mut trace = open_trace("a", []);
    let half_known = vec![sealed_trace("other", []).id(), "nonsense".into()];
    let cases = [
        (conclusion(1.5), "invalid_step"),
        (conclusion(f64::NAN), "invalid_value"),
        (result((0..200).fold(Value::Null, |inner, _| Value::Array(vec![inner]))), "too_deep"),
        (thought(&"x".repeat(16 << 20)), "too_large"),
        (
            ReasoningStep::Compose { sub_trace_ids: half_known, composition_rule: "r".into() },
            "invalid_argument",
        ),
    ];
    for (step, kind) in cases {
        assert_eq!(trace.try_add_step(step).unwrap_err().kind(), kind);
    }
    assert_eq!(trace.try_add_step(thought("fine")), Ok(0));
    assert_eq!(trace.as_trace().unwrap().parents, []);
    let id = trace.try_finalize().unwrap();
    assert_eq!(trace.try_add_step(thought("late")), Err(Error::Sealed { id }));
}

#[test]
fn a_trace_that_lost_a_step_is_never_sealed_or_built_on() {
    let mut trace = open_trace("a", []);
    trace.add_step(conclusion(2.0));
    trace.add_step(thought("a later step does not clear the error"));
    let id = trace.finalize();
    assert_eq!(trace.error().unwrap().to_string(), "invalid step: $.confidence must be from 0 to 1");
    assert_eq!(trace.try_finalize().err(), trace.error().cloned());
    assert_eq!(trace.as_trace().err(), trace.error().cloned());

    let mut child = open_trace("b", []);
    child.add_parent(TraceRelation::Extends { parent_trace_id: id });
    assert_eq!(child.error().map(Error::kind), Some("invalid_argument"));
}

#[test]
fn a_bad_name_is_kept_as_the_error() {
    for (agent, competency) in [("", "c"), ("challenges", "c"), ("a", "")] {
        let error = ReasoningTrace::try_new(agent.into(), competency.into(), 1).unwrap_err();
        assert_eq!(ReasoningTrace::new(agent.into(), competency.into(), 1).error(), Some(&error));
    }
}
