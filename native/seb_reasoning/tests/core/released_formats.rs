//! What a release stored opens in every later one. Each fixture holds a data directory as that
//! release wrote it, with the checkpoint and bundles that it gave. None is ever changed.

use std::fs;
use std::path::Path;

use seb_reasoning::checkpoint::Note;
use seb_reasoning::{Bundle, Config, Page, Query, Store, Timestamp, store};
use tempfile::TempDir;

use crate::support::{files_in, record};

#[test]
fn format_1_opens_whole_passes_its_check_and_can_be_written() {
    let (fixture, copy) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1"), TempDir::new().unwrap());
    for file in files_in(&fixture.join("data")) {
        let target = copy.path().join(file.strip_prefix(fixture.join("data")).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::copy(file, target).unwrap();
    }
    let checkpoint = Note::parse_saved(&fs::read(fixture.join("checkpoint.txt")).unwrap()).unwrap();
    let bundles = fs::read_to_string(fixture.join("bundles.jsonl")).unwrap();
    let bundles: Vec<_> = bundles.lines().map(|line| Bundle::parse(line.as_bytes()).unwrap()).collect();

    let store = Store::open(Config::new(copy.path())).unwrap();
    let sealed = store.find(&Query::TimeRange(Timestamp(0), Timestamp(i64::MAX)), &Page::default()).unwrap();
    assert_eq!(sealed, bundles.iter().map(|bundle| bundle.trace.id()).collect::<Vec<_>>());
    for bundle in &bundles {
        assert_eq!(store.bundle(&bundle.trace.id()).unwrap().to_json(), bundle.to_json());
    }
    record(&store, &bundles[0].trace.agent_id, "and one more");
    store.close().unwrap();

    let report = store::check(copy.path(), Some(&checkpoint), &[], |_, _| {}).unwrap();
    assert_eq!((report.problems, report.complete_to), (vec![], Some(checkpoint.claim.size)));
    assert_eq!((report.keys.len(), report.erased, report.imported), (2, 1, 1));
}
