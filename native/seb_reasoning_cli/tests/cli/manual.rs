//! The manual's shell examples, run word for word.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::support::{Desk, assert_mentions, run};

fn blocks(language: &str, page: &str) -> Vec<String> {
    let text =
        fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(page)).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).map(str::to_owned).collect()
}

#[test]
fn the_shell_examples_work_in_order() {
    let mut examples =
        ["command-line.md", "evidence.md", "operations.md"].map(|page| blocks("sh", page)).concat();
    // The packaging test covers installing.
    examples.retain(|example| !example.starts_with("cargo install"));
    assert_eq!(examples.len(), 4);

    let desk = Desk::new();
    let installed = Path::new(env!("CARGO_BIN_EXE_seb-reasoning")).parent().unwrap();
    let path = format!("{}:{}", installed.display(), env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-euxc", &examples.concat()]).current_dir(desk.path(".")).env_clear().env("PATH", path);
    let ran = run(&mut shell);

    assert_eq!(ran.code, 0, "{}{}", ran.out, ran.err);
    assert_mentions(&ran.out, &["In Lyon."]);
    assert_eq!(ran.out.matches("verified").count(), 2, "{}", ran.out);
    assert_eq!(ran.out.matches("complete up to the checkpoint").count(), 3, "{}", ran.out);
}

/// The core crate runs this page as doctests, which would also pass on none.
#[test]
fn the_rust_page_has_its_example() {
    assert_eq!(blocks("rust", "rust-api.md").len(), 1);
}
