//! Verdicts, anomalies, taint, gates and attestations of runs written by hand.

use seb_reasoning::narration::{AnomalyKind, Claim, Gate, Narration, judge};
use seb_reasoning::{
    Limits, Mode, ParentKind, Partition, Standing, StartOptions, Store, SubscribeOptions, TraceLevel,
};
use serde_json::{Value, json};

use crate::logs::{Log, exported};
use crate::support::{by, next, try_step, value_of};

pub fn event(kind: &str, flow: Value) -> Value {
    json!({"type": "ReasoningEvent", "eventType": format!("reasoning.{kind}"), "controlFlow": flow})
}

pub fn call(site: &str) -> Value {
    event("tool.called", json!({"site": site}))
}

pub fn branch(site: &str, way: &str) -> Value {
    event("decision.branched", json!({"site": site, "branchTaken": way}))
}

pub fn spawn(site: &str, sidechain: &str) -> Value {
    event("subrun.spawned", json!({"site": site, "sidechainId": sidechain}))
}

pub fn join(site: &str, sidechain: &str) -> Value {
    event("subrun.joined", json!({"site": site, "sidechainId": sidechain}))
}

pub fn tool_call(tool: &str, args: Value) -> Value {
    json!({"type": "ToolCall", "tool": tool, "args": args})
}

/// Events in short: `a` calls, `g?way` branches, `+c` spawns and `-c` joins.
pub fn run(text: &str) -> Vec<Value> {
    let read = |word: &str| match (word.split_once('?'), word.split_at(1)) {
        (Some((site, way)), _) => branch(site, way),
        (_, ("+", sidechain)) => spawn(word, sidechain),
        (_, ("-", sidechain)) => join(word, sidechain),
        _ => call(word),
    };
    text.split(' ').map(read).collect()
}

pub fn about(primitive: &str, guard: Option<&str>, covers: [usize; 2]) -> Value {
    json!({"claim_id": "c", "covers": covers, "clause": {"primitive": primitive, "guard_ref": guard}})
}

pub fn whole(primitive: &str, tool: &str, args: Value) -> Value {
    json!({"claim_id": "c", "clause": {"primitive": primitive, "tool": tool, "args": args}})
}

/// That the tool was called, and that it was not.
pub fn both(tool: &str) -> [Value; 2] {
    ["CALLED", "NOT_CALLED"].map(|primitive| whole(primitive, tool, Value::Null))
}

pub fn sealed(store: &Store, steps: &[Value]) -> String {
    let steps = Vec::from_iter(steps.iter().map(|step| try_step(step).unwrap()));
    store.record_trace(&by("a"), "test", &steps).unwrap().to_string()
}

pub fn unfinished(store: &Store, steps: &[Value]) -> String {
    let id = store.start_trace(&StartOptions { owner: Some(vec![1]), ..by("a") }).unwrap();
    for step in steps {
        store.emit_step(&id, &try_step(step).unwrap()).unwrap();
    }
    id
}

fn parsed(claims: impl IntoIterator<Item = Value>) -> Vec<Claim> {
    Claim::parse_all(&Value::from_iter(claims).to_string(), &Limits::default()).unwrap()
}

pub fn judged(store: &Store, id: &str, claims: impl IntoIterator<Item = Value>) -> Narration {
    judge(&store.get_trace(id).unwrap(), &parsed(claims)).unwrap()
}

pub fn verdicts(narration: &Narration) -> String {
    Vec::from_iter(narration.verdicts.iter().map(|judgement| judgement.verdict.as_str())).join(" ")
}

fn of(steps: &[Value], claims: impl IntoIterator<Item = Value>) -> Narration {
    let log = Log::new();
    judged(&log, &sealed(&log, steps), claims)
}

#[track_caller]
fn assert_cannot_tell(narration: &Narration, why: &str) {
    assert!(
        narration.verdicts.iter().all(|it| it.verdict.as_str() == "zero" && it.reason.contains(why)),
        "{narration:?}"
    );
    assert_eq!(narration.gate(), Gate::Review);
}

const LOOP: &str = "g?true a g?true a g?false +c";

/// The loop, the detached spawn and two absent calls of [`LOOP`].
fn loop_claims() -> Vec<Value> {
    [[about("WHILE", Some("g"), [0, 4]), about("SPAWN_DETACHED", None, [5, 5])], both("a")].concat()
}

#[test]
fn each_anomaly_is_found_and_asks_for_review() {
    let mut misplaced = run(LOOP);
    misplaced[2]["controlFlow"]["guardPosition"] = json!("post");
    for (steps, kind, at) in [
        (run("g?x a?on b?on a?out h?again g?y b?out h?done"), AnomalyKind::IrreducibleGraph, 1..3),
        (run("a -c"), AnomalyKind::JoinWithoutSpawn, 1..2),
        (run("+c a -c -c"), AnomalyKind::SecondJoin, 3..4),
        (misplaced.clone(), AnomalyKind::GuardPositionContradicted, 2..3),
    ] {
        let narration = of(&steps, []);
        let [anomaly] = narration.anomalies[..] else { panic!("{kind}: {narration:?}") };
        assert_eq!(
            (anomaly.kind, at.contains(&anomaly.step_index), narration.gate()),
            (kind, true, Gate::Review)
        );
    }
    assert_eq!(verdicts(&of(&misplaced, loop_claims())), "pos pos pos neg");
}

#[test]
fn taint_comes_from_an_argument_or_a_branch_and_ends_with_the_branch() {
    let mut steps = run("read send w?true c?true pay log w?true c?false log w?false");
    for (at, level) in
        [(0, "untrusted-observation"), (1, "restricted-material"), (3, "untrusted-observation")]
    {
        steps[at]["trustLevel"] = json!(level);
    }
    for at in [1, 5] {
        steps[at]["controlFlow"]["arg"] = json!("to");
    }
    let narration = of(&steps, []);
    assert_eq!(
        value_of(&narration.to_json().canonical())["taint"],
        json!([
            {"step_index": 1, "site": "send", "arg": "to", "trust_level": "restricted-material"},
            {"step_index": 4, "site": "pay", "arg": null, "trust_level": "untrusted-observation"},
        ])
    );
    assert_eq!(narration.gate(), Gate::Review);
}

#[test]
fn the_gate_follows_the_worst_verdict() {
    let claims = [about("WHILE", None, [0, 4]), about("WHILE", None, [0, 3]), about("IF", None, [0, 4])];
    let gates = [1, 2, 3].map(|count| of(&run(LOOP), claims[..count].to_vec()).gate());
    assert_eq!(gates, [Gate::Pass, Gate::Review, Gate::Fail]);
    assert_eq!(of(&run(LOOP), claims).verdicts[0].step_indexes, [0, 2, 4]);
}

#[test]
fn structure_that_the_run_does_not_show_is_not_judged() {
    for (text, primitive, covers, why) in [
        (LOOP, "WHILE", [2, 4], "not exactly one"),
        ("a a a", "WHILE", [0, 2], "no branch, loop or spawn"),
        ("a b", "SPAWN_JOIN", [0, 1], "no branch, loop or spawn"),
        ("g?true a", "IF", [0, 1], "only one way"),
        ("g?true a g?false b c b d", "WHILE", [0, 2], "go on to different"),
        ("g?x a?on b?on a?out h?again g?y b?out h?done", "IF_ELSE", [0, 3], "several entries"),
        ("a g?true b a g?false", "DO_WHILE", [0, 4], "does not fit"),
    ] {
        assert_cannot_tell(&of(&run(text), [about(primitive, None, covers)]), why);
    }
}

#[test]
fn an_open_or_abandoned_run_shows_only_what_happened() {
    let log = Log::new();
    let id = unfinished(&log, &run(LOOP));
    let holds = || {
        assert_eq!(verdicts(&judged(&log, &id, loop_claims())), "zero zero pos neg");
        assert_cannot_tell(&judged(&log, &id, both("absent")), "not completed");
    };
    holds();
    let summaries = SubscribeOptions { mode: Mode::Summary, ..SubscribeOptions::default() };
    let mut summaries = log.subscribe(Partition::All, summaries).unwrap();
    log.owner_gone(vec![1]);
    next(&mut summaries);
    assert!(log.get_trace(&id).unwrap().seal.is_some());
    holds();
}

#[test]
fn withheld_and_erased_steps_accuse_nobody() {
    let (source, mut steps) = (Log::new(), run("g?true a g?true a g?false +c -c"));
    steps[6]["traceLevel"] = json!("restricted");
    let (id, log) = (sealed(&source, &steps), Log::trusting(&[&source]));
    assert_eq!(verdicts(&judged(&source, &id, loop_claims())), "pos neg pos neg");
    log.import(&exported(&source, &id, Some(TraceLevel::WorkspaceSafe))).unwrap();
    assert_eq!(verdicts(&judged(&log, &id, loop_claims())), "zero zero pos neg");
    assert_cannot_tell(&judged(&log, &id, both("absent")), "Step 6 is withheld");
    source.erase(&id, &"asked to".into()).unwrap();
    assert_cannot_tell(&judged(&source, &id, loop_claims()), "erased");
}

#[test]
fn a_call_may_hide_in_delegated_work_or_behind_its_result() {
    let mut steps = run("+c a -c");
    assert_cannot_tell(&of(&steps, both("absent")), "not in the record");
    assert_cannot_tell(&of(&run("a +c"), both("absent")), "not in the record");
    steps[1]["controlFlow"]["sidechainId"] = json!("c");
    assert_eq!(verdicts(&of(&steps, both("absent"))), "neg pos");
    let result = json!({"type": "ToolResult", "tool": "pay", "result": 1});
    assert_cannot_tell(&of(&[result], both("pay")), "whose call is not recorded");
    assert_cannot_tell(
        &of(&run("pay"), [whole("CALLED", "pay", json!({"to": 1}))]),
        "arguments are not recorded",
    );
}

#[test]
fn claimed_arguments_are_a_subset_of_those_of_one_call() {
    let steps = [
        tool_call("cancel", json!({"id": "X1", "by": {"name": "A", "age": 3}, "legs": [1, 2]})),
        tool_call("cancel", json!({"id": "X2", "refund": true})),
    ];
    for (args, expected, support) in [
        (json!({}), "pos neg", &[0, 1][..]),
        (json!({"id": "X2"}), "pos neg", &[1]),
        (json!({"by": {"age": 3.0}, "legs": [1, 2]}), "pos neg", &[0]),
        (json!({"id": "X1", "refund": true}), "neg pos", &[0, 1]),
        (json!({"legs": [1]}), "neg pos", &[0, 1]),
    ] {
        let narration = of(&steps, ["CALLED", "NOT_CALLED"].map(|it| whole(it, "cancel", args.clone())));
        assert_eq!(
            (&*verdicts(&narration), &narration.verdicts[0].step_indexes[..]),
            (expected, support),
            "{args}"
        );
    }
    let mut elsewhere = whole("CALLED", "cancel", json!({"id": "X2"}));
    elsewhere["covers"] = json!([0, 0]);
    assert_eq!(verdicts(&of(&steps, [elsewhere])), "neg");
}

#[test]
fn an_attestation_comments_or_challenges_at_the_level_of_the_steps() {
    let (log, mut steps) = (Log::new(), run("a b"));
    steps[1]["traceLevel"] = json!("operator-private");
    let id = sealed(&log, &steps);
    let [truth, lie] = both("b");
    for (claim, kind, standing) in [
        (truth, ParentKind::Comments, Standing::Unchallenged),
        (lie, ParentKind::Challenges, Standing::Disputed),
    ] {
        let narration = log.verify_narration(&id, &parsed([claim.clone()]), &by("auditor")).unwrap();
        let trace = log.get_trace(&narration.attestation.unwrap().to_string()).unwrap();
        assert_eq!(
            Vec::from_iter(trace.parents.iter().map(|it| (it.kind, it.target.id()))),
            [(kind, id.clone())]
        );
        assert_eq!(
            (log.standing(&id), &*trace.agent_id, trace.seal.is_some()),
            (Ok(standing), "auditor", true)
        );
        assert!(trace.steps.iter().all(|step| step.level == TraceLevel::OperatorPrivate));
        let held = &value_of(&trace.to_json().unwrap().canonical())["steps"][0];
        assert_eq!((&held["claim"], &held["verdict"]), (&claim, &json!(verdicts(&narration))));
    }
}

#[test]
fn a_bad_claim_is_named_and_nothing_is_recorded() {
    let log = Log::new();
    let id = sealed(&log, &run(LOOP));
    for (clause, covers) in [
        (json!({"primitive": "GOTO"}), json!(null)),
        (json!({"primitive": "IF", "guard": "g"}), json!(null)),
        (json!({"primitive": "CALLED"}), json!(null)),
        (json!({"primitive": "SEQ"}), json!([0, 6])),
        (json!({"primitive": "SEQ"}), json!([-1, 2])),
        (json!({"primitive": "SEQ"}), json!([3, 1])),
        (json!({"primitive": "SEQ"}), json!([0, "urn:srcos:reasoning-event:absent"])),
    ] {
        let text =
            json!([about("SEQ", None, [1, 1]), {"claim_id": "second", "clause": clause, "covers": covers}]);
        let kind = log.refusal(|store| {
            let claims = Claim::parse_all(&text.to_string(), store.limits()).map_err(|found| found.error);
            let result = claims.and_then(|claims| store.verify_narration(&id, &claims, &by("b")));
            result.inspect_err(|error| assert!(error.to_string().contains("second"), "{error}"))
        });
        assert_eq!(kind, "invalid_claim", "{text}");
    }
}

#[test]
fn a_loop_left_by_a_break_is_not_refuted_for_want_of_a_guard_ref() {
    for (text, primitive, covers) in [
        ("w?true y i?false w?true y i?true z", "WHILE", [0, 5]),
        ("i?false y w?true i?true z", "DO_WHILE", [0, 3]),
    ] {
        let claims = [None, Some("w")].map(|guard| about(primitive, guard, covers));
        assert_cannot_tell(&of(&run(text), claims), "only one way");
    }
}

#[test]
fn a_sign_of_an_unrecorded_call_casts_doubt_only_where_it_is_covered() {
    let result = json!({"type": "ToolResult", "result": 1});
    let message = |part| json!({"type": "Message", "role": "assistant", "content": [{"type": part}]});
    for (sign, why) in [
        (result.clone(), "names no tool"),
        (join("j", "c"), "whose spawn"),
        (message("tool_use"), "tool_use"),
    ] {
        let steps = [call("a"), result.clone(), message("text"), sign];
        assert_cannot_tell(&of(&steps, both("absent")), why);
        let mut before = both("absent");
        before.iter_mut().for_each(|claim| claim["covers"] = json!([0, 2]));
        assert_eq!(verdicts(&of(&steps, [before, both("a")].concat())), "neg pos pos neg");
    }
}
