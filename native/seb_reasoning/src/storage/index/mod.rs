//! The index: an ordered map derived from the log, and so disposable.
//!
//! New entries go into an overlay in memory, which is frozen and then written to redb in one
//! transaction. A lookup tries the live overlay, the frozen one, then the file.

mod backend;
mod file;
mod keyring;
pub mod schema;
mod sums;
mod symbol_runs;
mod symbol_set;

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::ops::{Bound, Range};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use file::{Head, Snapshot};
pub use symbol_set::{SealedSymbols, SymbolHash, SymbolSet, symbol_hash};

use crate::value::{Error, Result};

pub type Key = Vec<u8>;

/// A key whose first bytes are at hand, so that placing it reads few other keys. It sorts as its bytes do.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct OverlayKey {
    start: u128,
    bytes: Key,
}

impl OverlayKey {
    fn new(bytes: Key) -> Self {
        let mut start = [0; 16];
        start.iter_mut().zip(&bytes).for_each(|(slot, byte)| *slot = *byte);
        Self { start: u128::from_be_bytes(start), bytes }
    }
}

impl Borrow<[u8]> for OverlayKey {
    fn borrow(&self) -> &[u8] {
        &self.bytes
    }
}

/// A value that may not be durable yet.
#[derive(Debug, Clone, Default)]
pub struct OverlayValue {
    pub bytes: Vec<u8>,
    /// It can be shown once the log is synced this far.
    pub needs: u64,
}

/// The entries for the events from `base` on.
#[derive(Debug, Default)]
pub struct Overlay {
    pub base: u64,
    entries: BTreeMap<OverlayKey, OverlayValue>,
    /// Keys to take out of the file. Lookups do not see this, so it suits only keys read at the start.
    removed: Vec<Key>,
    /// In the order of sealing.
    pub symbols: Vec<Arc<SealedSymbols>>,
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

    pub fn add_symbols(&mut self, symbols: SealedSymbols) {
        // A large set was in memory before it came here, and must not make the other writers wait.
        const MOST_COUNTED: usize = 2 << 20;
        if let count @ 1.. = symbols.set.len() {
            self.bytes += (256 + 32 * count).min(MOST_COUNTED);
            self.symbols.push(Arc::new(symbols));
        }
    }

    pub fn remove(&mut self, key: Key) {
        self.removed.push(key);
    }

    pub fn get(&self, key: &[u8]) -> Option<&OverlayValue> {
        self.entries.get(key)
    }

    /// The entries from `from` on whose keys begin with `prefix`.
    pub fn scan<'a>(
        &'a self,
        prefix: &'a [u8],
        from: &[u8],
    ) -> impl Iterator<Item = (&'a Key, &'a OverlayValue)> {
        let range = self.entries.range::<[u8], _>((Bound::Included(from), Bound::Unbounded));
        range.map(|(key, value)| (&key.bytes, value)).take_while(move |(key, _)| key.starts_with(prefix))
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
        let fresh = self.entries.entry(OverlayKey::new(key)).or_insert_with(|| {
            self.bytes += ENTRY_OVERHEAD + key_len;
            OverlayValue::default()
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

/// The first number at which `holds` no longer does, or the end. It must hold up to there, and not after.
pub fn partition_point<E>(
    Range { mut start, mut end }: Range<u64>,
    holds: impl Fn(u64) -> Result<bool, E>,
) -> Result<u64, E> {
    while start < end {
        let middle = start.midpoint(end);
        if holds(middle)? { start = middle + 1 } else { end = middle }
    }
    Ok(start)
}
