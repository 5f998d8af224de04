use serde_json::{Value, json};

use crate::support::*;

/// A log's key, and the ids and bundles of two of its traces.
fn exported() -> (String, Vec<String>, Vec<Value>) {
    let (desk, first) = Desk::with_chat();
    let ids = vec![first, desk.line(&["record", "chat.json"])];
    (desk.line(&["key"]), ids.clone(), desk.json(&["export", &ids[0], &ids[1]]))
}

#[test]
fn verify_says_whom_it_trusts_and_needs_no_data_directory() {
    let ((key, ids, bundles), (stranger, ..), desk) = (exported(), exported(), Desk::new());
    desk.write("b.json", bundles[0].to_string());
    let ran = run(desk.command(&["verify", "b.json"]).env_clear());
    assert_eq!(ran.code, 0);
    assert_mentions(&ran.out, &[&ids[0], "no trusted key was given", "0 withheld"]);
    assert_mentions(&ran.err, &["no trusted key was given"]);
    assert_eq!(json_lines(&desk.run(&["verify", "b.json", "--json"]).out)[0]["trusted"], false);
    let verdict = json!({"ok": true, "input": "b.json", "trace_id": ids[0], "trusted": true, "withheld": 0});
    assert_eq!(desk.json(&["verify", "b.json", "--key", &stranger, "--key", &key.to_uppercase()]), [verdict]);
    let ran = desk.run(&["verify", "b.json", "--key", &stranger]);
    assert_eq!(ran.code, 1);
    assert_mentions(&ran.err, &[&key, "not trusted"]);
    desk.fails(&["verify", "b.json", "--key", "abc"], 2, &["64 hex digits"]);
    assert!(!desk.path("data").exists());
}

#[test]
fn wrong_bundles_exit_1_and_unreadable_files_2() {
    let ((key, ids, mut bundles), desk) = (exported(), Desk::new());
    bundles[0]["steps"][2]["step"]["result"] = json!("Paris");
    desk.write("changed", format!("\n{}\n{}\n", bundles[0], bundles[1]));
    desk.write("list", format!("[{},\n\n{}]", bundles[1], bundles[0]));
    desk.write("other", "{}");
    let cases: [(_, &[&str]); 3] = [
        ("changed", &["changed, line 2", "$.steps[2] does not match its hash"]),
        ("list", &["list, line 3", "$[1].steps[2]"]),
        ("other", &["other, line 1", "invalid bundle"]),
    ];
    for (name, words) in cases {
        let ran = desk.run(&["verify", name, "--key", &key]);
        assert_eq!(ran.code, 1, "{ran:?}");
        assert_mentions(&ran.out, &["FAILED"]);
        assert_eq!(ran.out.contains(&format!("verified {}", ids[1])), name != "other");
        assert_mentions(&ran.err, words);
        desk.fails(&["import", name, "--key", &key], 1, words);
    }
    for (text, cause) in [("", "empty"), (" \n", "empty"), ("[]", "empty"), ("\n{\"trace\":", "line 2")] {
        desk.write("bad", text);
        desk.fails(&["verify", "bad"], 2, &["bad", cause]);
        desk.fails(&["import", "bad"], 2, &["bad", cause]);
    }
    assert_eq!(desk.run(&["verify", "bad", "changed"]).code, 2);
    assert!(!desk.path("data").exists());
}

#[test]
fn bundles_as_people_save_them_give_the_same_result() {
    let ((key, ids, bundles), desk) = (exported(), Desk::new());
    let verdicts: Vec<_> =
        ids.iter().map(|id| format!("verified {id}: signed by a trusted key, 0 withheld")).collect();
    for (name, bytes) in saved_json(&bundles) {
        desk.write("saved", bytes);
        assert_eq!(desk.lines(&["verify", "saved", "--key", &key]), verdicts, "{name}");
        assert_eq!(desk.lines(&["import", "saved", "--key", &key, "--data-dir", name]), ids, "{name}");
    }
}

#[test]
fn import_takes_nothing_unless_every_signer_is_trusted() {
    let ((key, ids, ours), (other_key, other_ids, theirs)) = (exported(), exported());
    let (desk, own) = Desk::with_chat();
    desk.write("b", format!("{}\n{}\n", ours[0], theirs[0]));
    let before = desk.ok(&["checkpoint"]);
    desk.fails(&["import", "b", "--key", &key], 1, &["b, line 2", &other_key, "--key"]);
    assert_eq!(desk.ok(&["checkpoint"]), before);

    let import = ["import", "b", "--key", &key, "--key", &other_key];
    assert_eq!(desk.lines(&import), [&*ids[0], &other_ids[0]]);
    assert_eq!(desk.json(&["export", &ids[0]]), ours[..1]);
    let after = desk.ok(&["checkpoint"]);
    desk.ok(&import);
    desk.write("own", desk.ok(&["export", &own]));
    assert_eq!(desk.line(&["import", "own"]), own);
    assert_eq!(desk.ok(&["checkpoint"]), after);
}
