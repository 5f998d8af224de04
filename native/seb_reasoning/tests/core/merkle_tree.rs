//! The tree and its proofs, against the recursive definitions of RFC 6962, section 2.1.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use seb_reasoning::hash::{Digest, Hex};
use seb_reasoning::merkle::{
    Frontier, Nodes, check_consistency, check_inclusion, leaf_hash, prove_consistency, prove_inclusion,
};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::support::{files_in, read_json, shared_data};

/// Past two tiles.
const LARGEST: usize = 70;

fn sha256(parts: &[&[u8]]) -> Digest {
    Hex(Sha256::digest(parts.concat()).into())
}

pub fn naive_leaf(leaf: &[u8]) -> Digest {
    sha256(&[&[0], leaf])
}

fn halves(leaves: &[Digest]) -> (&[Digest], &[Digest]) {
    leaves.split_at(leaves.len().next_power_of_two() / 2)
}

pub fn naive_root(leaves: &[Digest]) -> Digest {
    match leaves {
        [] => sha256(&[]),
        [leaf] => *leaf,
        _ => sha256(&[&[1], &naive_root(halves(leaves).0).0, &naive_root(halves(leaves).1).0]),
    }
}

pub fn naive_path(index: usize, leaves: &[Digest]) -> Vec<Digest> {
    match halves(leaves) {
        ([], _) => vec![],
        (left, right) if index < left.len() => [naive_path(index, left), vec![naive_root(right)]].concat(),
        (left, right) => [naive_path(index - left.len(), right), vec![naive_root(left)]].concat(),
    }
}

fn naive_subproof(old: usize, leaves: &[Digest], known: bool) -> Vec<Digest> {
    match halves(leaves) {
        _ if old == leaves.len() => Vec::from_iter((!known).then(|| naive_root(leaves))),
        (left, right) if old <= left.len() => {
            [naive_subproof(old, left, known), vec![naive_root(right)]].concat()
        }
        (left, right) => [naive_subproof(old - left.len(), right, false), vec![naive_root(left)]].concat(),
    }
}

fn leaves(size: usize) -> Vec<Digest> {
    (0..size).map(|index| naive_leaf(index.to_string().as_bytes())).collect()
}

fn nodes(leaves: &[Digest]) -> impl Nodes {
    |level: u8, position: u64| Ok(naive_root(&leaves[(position as usize) << level..][..1 << level]))
}

#[test]
fn the_root_is_right_at_every_size_and_after_reloading() {
    let (leaves, mut grown) = (leaves(LARGEST), Frontier::default());
    for size in 0..LARGEST {
        assert_eq!((grown.size(), grown.root()), (size as u64, naive_root(&leaves[..size])));
        let mut reloaded = Frontier::load(size as u64, nodes(&leaves[..size])).unwrap();
        let leaf = leaf_hash(size.to_string().as_bytes());
        assert_eq!(reloaded.push(leaf), grown.push(leaf));
        assert_eq!(reloaded.root(), naive_root(&leaves[..=size]));
    }
}

#[test]
fn every_inclusion_proof_is_the_rfcs_and_fits_only_its_leaf() {
    for leaves in (1..=LARGEST).map(leaves) {
        let (size, root) = (leaves.len() as u64, naive_root(&leaves));
        for (index, &leaf) in (0..).zip(&leaves) {
            let path = prove_inclusion(size, index, nodes(&leaves)).unwrap();
            assert_eq!(path, naive_path(index as usize, &leaves));
            assert!(check_inclusion(size, root, index, leaf, &path));
            assert!(!check_inclusion(size, root, index + 1, leaf, &path));
            assert!(!check_inclusion(size, root, index, naive_leaf(b"other"), &path));
        }
    }
}

#[test]
fn every_consistency_proof_is_the_rfcs_and_fits_only_its_prefix() {
    for leaves in (1..=LARGEST).map(leaves) {
        let (size, root) = (leaves.len() as u64, naive_root(&leaves));
        for old in 1..=size {
            let proof = prove_consistency(size, old, nodes(&leaves)).unwrap();
            assert_eq!(proof, naive_subproof(old as usize, &leaves, true));
            assert!(check_consistency(size, root, old, naive_root(&leaves[..old as usize]), &proof));
            assert!(!check_consistency(size, root, old, naive_leaf(b"other"), &proof));
        }
    }
}

#[test]
fn absurd_sizes_fail_the_check() {
    let leaf = naive_leaf(b"");
    for size in [0, u64::MAX] {
        assert!(!check_inclusion(size, leaf, 0, leaf, &[leaf]));
        assert!(!check_consistency(size, leaf, 1, leaf, &[leaf]));
    }
}

/// A hash of another length cannot be given to a check, so it counts as refused.
fn digest(text: &Value) -> Option<Digest> {
    BASE64.decode(text.as_str()?).unwrap().try_into().ok().map(Hex)
}

/// Runs the vectors of one kind, and gives their number and how many of them are to be accepted.
fn run_vectors(kind: &str, check: impl Fn(&Value, &[Digest]) -> Option<bool>) -> (usize, usize) {
    let (files, mut accepted) = (files_in(&shared_data("rfc6962").join(kind)), 0);
    for file in &files {
        let vector = read_json(file);
        let proof: Option<Vec<_>> = vector["proof"].as_array().into_iter().flatten().map(digest).collect();
        let verdict = proof.and_then(|proof| check(&vector, &proof)).unwrap_or(false);
        assert_eq!(vector["wantErr"], !verdict, "{file:?}");
        accepted += usize::from(verdict);
    }
    (files.len(), accepted)
}

#[test]
#[ignore = "needs SEB_SHARED_DIR"]
fn the_rfc_6962_inclusion_vectors_pass() {
    let ran = run_vectors("inclusion", |vector, path| {
        let [size, index] = ["treeSize", "leafIdx"].map(|key| vector[key].as_u64().unwrap());
        Some(check_inclusion(size, digest(&vector["root"])?, index, digest(&vector["leafHash"])?, path))
    });
    assert_eq!(ran, (98, 6));
}

#[test]
#[ignore = "needs SEB_SHARED_DIR"]
fn the_rfc_6962_consistency_vectors_pass() {
    // Some vectors give a few words as a root. Their hash stands in, which keeps equal roots equal.
    let root = |text: &Value| digest(text).unwrap_or_else(|| sha256(&[text.to_string().as_bytes()]));
    let ran = run_vectors("consistency", |vector, proof| {
        let [old, size] = ["size1", "size2"].map(|key| vector[key].as_u64().unwrap());
        Some(check_consistency(size, root(&vector["root2"]), old, root(&vector["root1"]), proof))
    });
    assert_eq!(ran, (98, 6));
}
