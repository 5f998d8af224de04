//! The index: an ordered map derived from the log, and so disposable.
//!
//! New entries go into an overlay in memory, which is frozen and then written to redb in one
//! transaction. A lookup tries the live overlay, the frozen one, then the file.

mod backend;
mod file;
pub mod schema;
mod sums;

use std::collections::BTreeMap;
use std::ops::Bound;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use file::{Head, Snapshot};

use crate::{Error, Result};

pub type Key = Vec<u8>;

/// A value that may not be durable yet.
#[derive(Debug, Clone, Default)]
pub struct Fresh {
    pub bytes: Vec<u8>,
    /// It can be shown once the log is synced this far.
    pub needs: u64,
}

/// The entries for the events from `base` on.
#[derive(Debug, Default)]
pub struct Overlay {
    pub base: u64,
    entries: BTreeMap<Key, Fresh>,
    /// Keys to take out of the file. Lookups do not see this, so it suits only keys read at the start.
    removed: Vec<Key>,
    bytes: usize,
}

impl Overlay {
    pub fn starting_at(base: u64) -> Self {
        Self { base, ..Self::default() }
    }

    /// Roughly the memory it takes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Sets a value that follows from the event at `offset`.
    pub fn put(&mut self, key: Key, value: &impl Serialize, offset: u64) -> Result<()> {
        self.write(key, value, offset, Vec::clear)
    }

    /// Adds to the end of a value.
    pub fn append(&mut self, key: Key, value: &impl Serialize, offset: u64) -> Result<()> {
        self.write(key, value, offset, |_| {})
    }

    pub fn remove(&mut self, key: Key) {
        self.removed.push(key);
    }

    pub fn get(&self, key: &[u8]) -> Option<&Fresh> {
        self.entries.get(key)
    }

    /// The entries from `from` on whose keys begin with `prefix`.
    pub fn scan<'a>(&'a self, prefix: &'a [u8], from: &[u8]) -> impl Iterator<Item = (&'a Key, &'a Fresh)> {
        let range = self.entries.range::<[u8], _>((Bound::Included(from), Bound::Unbounded));
        range.take_while(move |(key, _)| key.starts_with(prefix))
    }

    fn write(
        &mut self,
        key: Key,
        value: &impl Serialize,
        offset: u64,
        prepare: fn(&mut Vec<u8>),
    ) -> Result<()> {
        const ENTRY_OVERHEAD: usize = 96;
        let key_len = key.len();
        let fresh = self.entries.entry(key).or_insert_with(|| {
            self.bytes += ENTRY_OVERHEAD + key_len;
            Fresh::default()
        });
        prepare(&mut fresh.bytes);
        let before = fresh.bytes.len();
        postcard::to_io(value, &mut fresh.bytes).map_err(Error::internal)?;
        fresh.needs = offset + 1;
        self.bytes += fresh.bytes.len() - before;
        Ok(())
    }
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(Error::internal)
}

/// Reads a value that was made with [`Overlay::append`].
pub fn decode_all<T: DeserializeOwned>(mut bytes: &[u8]) -> Result<Vec<T>> {
    let mut items = Vec::new();
    while !bytes.is_empty() {
        let (item, rest) = postcard::take_from_bytes(bytes).map_err(Error::internal)?;
        items.push(item);
        bytes = rest;
    }
    Ok(items)
}

/// Undoes [`decode_all`].
pub fn encode_all(items: &[impl Serialize]) -> Result<Vec<u8>> {
    items.iter().try_fold(Vec::new(), |bytes, item| postcard::to_extend(item, bytes)).map_err(Error::internal)
}
