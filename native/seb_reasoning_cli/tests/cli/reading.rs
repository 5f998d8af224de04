use seb_reasoning::StartOptions;
use serde_json::json;

use crate::support::*;

#[test]
fn find_pages_and_takes_prefixes() {
    let desk = Desk::new();
    let store = desk.store();
    let ids = ["a", "b", "c"].map(|content| record(&store, &[thought(content)]));
    let challenge =
        store.challenge(&ids[0], "no".into(), None, &StartOptions::default()).unwrap().to_string();
    let open = store.start_trace(&StartOptions::default()).unwrap();
    drop(store);
    assert_eq!(desk.lines(&["find", "competency", "test", "--limit", "2"]), ids[..2]);
    assert_eq!(desk.lines(&["find", "competency", "test", "--after", &ids[1][..12]]), ids[2..]);
    assert_eq!(desk.line(&["find", "challenges", &ids[0][..11]]), challenge);
    assert_eq!(desk.line(&["find", "descendants", &ids[0][..12].to_uppercase()]), challenge);
    assert_eq!(desk.line(&["find", "ancestors", &challenge[..12]]), ids[0]);
    assert_eq!(desk.json(&["find", "standing", "disputed"]), [json!({"trace_id": ids[0]})]);
    assert_eq!(desk.line(&["find", "open"]), open);
    assert_eq!(desk.ok(&["find", "symbol", "nothing"]), "");
    desk.fails(&["find", "challenges", "nothing"], 1, &["nothing has the id"]);
    desk.fails(&["find", "agent"], 2, &["needs a VALUE"]);
    desk.fails(&["find", "open", "x"], 2, &["takes no VALUE"]);
    desk.fails(&["find", "colour", "x"], 2, &["step_type"]);
    desk.fails(&["find", "time_range", "today"], 2, &["FROM..TO"]);
    desk.fails(&["find", "time_range", "2026-12-27T00:00:00Z..2026-12-01T00:00:00Z"], 2, &["is reversed"]);
}

#[test]
fn show_and_export_take_a_unique_prefix() {
    let (desk, id) = Desk::with_chat();
    let store = desk.store();
    for run_id in ["run-1", "run-2"] {
        store.start_trace(&StartOptions { run_id: Some(run_id.into()), ..Default::default() }).unwrap();
    }
    drop(store);
    let shown = desk.ok(&["show", &id[..12]]);
    assert_mentions(&shown, &[&id, "unchallenged", "Message user: Où est 🧳?", "ToolResult find_bag: Lyon"]);
    assert_eq!(json_lines(&desk.ok(&["export", &id[..12]]))[0]["trace"]["trace_id"], id);
    let diagram = desk.ok(&["export", &id, "--format", "mermaid"]);
    assert_mentions(&diagram, &["sequenceDiagram"]);
    let wrapped = &desk.json(&["export", &id, "--format", "mermaid"])[0];
    assert_eq!(wrapped["text"].as_str().unwrap().trim_end(), diagram.trim_end());
    assert_eq!(desk.json(&["show", "run-1"])[0]["status"], "open");
    desk.fails(&["show", "run-"], 2, &["run-1", "run-2"]);
    desk.fails(&["show", ""], 1, &["nothing has the id"]);
    desk.fails(&["export", &id, "nothing"], 1, &["nothing has the id"]);
    desk.fails(&["export", "run-1"], 2, &["still open"]);
}

#[test]
fn tail_gives_a_partition_from_an_offset() {
    let (desk, id) = Desk::with_chat();
    let offsets =
        |args: &[&str]| desk.json(args).iter().map(|event| event["offset"].clone()).collect::<Vec<_>>();
    assert_eq!(offsets(&["tail"]), [0, 1, 2, 3, 4]);
    assert_eq!(offsets(&["tail", "reasoning/queries", "--from", "2"]), [2, 3]);
    assert_eq!(desk.ok(&["tail", "--from", "99"]), "");
    assert_mentions(&desk.line(&["tail", "--from", "4"]), &["trace_complete", &id]);
    desk.fails(&["tail", "queries"], 2, &["reasoning/"]);
}

#[test]
fn a_level_withholds_in_every_reading_command() {
    let desk = Desk::new();
    let secret = step(json!({
        "type": "Retrieve", "source": "vault", "symbol": "tulip", "result": "x", "traceLevel": "restricted"}));
    let id = record(&desk.store(), &[thought("open"), secret]);
    let limit = ["--max-trace-level", "workspace-safe"];
    let calls: [&[&str]; 6] = [
        &["show", &id],
        &["show", &id, "--json"],
        &["export", &id],
        &["export", &id, "--format", "mermaid"],
        &["tail"],
        &["tail", "--json"],
    ];
    for call in calls {
        assert_mentions(&desk.ok(call), &["tulip"]);
        assert!(!desk.ok(&[call, &limit].concat()).contains("tulip"), "{call:?}");
    }
    assert_eq!(desk.line(&["find", "symbol", "tulip"]), id);
    assert_eq!(desk.ok(&["find", "symbol", "tulip", limit[0], limit[1]]), "");
    desk.write("bundle", desk.ok(&["export", &id, limit[0], limit[1]]));
    assert_mentions(&desk.ok(&["verify", "bundle", "--key", &desk.line(&["key"])]), &["1 withheld"]);
}
