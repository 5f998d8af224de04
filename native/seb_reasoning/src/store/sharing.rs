//! What a relay and its like need of a store, beyond what any caller does.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

use super::{Ack, Store, proving};
use crate::event::Event;
use crate::index::schema;
use crate::json::Json;
use crate::keys::{PublicKey, Rotation, Signer};
use crate::log::Parts;
use crate::record::{Entry, Record};
use crate::step::TraceLevel;
use crate::{Error, Result};

/// Gives further counters for [`Store::stats`].
pub type Counters = Box<dyn Fn(&Store) -> Json<'static> + Send + Sync>;

impl Store {
    /// This log's keys and the configured ones.
    pub fn trusted_keys(&self) -> Result<Vec<PublicKey>> {
        Ok([self.keys()?, self.shared.config.trusted_keys.clone()].concat())
    }

    /// Shows `counters` in [`stats`](Self::stats) under `name`. They must not hold the store.
    pub fn add_stats(&self, name: &'static str, counters: Counters) {
        self.shared.more_stats.lock().push((name, counters));
    }

    /// Tells retention that the events below `offset` are relayed. See [`Config::is_relayed`](crate::Config).
    pub fn relayed_below(&self, offset: u64) {
        self.shared.relayed.store(offset, SeqCst);
    }

    /// Keeps a reader's place in a small file of the data directory. It is not in the log, where a
    /// relay's place would be one more event to relay.
    pub fn save_bookmark(&self, name: &'static str, place: &impl serde::Serialize) -> Result<()> {
        let saved = serde_json::to_vec(&(self.synced_offset(), place)).map_err(Error::internal)?;
        self.shared.disk.replace(&self.shared.directory.bookmark_path(name), &saved)
    }

    /// None if there is none, or if the log was since restored from an older copy.
    pub fn bookmark<T: serde::de::DeserializeOwned>(&self, name: &'static str) -> Option<T> {
        let saved = std::fs::read(self.shared.directory.bookmark_path(name)).ok()?;
        let (size, place): (u64, T) = serde_json::from_slice(&saved).ok()?;
        (size <= self.synced_offset()).then_some(place)
    }

    /// The first of these synced records, and perhaps more.
    pub(crate) fn records(&self, offsets: Range<u64>) -> Result<Vec<Record>> {
        self.shared.log.read_slice(offsets.start, offsets.end, Parts::All)
    }

    /// A record's event, and the level of its bodies. Quoted text that is damaged is left out.
    pub(crate) fn event_of<'a>(
        &'a self,
        record: &'a Record,
        limit: TraceLevel,
    ) -> Result<(Event<'a>, TraceLevel)> {
        let (level, log) = (Cell::new(record.level()), &self.shared.log);
        let source = |offset| match log.read(offset, Parts::All) {
            Err(Error::Corrupt { .. }) => log.read(offset, Parts::Front),
            outcome => outcome,
        };
        let event = record.event(self.origin(), limit, |offset| {
            source(offset).inspect(|source| level.set(source.level()))
        })?;
        Ok((event, level.get()))
    }

    /// The current key, and the changes of key that lead to it.
    pub(crate) fn credentials(&self) -> Result<(Signer, Vec<Rotation>)> {
        self.call(Ack::Synced, |view| {
            let (signer, _) = proving::signable(view, 0)?;
            let mut rotations = Vec::new();
            for (offset, _) in view.values::<(u64, PublicKey)>(schema::KEYS)? {
                match view.record(offset, Parts::Front)?.entry {
                    Entry::Key(rotation) if rotation.old.public_key != signer.public_key() => {
                        rotations.push(*rotation)
                    }
                    _ => break,
                }
            }
            Ok((signer, rotations))
        })
    }
}
