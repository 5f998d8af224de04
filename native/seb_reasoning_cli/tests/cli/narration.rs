use std::fs;

use serde_json::{Value, json};

use crate::support::{Desk, assert_mentions, json_lines, saved_json};

fn claim(id: &str, primitive: &str, tool: &str) -> Value {
    json!({"claim_id": id, "clause": {"primitive": primitive, "tool": tool}})
}

/// A loop of one round in each of two runs, interleaved.
fn events() -> Vec<Value> {
    let flows = [
        ("decision.branched", json!({"site": "more", "branchTaken": "true"})),
        ("tool.called", json!({"site": "fetch"})),
        ("decision.branched", json!({"site": "more", "branchTaken": "false"})),
    ];
    let in_both = |(kind, flow): (&str, Value)| {
        ["one", "two"].map(|run| {
            let (event_type, run) = (format!("reasoning.{kind}"), format!("urn:srcos:reasoning-run:{run}"));
            json!({"eventType": event_type, "runRef": run, "controlFlow": flow})
        })
    };
    flows.into_iter().flat_map(in_both).collect()
}

fn verdicts(desk: &Desk, id: &str) -> (i32, Value) {
    let ran = desk.run(&["narration", id, "claims.json", "--json"]);
    assert_eq!(ran.err, "");
    (ran.code, json_lines(&ran.out)[0]["verdicts"].take())
}

#[test]
fn a_lie_exits_with_1_and_disputes_the_run() {
    let (desk, id) = Desk::with_chat();
    desk.write("true.json", claim("c1", "CALLED", "find_bag").to_string());
    assert_mentions(&desk.ok(&["narration", &id[..12], "true.json"]), &["pos  c1: Step 1", "gate: pass"]);
    assert_mentions(&desk.ok(&["show", &id]), &["unchallenged"]);
    desk.write("lie.json", claim("c\u{1b}[2J", "CALLED", "refund").to_string());
    let ran = desk.run(&["narration", &id, "lie.json"]);
    assert_eq!((ran.code, ran.out.contains('\u{1b}')), (1, false));
    assert_mentions(&ran.out, &["neg  c", "gate: fail", "attestation: "]);
    assert_mentions(&desk.ok(&["show", &id]), &["disputed"]);
}

#[test]
fn beside_a_writer_it_judges_and_says_that_nothing_is_recorded() {
    let (desk, id) = Desk::with_chat();
    desk.write("lie.json", claim("c1", "NOT_CALLED", "find_bag").to_string());
    let _writer = desk.store();
    let ran = desk.run(&["narration", &id, "lie.json", "--json"]);
    let result = &json_lines(&ran.out)[0];
    assert_eq!((ran.code, &result["gate"], &result["attestation"]), (1, &json!("fail"), &Value::Null));
    assert_mentions(&ran.err, &["no attestation is recorded"]);
}

#[test]
fn on_a_copy_that_cannot_be_written_it_judges_and_says_that_nothing_is_recorded() {
    let (desk, id) = Desk::with_chat();
    desk.write("true.json", claim("c1", "CALLED", "find_bag").to_string());
    // Permissions do not bind root, but nobody can open a directory for writing.
    fs::remove_file(desk.path("data/lock")).unwrap();
    fs::create_dir(desk.path("data/lock")).unwrap();
    let ran = desk.run(&["narration", &id, "true.json", "--json"]);
    let result = &json_lines(&ran.out)[0];
    assert_eq!((ran.code, &result["gate"], &result["attestation"]), (0, &json!("pass"), &Value::Null));
    assert_mentions(&ran.err, &["no attestation is recorded", "cannot be written"]);
}

#[test]
fn bad_claims_and_events_are_named() {
    let (desk, id) = Desk::with_chat();
    desk.write("goto.json", format!("{}\n{}", claim("c1", "CALLED", "a"), claim("c2", "GOTO", "a")));
    desk.fails(&["narration", &id, "goto.json"], 2, &["goto.json", "c2", "GOTO"]);
    desk.write(
        "far.json",
        json!({"claim_id": "c3", "covers": [0, 9], "clause": {"primitive": "SEQ"}}).to_string(),
    );
    desk.fails(&["narration", &id, "far.json"], 2, &["c3", "outside the run"]);
    desk.write("empty.json", "");
    desk.fails(&["narration", &id, "empty.json"], 2, &["empty.json"]);
    desk.write("events.json", format!("{}\n{}", events()[0], json!({"eventType": "reasoning.tool.called"})));
    desk.fails(&["record", "events.json"], 2, &["events.json", "controlFlow"]);
}

#[test]
fn events_and_claims_give_the_same_verdicts_however_they_are_saved_or_exported() {
    let desk = Desk::new();
    let claims = [
        json!({"claim_id": "é", "covers": [0, 2], "clause": {"primitive": "WHILE", "guard_ref": "more"}}),
        claim("c2", "NOT_CALLED", "fetch"),
    ];
    desk.write("claims.json", json!(claims).to_string());
    desk.write("events.json", json!(events()).to_string());
    let [id, _] = &desk.lines(&["record", "events.json"])[..] else { panic!("not two runs") };
    let expected = verdicts(&desk, id);
    assert_eq!(
        (expected.0, [0, 1].map(|at| expected.1[at]["verdict"].clone())),
        (1, [json!("pos"), json!("neg")])
    );

    desk.write("events.json", desk.ok(&["export", id, "--format", "reasoning_events"]));
    assert_eq!(verdicts(&desk, &desk.line(&["record", "events.json"])), expected);
    for ((form, events), (_, claims)) in saved_json(&events()).into_iter().zip(saved_json(&claims)) {
        desk.write("events.json", events);
        desk.write("claims.json", claims);
        assert_eq!(verdicts(&desk, &desk.lines(&["record", "events.json"])[1]), expected, "{form}");
    }
}
