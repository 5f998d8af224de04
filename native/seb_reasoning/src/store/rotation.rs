//! Changing the log's key.
//!
//! The new key is on disk before the record that names it, and replaces the old one only after.
//! So whichever key the log ends with after a crash is there.

use super::keeper::Job;
use super::waiters::{Wake, block_on};
use super::{Ack, Shared, Store};
use crate::keys::{PublicKey, Rotation, Signer};
use crate::record::Entry;
use crate::{Error, Result};

impl Store {
    /// Signs with a new key from now on, and returns its public half. The change is recorded,
    /// signed by both keys, and the old private key is gone.
    pub fn rotate_key(&self) -> Result<PublicKey> {
        let new = Signer::generate();
        block_on(|wake| self.begin_rotation(new.clone(), wake).err().map(Err)).map(|()| new.public_key())
    }

    /// Like [`rotate_key`](Self::rotate_key), but returns at once. Unless it fails, `wake` gets the outcome.
    pub fn begin_rotation(&self, new: Signer, wake: Wake) -> Result<()> {
        self.threads.keeper.send(Job::new(wake, move |shared| rotate(shared, &new)))
    }

    /// The keys that the log has had, oldest first.
    pub fn keys(&self) -> Result<Vec<PublicKey>> {
        self.call(Ack::Synced, |view| {
            let (keys, since) = view.ledger(|ledger| (ledger.keys.clone(), ledger.key_since))?;
            view.rely_on_first(since);
            Ok(keys)
        })
    }

    /// The key that signs traces and checkpoints.
    pub fn public_key(&self) -> Result<PublicKey> {
        self.keys()?.pop().ok_or(Error::NotStarted)
    }
}

fn rotate(shared: &Shared, new: &Signer) -> Result<()> {
    shared.directory.propose_key(&shared.disk, new)?;
    shared.call(Ack::Synced, |view| {
        view.transact(|txn| {
            let old = txn.ledger.signer.as_ref().ok_or(Error::NotStarted)?;
            let rotation = Rotation::sign(shared.origin(), old, new);
            txn.append(Entry::Key(Box::new(rotation)), Vec::new(), None)?;
            txn.ledger.signer = Some(new.clone());
            Ok(())
        })
    })?;
    shared.directory.settle_key(&shared.disk, new.public_key()).map(drop)
}
