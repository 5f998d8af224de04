//! Reading a log that another process may be writing, as far as that process has synced it.

use std::path::Path;
use std::sync::Arc;

use super::Log;
use super::recover::{Tail, list_born};
use super::scan::Scan;
use super::segment::{self, Segment, corrupt};
use super::synced::Synced;
use crate::storage::disk::Disk;
use crate::value::Result;

impl Log {
    /// Opens the log without changing or locking it.
    pub fn open_read_only(disk: &Disk, dir: &Path) -> Result<Self> {
        let (bases, last) = find_synced(disk, dir)?;
        Ok(Self::new(disk, dir, bases, last))
    }

    /// How many events the writer has synced, of those that the files hold.
    pub fn synced_by_writer(&self) -> u64 {
        find_synced(&self.disk, &self.dir).map_or(0, |(_, last)| last.next_offset())
    }

    /// Finds what was synced since the last look, and returns where that ends. [`Log::publish`]
    /// then shows it to readers.
    pub fn look_for_more(&self) -> Result<u64> {
        let (synced, active) = (Synced::read(&self.dir).unwrap_or_default(), self.active());
        if synced.base > active.header.base {
            let (bases, last) = find_synced(&self.disk, &self.dir)?;
            let mut segments = self.segments.lock();
            (segments.bases, segments.active) = (bases, Arc::new(last));
        } else if synced.base == active.header.base && synced.next_offset > active.next_offset() {
            let start = active.bounds.read().last().copied().unwrap_or_default();
            let part = active.file.read(
                start.into(),
                (synced.len.min(active.file.len()?)).saturating_sub(start.into()) as usize,
            )?;
            let scan = Scan::of_part(&part, start as usize, active.next_offset(), active.header, usize::MAX);
            if let Some((_, offset, fault)) = scan.stop {
                return Err(corrupt(&active.file, offset, fault));
            }
            active.extend(scan.bounds);
        }
        Ok(self.active().next_offset())
    }
}

fn find_synced(disk: &Disk, dir: &Path) -> Result<(Vec<u64>, Segment)> {
    // Read first, so that the segments hold at least what it claims.
    let synced = Synced::read(dir).unwrap_or_default();
    let bases = list_born(disk, dir)?;
    let base = bases.last().copied().unwrap_or_default();
    let file = disk.open(&segment::path_of(dir, base), false)?;
    let Tail { header, mut bytes, scan, synced_len, mending } = Tail::read(dir, &file, base, synced)?;
    let scan =
        if scan.end() > synced_len { Scan::of(&bytes[..synced_len], header, synced_len) } else { scan };
    bytes.truncate(scan.end());
    let mut segment = Segment::new(header, file, scan.bounds);
    segment.mended = (mending.changed > 0).then_some(bytes);
    Ok((bases, segment))
}
