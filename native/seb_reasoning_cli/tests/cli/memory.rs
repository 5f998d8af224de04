//! A bundle is never built as a tree of values.

use std::process::Command;

use seb_reasoning::{Limits, Step};

use crate::support::{Desk, record, run};

/// The bundle is 4 MB, and a tree of its two million values would take 64 MB.
const LIMIT_KIB: usize = 48 << 10;

#[test]
fn a_step_of_very_many_values_is_exported_and_verified_in_little_memory() {
    let desk = Desk::new();
    let text = format!(r#"{{"type": "ToolResult", "result": [{}0]}}"#, "0,".repeat(2_000_000));
    let store = desk.store();
    let id = record(&store, &[Step::parse(text.as_bytes(), &Limits::default()).unwrap()]);
    store.close().unwrap();
    let script = format!(
        r#"ulimit -d {LIMIT_KIB} && "$0" --data-dir data export {id} > b.json && "$0" verify b.json"#
    );
    let mut shell = Command::new("sh");
    let ran =
        run(shell.args(["-c", &script, env!("CARGO_BIN_EXE_seb-reasoning")]).current_dir(desk.path("")));
    assert_eq!((ran.code, ran.out.contains(&id)), (0, true), "{}", ran.err);
}
