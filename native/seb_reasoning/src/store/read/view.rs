//! Lookups across memory and disk.
//!
//! A view sees what is queued as well as what is synced. It notes how far the log must be synced
//! before its findings may be shown, so that nobody sees what a crash could take back.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::storage::index::schema::{self, Node, Posting, Row, STEPS_PER_CHUNK};
use crate::storage::index::{self, Key, Overlay, OverlayValue, Snapshot, SymbolHash};
use crate::storage::log::Parts;
use crate::storage::record::Record;
use crate::store::call::{CallState, Effort};
use crate::store::ledger::Ledger;
use crate::store::shared::Shared;
use crate::value::{Digest, Error, Result, Retry};

/// How many entries a scan copies at once, at the most. Many end at their first, so it begins with two.
const SCAN_ENTRIES: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub shared: &'a Shared,
    /// The ledger, if the caller holds its lock. Otherwise each lookup takes the lock briefly.
    pub held: Option<&'a Ledger>,
    pub effort: Effort,
    pub call: &'a CallState,
}

impl View<'_> {
    pub fn ledger<T>(&self, look: impl FnOnce(&Ledger) -> T) -> Result<T> {
        match self.held {
            Some(ledger) => Ok(look(ledger)),
            None => Ok(look(&*self.shared.lock_ledger(self.effort)?)),
        }
    }

    /// Says that the result rests on the event at `offset`.
    pub fn rely_on(&self, offset: u64) {
        self.rely_on_first(offset + 1);
    }

    pub fn rely_on_first(&self, events: u64) {
        self.call.needs.set(self.call.needs.get().max(events));
    }

    /// Says that the result rests on all that is queued. It fails if that will never be synced.
    pub fn rely_on_all(&self) -> Result<()> {
        self.ledger(|ledger| ledger.refusal.clone().map_or(Ok(ledger.next_offset), Err))?
            .map(|events| self.rely_on_first(events))
    }

    /// Every long read passes here again and again, so this is also where one is cut short.
    pub fn allow_disk(&self) -> Result<()> {
        match self.effort {
            Effort::Quick => Err(Error::Retry(Retry::OnDisk)),
            Effort::Full => self.call.may_go_on(self.shared),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>> {
        let (fresh, stored) = self.ledger(|ledger| {
            (overlays(ledger).find_map(|overlay| overlay.get(key)).cloned(), ledger.stored.clone())
        })?;
        let bytes = match fresh {
            Some(fresh) => Some(self.accept(fresh)),
            None if stored.as_ref().is_some_and(|stored| stored.head.next_offset == 0) => None,
            None => self.file(stored)?.get(key)?,
        };
        bytes.as_deref().map(index::decode).transpose()
    }

    /// Visits in order the entries from `from` on that begin with `prefix`, while `visit` says so.
    pub fn scan(
        &self,
        prefix: &[u8],
        from: &[u8],
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<bool>,
    ) -> Result<()> {
        let (mut from, mut most) = (from.to_vec(), 2);
        loop {
            let mut entries: BTreeMap<Key, OverlayValue> = BTreeMap::new();
            let stored = self.ledger(|ledger| {
                for (key, fresh) in overlays(ledger).flat_map(|layer| layer.scan(prefix, &from).take(most)) {
                    entries.entry(key.clone()).or_insert_with(|| fresh.clone());
                }
                ledger.stored.clone()
            })?;
            for (key, bytes) in self.file(stored)?.scan(prefix, &from, most)? {
                entries.entry(key).or_insert(OverlayValue { bytes, needs: 0 });
            }
            let is_last = entries.len() < most;
            for (key, fresh) in entries.into_iter().take(most) {
                if !visit(&key, &self.accept(fresh))? {
                    return Ok(());
                }
                from = key;
            }
            if is_last {
                return Ok(());
            }
            from.push(0);
            most = SCAN_ENTRIES.min(4 * most);
        }
    }

    /// Whether any key begins with `prefix`.
    pub fn has_any(&self, prefix: &[u8]) -> Result<bool> {
        let mut any = false;
        self.scan(prefix, prefix, |_, _| {
            any = true;
            Ok(false)
        })?;
        Ok(any)
    }

    /// The first few postings of a symbol among `seals`, from either end. None means that there are none.
    pub fn symbol_postings(
        &self,
        hash: SymbolHash,
        seals: &Range<u64>,
        newest_first: bool,
    ) -> Result<Vec<Posting>> {
        let (recent, stored) = self.ledger(|ledger| {
            let recent = overlays(ledger).flat_map(|overlay| &overlay.symbols);
            (
                Vec::from_iter(recent.filter(|trace| seals.contains(&trace.seal_offset)).cloned()),
                ledger.stored.clone(),
            )
        })?;
        let in_memory = || Vec::from_iter(recent.iter().filter_map(|trace| trace.posting(hash)));
        let (stored, newest) = (self.file(stored)?, if newest_first { in_memory() } else { Vec::new() });
        let found =
            if newest.is_empty() { stored.symbol_postings(hash, seals, newest_first)? } else { newest };
        Ok(if found.is_empty() && !newest_first { in_memory() } else { found })
    }

    /// The values of all keys that begin with `prefix`.
    pub fn values<T: DeserializeOwned>(&self, prefix: &[u8]) -> Result<Vec<T>> {
        let mut values = Vec::new();
        self.scan(prefix, prefix, |_, bytes| {
            values.push(index::decode(bytes)?);
            Ok(true)
        })?;
        Ok(values)
    }

    pub fn record(&self, offset: u64, parts: Parts) -> Result<Record> {
        self.rely_on(offset);
        if offset >= self.shared.log.durable() {
            match self.ledger(|ledger| ledger.unwritten(offset).cloned())? {
                Some(record) => return Ok(record),
                None if offset >= self.shared.log.durable() => {
                    return Err(Error::Retry(Retry::WhenSynced(offset + 1)));
                }
                None => {}
            }
        }
        self.allow_disk()?;
        self.shared.log.read(offset, parts)
    }

    /// Visits the records at rising offsets, reading those that lie together at once.
    pub fn each_record(
        &self,
        offsets: &[u64],
        parts: Parts,
        mut visit: impl FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        self.allow_disk()?;
        for run in offsets.chunk_by(|offset, next| offset + 1 == *next) {
            let (first, end) = (run[0], run[0] + run.len() as u64);
            let synced = self.shared.log.durable().clamp(first, end);
            self.shared.log.for_each(first, synced, parts, |record| {
                self.allow_disk()?;
                visit(record)
            })?;
            (synced..end).try_for_each(|offset| visit(self.record(offset, parts)?))?;
        }
        Ok(())
    }

    pub fn row(&self, node: Node) -> Result<Row> {
        match self.ledger(|ledger| ledger.open.get(node).map(|trace| (trace.row(), trace.last_offset)))? {
            Some((row, last_offset)) => {
                self.rely_on(last_offset);
                Ok(row)
            }
            None => {
                self.get(&schema::row(node))?.ok_or_else(|| Error::internal("the index lacks a trace's row"))
            }
        }
    }

    /// The trace with this trace id, or with this run id in this log.
    pub fn find_own(&self, id: &str) -> Result<Option<Node>> {
        if let Some(node) = self.ledger(|ledger| ledger.open.find(id))? {
            return Ok(Some(node));
        }
        if let Some(trace_id) = Digest::parse(id)
            && let Some(node) = self.get(&schema::trace_id(&trace_id.0))?
        {
            return Ok(Some(node));
        }
        self.get(&schema::run(id, None))
    }

    /// The trace with this trace id or run id. This log's run ids come before other logs'.
    pub fn resolve(&self, id: &str) -> Result<Node> {
        if let Some(node) = self.find_own(id)? {
            return Ok(node);
        }
        match self.values(&schema::run(id, None))?[..] {
            [] => Err(Error::NotFound { id: id.to_owned() }),
            [node] => Ok(node),
            ref nodes => Err(Error::Ambiguous { id: id.to_owned(), candidates: self.ids(nodes)? }),
        }
    }

    /// Whether the trace or query that begins at `first_offset` is erased, or being erased.
    pub fn is_erased(&self, first_offset: u64) -> Result<bool> {
        Ok(self.get::<()>(&schema::erased(first_offset))?.is_some())
    }

    pub fn ids(&self, nodes: &[Node]) -> Result<Vec<String>> {
        nodes.iter().map(|&node| Ok(self.row(node)?.id())).collect()
    }

    /// The offsets of the steps from `first` on, to the end of that step's chunk.
    pub fn step_offsets_from(&self, node: Node, row: &Row, first: u32) -> Result<Vec<u64>> {
        let (chunk, within) = (first as usize / STEPS_PER_CHUNK, first as usize % STEPS_PER_CHUNK);
        let distances = if chunk == row.step_count as usize / STEPS_PER_CHUNK {
            row.last_steps.clone()
        } else {
            self.get(&schema::step_chunk(node, chunk))?.unwrap_or_default()
        };
        let offsets: Vec<_> = distances.into_iter().skip(within).map(|distance| node + distance).collect();
        match row.sealed {
            _ if !offsets.is_empty() => Ok(offsets),
            Some(seal) => Err(self.shared.log.damage(seal.offset, "it counts more steps than its trace has")),
            None => Err(Error::internal("the index lacks a trace's steps")),
        }
    }

    pub fn step_offsets(&self, node: Node, row: &Row) -> Result<Vec<u64>> {
        self.step_offsets_in(node, row, 0..row.step_count)
    }

    /// The offsets of those of these steps that the trace has.
    pub fn step_offsets_in(&self, node: Node, row: &Row, steps: Range<u32>) -> Result<Vec<u64>> {
        let (mut offsets, count) =
            (Vec::new(), steps.end.min(row.step_count).saturating_sub(steps.start) as usize);
        while offsets.len() < count {
            offsets.extend(self.step_offsets_from(node, row, steps.start + offsets.len() as u32)?);
        }
        offsets.truncate(count);
        Ok(offsets)
    }

    pub fn step(&self, node: Node, row: &Row, index: u32, parts: Parts) -> Result<Record> {
        self.record(self.step_offsets_from(node, row, index)?[0], parts)
    }

    pub fn misplaced(&self, offset: u64) -> Error {
        self.shared.log.damage(offset, "it is not the record that the index expects")
    }

    fn accept(&self, fresh: OverlayValue) -> Vec<u8> {
        self.rely_on_first(fresh.needs);
        fresh.bytes
    }

    fn file(&self, stored: Option<Arc<Snapshot>>) -> Result<Arc<Snapshot>> {
        self.allow_disk()?;
        stored.ok_or(Error::NotStarted)
    }
}

/// Newest first.
fn overlays(ledger: &Ledger) -> impl Iterator<Item = &Overlay> {
    std::iter::once(&ledger.overlay).chain(ledger.frozen.as_deref())
}
