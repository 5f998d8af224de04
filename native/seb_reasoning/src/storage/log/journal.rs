//! The journal: a second copy of the last segment's latest small batches, which is synced in the segment's place.
//!
//! Syncing a file that has grown also writes its new size and blocks. The journal is filled with zeros
//! once and then written over, so syncing it writes the data alone. The segment itself cannot be filled
//! so: a copy that is made while it is written would have a gap in its middle.
//!
//! ```text
//! journal  entry* anything
//! entry    nonce:8 position:4 len:4 bytes crc:4      the segment's nonce, and its bytes at that position
//! ```
//!
//! Once the segment is synced, the next entry goes first again. The older ones that then follow it have
//! earlier positions. Like a mark, an entry says that all before its position was synced.

use std::path::{Path, PathBuf};

use super::frame::{Header, checksummed};
use crate::storage::disk::{Disk, DiskFile};
use crate::value::Result;

pub const HEAD_LEN: usize = 16;
pub const CRC_LEN: usize = 4;
pub const MOST_BYTES: usize = 512 << 10;

/// Making a journal takes about as long as it saves on so many syncs.
const WORTH_MAKING: usize = 32;
/// The kernel caches a large write as one unit, which then makes each small write into it slow.
const ZEROS: [u8; 16 << 10] = [0; _];

pub fn path_in(dir: &Path) -> PathBuf {
    dir.join("journal")
}

/// The journal of one segment. It has a file only once that is worth it.
#[derive(Debug)]
pub struct Journal {
    disk: Disk,
    path: PathBuf,
    file: Option<DiskFile>,
    capacity: usize,
    used: usize,
    small_batches: usize,
}

impl Journal {
    pub fn new(disk: &Disk, dir: &Path, full_segment: u64) -> Self {
        let capacity = MOST_BYTES.min(full_segment as usize / 8);
        Self { disk: disk.clone(), path: path_in(dir), file: None, capacity, used: 0, small_batches: 0 }
    }

    /// Makes a batch durable that was just written at `position` of the segment. If it does not, the segment must be synced.
    pub fn keep(&mut self, segment: Header, position: u32, batch: &[u8]) -> Result<bool> {
        // Writing a larger batch twice costs more than it saves.
        let is_small = batch.len() <= self.capacity / 4;
        let end = self.used + HEAD_LEN + batch.len() + CRC_LEN;
        let Some(file) = self.file.as_ref().filter(|_| is_small && end <= self.capacity) else {
            self.small_batches += usize::from(is_small);
            return Ok(false);
        };
        let numbers = [position, batch.len() as u32].map(u32::to_le_bytes);
        let mut entry = Vec::with_capacity(end - self.used);
        [&segment.nonce, numbers.as_flattened(), batch].iter().for_each(|part| entry.extend_from_slice(part));
        file.write(self.used as u64, &checksummed(entry))?;
        file.sync()?;
        self.used = end;
        Ok(true)
    }

    /// Says that the segment was synced, so that no entry is needed any more.
    pub fn start_over(&mut self) {
        self.used = 0;
        if self.file.is_none() && self.small_batches >= WORTH_MAKING {
            self.small_batches = 0;
            // It is only for speed, so a lack of room or of descriptors must refuse no write.
            self.file = self.make().inspect_err(|_| drop(self.disk.remove(&self.path))).ok();
        }
    }

    /// For a segment that is synced and ends. The file goes, since it holds bodies that may be erased.
    pub fn end(&mut self) -> Result<()> {
        (self.file, self.used, self.small_batches) = (None, 0, 0);
        self.disk.remove(&self.path)
    }

    fn make(&self) -> Result<DiskFile> {
        let file = self.disk.create(&self.path)?;
        for start in (0..self.capacity).step_by(ZEROS.len()) {
            file.write(start as u64, &ZEROS[..ZEROS.len().min(self.capacity - start)])?;
        }
        file.sync()?;
        self.disk.sync_parent(&self.path)?;
        Ok(file)
    }
}
