//! The log: segment files of records, read by offset. It is the only truth; all else is derived.

mod append;
mod audit;
mod block;
mod draft;
mod follow;
mod frame;
mod hidden;
mod journal;
mod mend;
mod recover;
mod rewrite;
mod scan;
mod segment;
mod spool;
mod synced;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use lru::LruCache;
use parking_lot::Mutex;

pub(crate) use append::Appender;
pub(crate) use audit::{Finding, audit};
pub(crate) use draft::Strip;
pub use frame::FORMAT_VERSION;
pub(crate) use frame::Parts;
use segment::Segment;
pub(crate) use spool::Spool;

use super::disk::Disk;
use super::record::Record;
use crate::value::{Error, Result};

/// How many full segments are kept open.
const OPEN_SEGMENTS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(7);

/// How much a cursor reads at once.
const SLICE_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(crate) struct Log {
    disk: Disk,
    dir: PathBuf,
    segments: Mutex<Segments>,
    durable: AtomicU64,
    pub hidden: hidden::Hidden,
}

#[derive(Debug)]
struct Segments {
    /// The first offset of each, the active one last.
    bases: Vec<u64>,
    active: Arc<Segment>,
    open: LruCache<u64, Arc<Segment>>,
}

impl Log {
    fn new(disk: &Disk, dir: &Path, bases: Vec<u64>, active: Segment) -> Self {
        let durable = AtomicU64::new(active.next_offset());
        let segments = Segments { bases, active: Arc::new(active), open: LruCache::new(OPEN_SEGMENTS) };
        Self {
            disk: disk.clone(),
            dir: dir.to_owned(),
            segments: Mutex::new(segments),
            durable,
            hidden: Default::default(),
        }
    }

    /// The offset below which every record is synced and can be read.
    pub fn durable(&self) -> u64 {
        self.durable.load(Ordering::SeqCst)
    }

    /// Shows readers all that was appended.
    pub fn publish(&self) {
        self.durable.store(self.active().next_offset(), Ordering::SeqCst);
    }

    /// How many segments begin at `offset` or later.
    pub fn segments_from(&self, offset: u64) -> usize {
        let bases = &self.segments.lock().bases;
        bases.len() - bases.partition_point(|&base| base < offset)
    }

    pub fn read(&self, offset: u64, parts: Parts) -> Result<Record> {
        self.read_slice(offset, offset + 1, parts)?.pop().ok_or_else(|| Error::internal("an empty read"))
    }

    /// The next records from `from`, short of `to`: at least one, and about a megabyte at most.
    pub fn read_slice(&self, from: u64, to: u64, parts: Parts) -> Result<Vec<Record>> {
        let read = |(segment, end): &(Arc<Segment>, u64)| {
            segment.read(from, (to.min(*end) - from) as usize, SLICE_BYTES, parts)
        };
        let (hide, found) = (self.hidden.among(from..to), self.segment(from, true)?);
        // A table may be what is damaged, and the records can be found without it.
        let mut records = read(&found)
            .or_else(|error| if found.0.is_lazy() { read(&self.segment_of(from)?) } else { Err(error) })?;
        records.iter_mut().for_each(hide);
        Ok(records)
    }

    /// Visits the records from `from` up to `to`, in bounded memory.
    pub fn for_each(
        &self,
        mut from: u64,
        to: u64,
        parts: Parts,
        mut visit: impl FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        while from < to {
            let records = self.read_slice(from, to, parts)?;
            from += records.len() as u64;
            records.into_iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }

    /// An error about a record that reads well but makes no sense.
    pub fn damage(&self, offset: u64, problem: impl Into<String>) -> Error {
        let (base, _) = self.segments.lock().span_of(offset);
        Error::Corrupt { file: segment::path_of(&self.dir, base), offset, problem: problem.into() }
    }

    fn active(&self) -> Arc<Segment> {
        Arc::clone(&self.segments.lock().active)
    }

    fn activate(&self, segment: Arc<Segment>) {
        let mut segments = self.segments.lock();
        segments.bases.push(segment.header.base);
        let full = std::mem::replace(&mut segments.active, segment);
        segments.open.put(full.header.base, full);
    }

    /// The segment that holds `offset`, with all its bounds, and where the next begins.
    fn segment_of(&self, offset: u64) -> Result<(Arc<Segment>, u64)> {
        self.segment(offset, false)
    }

    fn segment(&self, offset: u64, may_be_lazy: bool) -> Result<(Arc<Segment>, u64)> {
        let mut segments = self.segments.lock();
        let (base, Some(end)) = segments.span_of(offset) else {
            return Ok((Arc::clone(&segments.active), u64::MAX));
        };
        let cached = segments.open.get(&base).cloned();
        drop(segments);
        // A file that was replaced may hold bodies that are erased.
        if let Some(segment) =
            cached.filter(|segment| (may_be_lazy || !segment.is_lazy()) && !segment.file.is_unlinked())
        {
            return Ok((segment, end));
        }
        let open = if may_be_lazy { Segment::open_lazily } else { Segment::open_full };
        let segment = open(self.disk.open(&segment::path_of(&self.dir, base), false)?, base, end - base)?;
        let segment = Arc::new(segment);
        self.segments.lock().open.put(base, Arc::clone(&segment));
        Ok((segment, end))
    }
}

impl Segments {
    fn span_of(&self, offset: u64) -> (u64, Option<u64>) {
        let (before, after) = self.bases.split_at(self.bases.partition_point(|&base| base <= offset));
        (before.last().copied().unwrap_or_default(), after.first().copied())
    }
}
