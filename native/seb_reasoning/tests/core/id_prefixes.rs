//! Finding a trace by the beginning of an id.

use seb_reasoning::{Error, StartOptions};

use crate::logs::{Log, exported};

fn run(run_id: &str) -> StartOptions {
    StartOptions { run_id: Some(run_id.into()), ..StartOptions::default() }
}

#[test]
fn a_prefix_gives_what_a_search_of_all_ids_gives() {
    let source = Log::new();
    let mut log = Log::trusting(&[&source]);
    let seal = |log: &Log, run_id: &str| log.record_trace(&run(run_id), "test", &[]).unwrap().to_string();
    let runs = (0..24).map(|number| format!("run-{number}")).chain(["abc".into(), "é!".into()]);
    let mut traces = Vec::from_iter(runs.map(|run_id| [seal(&log, &run_id), run_id]));
    traces.push([
        log.import(&exported(&source, &seal(&source, "far"), None)).unwrap().to_string(),
        "far".into(),
    ]);
    traces.push(["run-open"; 2].map(|run_id| log.start_trace(&run(run_id)).unwrap()));
    log.always(|log| {
        let ids = traces.iter().flatten();
        for prefix in ids.flat_map(|id| [1, 2, 3, 5, 64].map(|len| String::from_iter(id.chars().take(len)))) {
            let having = |fits: &dyn Fn(&String) -> bool| {
                Vec::from_iter(traces.iter().filter(|ids| ids.iter().any(fits)).map(|ids| ids[0].clone()))
            };
            let exact = having(&|id| *id == prefix);
            let expected = if exact.is_empty() { having(&|id| id.starts_with(&prefix)) } else { exact };
            match log.complete_id(&prefix) {
                Ok(id) => assert_eq!(expected, [id], "{prefix}"),
                Err(Error::Ambiguous { candidates, .. }) => {
                    assert!(
                        candidates.len() > 1 && candidates.iter().all(|id| expected.contains(id)),
                        "{prefix}"
                    );
                }
                Err(error) => panic!("{prefix}: {error}"),
            }
        }
        assert_eq!(log.complete_id(&traces[0][0][..13].to_uppercase()).as_ref(), Ok(&traces[0][0]));
        for nothing in ["", "0x", "zz", "run-x", "abc\0", &format!("{}0", traces[0][0])] {
            assert_eq!(log.complete_id(nothing), Err(Error::NotFound { id: nothing.into() }));
        }
    });
}
