//! What holds for every command.

use std::io;

use seb_reasoning::StartOptions;
use serde_json::json;

use crate::support::*;

#[test]
fn every_command_has_help_with_an_example_and_is_completed() {
    let desk = Desk::new();
    let (help, script) = (desk.ok(&["--help"]), desk.ok(&["completions", "bash"]));
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names: Vec<_> = listed
        .filter_map(|line| line[2..].split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert!(names.len() >= 13, "{names:?}");
    for name in names {
        assert_mentions(&desk.ok(&[name, "--help"]), &["Example", &format!("seb-reasoning {name}")]);
        assert_mentions(&script, &[name]);
    }
    assert_mentions(&script, &["mermaid", "operator-private"]);
    desk.fails(&[], 2, &["Usage"]);
    desk.fails(&["recrod"], 2, &["record"]);
}

#[test]
fn options_may_come_before_or_after_the_command() {
    let (desk, _) = Desk::with_chat();
    let key = desk.json(&["key"]);
    for call in [["--json", "--data-dir", "data", "key"], ["key", "--data-dir", "data", "--json"]] {
        assert_eq!(json_lines(&run(desk.command(&call).env("SEB_REASONING_DATA_DIR", "elsewhere")).out), key);
    }
    let ran = run(desk.command(&["key"]).env_clear());
    assert_eq!(ran.code, 2);
    assert_mentions(&ran.err, &["--data-dir", "SEB_REASONING_DATA_DIR"]);
}

#[test]
fn only_record_and_import_make_a_data_directory() {
    let desk = Desk::new();
    let calls =
        "find open,show x,export x,tail,tail --follow,checkpoint,key,check,erase x --reason y,rotate-key";
    for call in calls.split(',') {
        desk.fails(&call.split(' ').collect::<Vec<_>>(), 2, &["holds no log"]);
        assert!(!desk.path("data").exists(), "{call}");
    }
}

#[test]
fn errors_are_json_when_results_are() {
    let (desk, _) = Desk::with_chat();
    desk.write("bad", "\n{");
    let error = |args: &[&str]| {
        let ran = desk.run(&[args, &["--json"]].concat());
        let [error] = json_lines(&ran.err).try_into().unwrap();
        assert!(ran.out.is_empty() && error["message"].is_string());
        json!([ran.code, error["kind"], error["input"], error["line"]])
    };
    assert_eq!(error(&["show", "nothing"]), json!([1, "not_found", null, null]));
    assert_eq!(error(&["record", "bad"]), json!([2, "invalid_json", "bad", 2]));
    assert_eq!(error(&["tail", "--from", "x"]), json!([2, "invalid_argument", null, null]));
}

#[test]
fn a_closed_pipe_is_quiet_and_changes_no_outcome() {
    let (desk, id) = Desk::with_chat();
    let closed = |args: &[&str]| {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        run(desk.command(args).stdout(writer))
    };
    let calls: [&[&str]; 8] = [
        &["record", "chat.json", "chat.json", "chat.json"],
        &["find", "agent", "default"],
        &["show", &id],
        &["export", &id],
        &["tail", "--follow"],
        &["check"],
        &["completions", "zsh"],
        &["--help"],
    ];
    for call in calls {
        let ran = closed(call);
        assert_eq!((ran.code, ran.err.as_str()), (0, ""), "{call:?}");
    }
    assert_eq!(desk.lines(&["find", "agent", "default"]).len(), 4);
    desk.write("bundles", desk.ok(&["export", &id]) + "{}");
    assert_eq!(closed(&["verify", "bundles"]).code, 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_result_that_cannot_be_written_is_an_error() {
    let (desk, id) = Desk::with_chat();
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let ran = run(desk.command(&["export", &id]).stdout(full));
    assert_eq!(ran.code, 2);
    assert_mentions(&ran.err, &["cannot write the result"]);
}

#[test]
fn colour_is_left_out_of_a_pipe() {
    let (desk, _) = Desk::with_chat();
    assert!(!desk.ok(&["check"]).contains('\x1b'));
    assert!(run(desk.command(&["check"]).env("CLICOLOR_FORCE", "1")).out.contains('\x1b'));
}

#[test]
fn users_text_cannot_steer_a_terminal_and_stays_exact_in_json() {
    const TEXT: &str = "a\x1b]0;title\x07\x1b[2J\r\u{9b}\x7f\u{202e}b";
    let (desk, text) = (Desk::new(), || Some(TEXT.to_owned()));
    let store = desk.store();
    let query = Some(TEXT.into());
    let options =
        StartOptions { run_id: text(), agent_id: text(), competency: text(), query, ..Default::default() };
    store.emit_step(&store.start_trace(&options).unwrap(), &thought(TEXT)).unwrap();
    drop(store);
    desk.write(TEXT, "{}");
    let missing = format!("{TEXT}?");
    let calls: [&[&str]; 8] = [
        &["show", TEXT],
        &["show", &missing],
        &["find", "open"],
        &["find", TEXT],
        &["tail"],
        &["record", TEXT],
        &["verify", TEXT],
        &["key", "--data-dir", &missing],
    ];
    for call in calls {
        // With colour forced nothing is stripped, as on a terminal.
        let ran = run(desk.command(call).env("CLICOLOR_FORCE", "1"));
        let shown = ran.out + &ran.err;
        for obeyed in ["\x1b]", "\x1b[2J", "\x07", "\r", "\u{9b}", "\x7f", "\u{202e}"] {
            assert!(!shown.contains(obeyed), "{call:?}: {shown:?}");
        }
        assert_mentions(&shown, &["\\u{202e}b"]);
    }
    assert_eq!(desk.json(&["find", "open"])[0]["trace_id"], TEXT);
    assert_eq!(desk.json(&["show", TEXT])[0]["steps"][0]["content"], TEXT);
    assert_eq!(json_lines(&desk.run(&["record", TEXT, "--json"]).err)[0]["input"], TEXT);
}
