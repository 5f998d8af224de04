//! Checkpoints and proofs.

use super::view::View;
use crate::evidence::merkle::{self, Frontier};
use crate::evidence::{Checkpoint, Consistency, Note, Proof, Signer};
use crate::storage::log::Parts;
use crate::store::Store;
use crate::store::call::Ack;
use crate::store::maintain::saved_checkpoint;
use crate::value::{Digest, Error, PublicKey, Result, Retry};

/// A checkpoint that is known to be this log's, which proofs can lead to.
#[derive(Debug, Clone)]
pub(crate) struct OwnNote {
    pub text: String,
    pub size: u64,
    root: Digest,
    key: PublicKey,
}

impl Store {
    /// The signed note of the log's size and root. It covers what is synced, and nothing else.
    pub fn checkpoint(&self) -> Result<String> {
        self.call(Ack::Synced, |view| Ok(sign_latest(view, view.shared.log.durable())?.text))
    }

    /// Likewise, but a reader with no private key gets the one that the writer saved, or that it was configured with.
    pub(crate) fn newest_note(&self) -> Result<OwnNote> {
        self.call(Ack::Synced, |view| note_for(view, view.shared.log.durable()))
    }

    /// Whether it was [configured](crate::Config::checkpoint) with one.
    pub(crate) fn has_given_checkpoint(&self) -> bool {
        self.shared.config.checkpoint.is_some()
    }

    /// Fails unless `note` is a checkpoint of this log.
    pub(crate) fn own_note(&self, note: &Note) -> Result<OwnNote> {
        self.call(Ack::Synced, |view| check_own(view, note))
    }

    /// The RFC 6962 proof that the log at `old` is a prefix of the log at `new`. Both must be
    /// checkpoints of this log.
    pub fn consistency(&self, old: &Note, new: &Note) -> Result<Vec<Digest>> {
        Ok(self.consistency_of(old, new)?.proof)
    }

    /// Likewise, with the two states that the proof joins.
    pub fn consistency_of(&self, old: &Note, new: &Note) -> Result<Consistency> {
        self.consistency_between(self.own_note(old)?.size, Some(self.own_note(new)?.size))
    }

    /// Likewise between two sizes of the log. With no `new`, that is all that is synced.
    pub fn consistency_between(&self, old: u64, new: Option<u64>) -> Result<Consistency> {
        self.call(Ack::Synced, |view| {
            let new = new.unwrap_or(view.shared.log.durable());
            let frontier = view.frontier(old.max(new))?;
            if frontier.size() < old.max(new) {
                return Err(Error::Truncated { size: old.max(new), found: frontier.size() });
            }
            let proof = match old {
                _ if old > new => {
                    return Err(Error::argument(
                        "the old checkpoint",
                        format!("covers {old} events, more than the new one's {new}"),
                    ));
                }
                0 => Vec::new(),
                _ => merkle::prove_consistency(new, old, view.nodes(&frontier))?,
            };
            let state = |size| {
                Ok::<_, Error>(Checkpoint {
                    origin: self.origin().to_owned(),
                    size,
                    root: Frontier::load(size, view.nodes(&frontier))?.root(),
                })
            };
            Ok(Consistency { old: state(old)?, new: state(new)?, proof })
        })
    }

    /// Gives `visit` the first `size` leaves.
    pub(crate) fn each_leaf(&self, size: u64, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.shared.log.for_each(0, size, Parts::Front, |record| visit(&record.leaf(self.origin())))
    }
}

/// The current key, and a tree of at least `size` leaves that covers the taking of that key.
pub(crate) fn signer_and_tree(view: View, size: u64) -> Result<(Signer, Frontier)> {
    let (signer, key, since, seen) =
        view.ledger(|ledger| (ledger.signer.clone(), ledger.key(), ledger.key_since, ledger.next_offset))?;
    let frontier = view.frontier(size.max(since))?;
    if frontier.size() < size.max(since) {
        return Err(Error::Retry(Retry::WhenSynced(size.max(since))));
    }
    let signer = signer.map_or_else(|| view.shared.directory.signer(key), Ok).map_err(|error| {
        // The writer may have changed the key in events that this reader had yet to see when it took `key`.
        let written = view.shared.log.synced_by_writer();
        if written > seen { Error::Retry(Retry::WhenSynced(written)) } else { error }
    })?;
    Ok((signer, frontier))
}

/// A new checkpoint of at least `size` events.
pub(crate) fn sign_latest(view: View, size: u64) -> Result<OwnNote> {
    let (signer, frontier) = signer_and_tree(view, size)?;
    let claim =
        Checkpoint { origin: view.shared.origin().to_owned(), size: frontier.size(), root: frontier.root() };
    Ok(OwnNote { text: claim.sign(&signer), size: claim.size, root: claim.root, key: signer.public_key() })
}

/// One of at least `size` events if it can be had, and else an older one.
fn note_for(view: View, size: u64) -> Result<OwnNote> {
    if let Some(given) = &view.shared.config.checkpoint {
        return check_own(view, given);
    }
    match sign_latest(view, size) {
        Err(keyless @ Error::InvalidKey { .. }) if view.shared.read_only => {
            check_own(view, &saved_checkpoint::read(view.shared, size).ok_or(keyless)??)
        }
        signed => signed,
    }
}

fn check_own(view: View, note: &Note) -> Result<OwnNote> {
    let (frontier, keys) = (view.frontier(note.claim.size)?, view.ledger(|ledger| ledger.keys.clone())?);
    note.check_against(view.shared.origin(), &keys, frontier.size(), |size| {
        Ok(Frontier::load(size, view.nodes(&frontier))?.root())
    })?;
    let key = keys
        .into_iter()
        .rfind(|key| note.is_signed_by(*key))
        .ok_or_else(|| Error::internal("a checked note has no signer"))?;
    Ok(OwnNote { text: note.to_string(), size: note.claim.size, root: note.claim.root, key })
}

/// The proof that leads to `note`, or with none to the newest checkpoint.
pub(crate) fn prove(view: View, index: u64, note: Option<&OwnNote>) -> Result<Proof> {
    let OwnNote { text, size, root, key } = note.cloned().map_or_else(|| note_for(view, index + 1), Ok)?;
    if size <= index {
        let problem = format!(
            "it covers {size} events, and the trace was sealed after those; use a later one, or the signing key"
        );
        return Err(Error::InvalidCheckpoint { problem });
    }
    let path = merkle::prove_inclusion(size, index, view.nodes(&view.frontier(size)?))?;
    let leaf = view.record(index, Parts::Front)?.leaf(view.shared.origin());
    if !merkle::check_inclusion(size, root, index, merkle::leaf_hash(&leaf), &path) {
        return Err(view
            .shared
            .log
            .damage(index, "it, or a record near it, is not what the Merkle tree holds"));
    }
    Ok(Proof {
        leaf: String::from_utf8(leaf).map_err(Error::internal)?,
        index,
        path,
        checkpoint: text,
        public_key: key,
    })
}
