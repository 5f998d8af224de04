//! Output to a real terminal device.

use std::fs::File;
use std::io::Read as _;

use crate::support::*;

fn on_a_terminal(desk: &Desk, args: &[&str]) -> String {
    let terminal = rustix_openpty::openpty(None, None).unwrap();
    let mut child = desk.command(args).stdout(terminal.user).spawn().unwrap();
    let mut shown = Vec::new();
    // Linux reports that the command has gone as an error.
    let _ = File::from(terminal.controller).read_to_end(&mut shown);
    assert!(child.wait().unwrap().success());
    String::from_utf8(shown).unwrap().replace("\r\n", "\n")
}

#[test]
fn an_export_is_escaped_on_a_terminal_and_exact_in_a_pipe() {
    let (desk, text) = (Desk::new(), "\u{1b}[2J\u{9b}\u{202e}");
    let id = record(&desk.store(), &[thought(text)]);
    let export = |format| ["export", &id, "--format", format];
    assert_mentions(&desk.ok(&export("sexpr")), &[text]);
    assert_mentions(&on_a_terminal(&desk, &export("sexpr")), &[r"\u001b[2J\u009b\u202e"]);

    let shown = on_a_terminal(&desk, &export("json_ld"));
    assert!(shown.is_ascii(), "{shown}");
    assert_eq!(json_lines(&shown), json_lines(&desk.ok(&export("json_ld"))));
}
