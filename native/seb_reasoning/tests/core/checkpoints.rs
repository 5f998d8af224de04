//! Checkpoints, read by an independent implementation of signed notes, and the proofs under them.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use seb_reasoning::checkpoint::Checkpoint;
use seb_reasoning::hash::Hex;
use seb_reasoning::keys::{PublicKey, Signer};
use seb_reasoning::{Config, Store};
use signed_note::{Note, StandardVerifier, VerifierList};

use crate::merkle_tree::{naive_leaf, naive_path, naive_root};
use crate::support::{by, new_store, value_of};

/// The note's text, if that key signed it under that name.
fn verified(note: &str, origin: &str, key: PublicKey) -> Option<String> {
    let key = [&[1], &key.0[..]].concat();
    let verifier = format!("{origin}+{:08x}+{}", signed_note::key_id(origin, &key), BASE64.encode(&key));
    let known = VerifierList::new(vec![Box::new(StandardVerifier::new(&verifier).unwrap())]);
    let note = Note::from_bytes(note.as_bytes()).unwrap();
    note.verify(&known).ok().map(|_| String::from_utf8(note.text().to_vec()).unwrap())
}

#[test]
fn a_checkpoint_is_a_signed_note_that_only_its_key_and_text_fit() {
    let signer = Signer::generate();
    let note = Checkpoint { origin: "log/é".into(), size: 41, root: Hex([7; 32]) }.sign(&signer);
    let text = format!("log/é\n41\n{}\n", BASE64.encode([7; 32]));
    assert_eq!(verified(&note, "log/é", signer.public_key()), Some(text));
    assert_eq!(verified(&note.replace("\n41\n", "\n40\n"), "log/é", signer.public_key()), None);
    assert_eq!(verified(&note, "log/é", Signer::generate().public_key()), None);
}

#[test]
fn an_empty_log_has_the_empty_root() {
    let (_directory, store) = new_store();
    let text = format!("{}\n0\n{}\n", store.origin(), BASE64.encode(naive_root(&[]).0));
    assert_eq!(
        verified(&store.checkpoint().unwrap(), store.origin(), store.public_key().unwrap()),
        Some(text)
    );
}

/// A bundle shows only the leaf that seals a trace, so its sibling, the start, is taken from the path.
#[test]
fn every_proof_leads_to_the_signed_root_across_restarts() {
    let (directory, mut store) = new_store();
    let mut ids = Vec::new();
    for traces in [1, 15, 1, 16, 37] {
        ids.extend((0..traces).map(|_| store.record_trace(&by("a"), "test", &[]).unwrap().to_string()));
        let checkpoint = store.checkpoint().unwrap();
        store.close().unwrap();
        store = Store::open(Config::new(directory.path())).unwrap();

        let proofs = Vec::from_iter(ids.iter().map(|id| store.bundle(id).unwrap().proof));
        let leaves = Vec::from_iter(
            proofs.iter().flat_map(|proof| [proof.path[0], naive_leaf(proof.leaf.as_bytes())]),
        );
        let text =
            format!("{}\n{}\n{}\n", store.origin(), leaves.len(), BASE64.encode(naive_root(&leaves).0));
        assert_eq!(verified(&checkpoint, store.origin(), store.public_key().unwrap()), Some(text));
        for (proof, id) in proofs.iter().zip(&ids) {
            assert_eq!(
                (&proof.path, &proof.checkpoint),
                (&naive_path(proof.index as usize, &leaves), &checkpoint)
            );
            let leaf = value_of(&proof.leaf);
            assert_eq!(
                (leaf["code"].as_u64(), leaf["payload"]["trace_id"].as_str()),
                (Some(770), Some(&**id))
            );
        }
    }
}
