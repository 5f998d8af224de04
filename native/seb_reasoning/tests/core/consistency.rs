//! Proofs that a log only grew, against RFC 6962 as it is written.

use seb_reasoning::checkpoint::{Checkpoint, Note};
use seb_reasoning::hash::Digest;
use seb_reasoning::keys::Signer;

use crate::logs::{Log, marked};
use crate::merkle_tree::{naive_leaf, naive_root};
use crate::support::by;

fn note(log: &Log) -> Note {
    Note::parse(&log.checkpoint().unwrap()).unwrap()
}

/// SUBPROOF of section 2.1.2.
fn subproof(old: usize, leaves: &[Digest], is_known: bool) -> Vec<Digest> {
    if old == leaves.len() {
        return Vec::from_iter((!is_known).then(|| naive_root(leaves)));
    }
    let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
    if old <= left.len() {
        [subproof(old, left, is_known), vec![naive_root(right)]].concat()
    } else {
        [subproof(old - left.len(), right, false), vec![naive_root(left)]].concat()
    }
}

#[test]
fn every_pair_of_checkpoints_has_the_proof_of_the_rfc() {
    let mut log = Log::new();
    let (empty, mut notes, mut leaves) = (note(&log), Vec::new(), Vec::new());
    for number in 0..35 {
        let run_id = log.start_trace(&by("a")).unwrap();
        log.sync().unwrap();
        notes.extend((number % 5 == 0).then(|| note(&log)));
        log.finalize(&run_id).unwrap();
        notes.extend((number % 4 == 3).then(|| note(&log)));
        let proof = log.bundle(&run_id).unwrap().proof;
        leaves.extend([proof.path[0], naive_leaf(proof.leaf.as_bytes())]);
    }
    // Checkpoints under a former key are still this log's.
    log.rotate_key().unwrap();
    log.always(|log| {
        for (at, new) in notes.iter().enumerate() {
            let leaves = &leaves[..new.claim.size as usize];
            assert_eq!(new.claim.root, naive_root(leaves));
            assert_eq!(log.consistency(&empty, new), Ok(vec![]));
            for old in &notes[..=at] {
                assert_eq!(log.consistency(old, new), Ok(subproof(old.claim.size as usize, leaves, true)));
            }
        }
    });
}

#[test]
fn checkpoints_out_of_order_or_of_another_history_are_refused() {
    let mut log = Log::new();
    marked(&log, "shared");
    let (old, fork) = (note(&log), log.fork());
    marked(&log, "ours");
    marked(&fork, "theirs");
    let (new, forked) = (note(&log), note(&fork));
    marked(&fork, "more");
    let forged = Note::parse(&Checkpoint::sign(&new.claim, &Signer::generate())).unwrap();
    let refusal = |old: &Note, new: &Note| log.consistency(old, new).unwrap_err().kind();
    assert_eq!(refusal(&new, &old), "invalid_argument");
    assert_eq!(refusal(&old, &note(&fork)), "truncated");
    for other in [note(&Log::new()), forged, forked] {
        assert_eq!([refusal(&old, &other), refusal(&other, &new)], ["inconsistent"; 2]);
    }
}
