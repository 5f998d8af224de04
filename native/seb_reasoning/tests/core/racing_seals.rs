//! A trace is signed with no lock held, so other calls can come between that and its sealing.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use seb_reasoning::{Error, Store, store};

use crate::support::{by, new_store, thought_step};

const THREADS: usize = 4;
const TRACES: usize = 100;

/// Finalizes a trace while another thread adds steps to it. Gives its number among its agent's.
fn seal_against_steps(store: &Store) -> u64 {
    let run_id = store.start_trace(&by("shared")).unwrap();
    let (trace_id, emitted) = thread::scope(|scope| {
        let emitter = scope.spawn(|| {
            let outcomes = (0..50).map(|_| store.emit_step(&run_id, &thought_step("more")));
            outcomes
                .filter(|outcome| !matches!(outcome, Err(Error::Sealed { .. })))
                .map(Result::unwrap)
                .count()
        });
        while store.get_part(&run_id, 0..0).unwrap().1 == 0 {}
        (store.finalize(&run_id).unwrap(), emitter.join().unwrap())
    });
    let bundle = store.bundle(&trace_id.to_string()).unwrap();
    assert_eq!(store.verify(&bundle).unwrap().untrusted_key, None);
    assert_eq!(bundle.trace.steps.len(), emitted);
    bundle.trace.seal.unwrap().header.sequence_no
}

#[test]
fn seals_hold_against_steps_other_seals_and_changes_of_key() {
    let ((directory, store), is_done) = (new_store(), AtomicBool::new(false));
    let mut numbers: Vec<_> = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(SeqCst) {
                store.rotate_key().unwrap();
            }
        });
        let seal_all = || Vec::from_iter((0..TRACES).map(|_| seal_against_steps(&store)));
        let sealers = [(); THREADS].map(|()| scope.spawn(seal_all)).map(|sealer| sealer.join());
        is_done.store(true, SeqCst);
        sealers.into_iter().flat_map(Result::unwrap).collect()
    });
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(1..=(THREADS * TRACES) as u64));
    store.close().unwrap();
    assert_eq!(store::check(directory.path(), None, &[], |_, _| {}).unwrap().problems, []);
}
