//! Finding where the log ends after any kind of stop.
//!
//! Only what cannot have been acknowledged is cut. Bytes were synced if a mark follows them or the
//! `synced` file covers them, and a fault there is reported and left as it is.

use std::path::Path;

use super::Log;
use super::append::{Appender, create_segment};
use super::frame::{HEADER_LEN, Header};
use super::mend::{self, Mending};
use super::scan::Scan;
use super::segment::{self, Segment, corrupt};
use super::synced::Synced;
use crate::storage::disk::{Disk, DiskFile};
use crate::storage::notice::Notice;
use crate::value::{Error, Result};

/// The last segment as it was found.
pub(super) struct Tail {
    pub header: Header,
    pub bytes: Vec<u8>,
    pub scan: Scan,
    /// The bytes known to be synced.
    pub synced_len: usize,
    pub mending: Mending,
}

impl Tail {
    pub fn read(dir: &Path, file: &DiskFile, base: u64, synced: Synced) -> Result<Self> {
        // Read first: a writer that is running puts each batch in the segment before the journal.
        let journal = mend::Found::read(dir)?;
        let mut bytes = file.read_all()?;
        let header = Header::decode(&bytes, base).map_err(|fault| corrupt(file, base, fault))?;
        let mending = journal.mend(header, &mut bytes);
        // A file shorter than the writer left it was cut, and the claim says nothing of what remains.
        let published =
            if synced.base == base && synced.len <= bytes.len() as u64 { synced.len as usize } else { 0 };
        let synced_len =
            header.last_mark(&bytes).unwrap_or(HEADER_LEN).max(published).max(mending.synced_len);
        let scan = Scan::of(&bytes, header, synced_len);
        match scan.stop {
            _ if mending.replaced_a_record => {
                Err(journal.fault(base, "it is from before the last segment was written on; remove it"))
            }
            Some((at, offset, fault)) if at < synced_len => Err(corrupt(file, offset, fault)),
            _ if scan.end() < mending.synced_len => Err(journal.fault(
                base + scan.bounds.len() as u64 - 1,
                "its entry is damaged, and the last segment lacks it too",
            )),
            _ => Ok(Self { header, bytes, scan, synced_len, mending }),
        }
    }
}

/// Whether the making of this segment was interrupted, so that it cannot hold a record.
pub(super) fn is_unborn(file: &DiskFile, base: u64) -> Result<bool> {
    Ok(file.len()? <= HEADER_LEN as u64 && Header::decode(&file.read_all()?, base).is_err())
}

/// The segments in `dir`, which must begin at offset 0.
pub(super) fn list_whole(dir: &Path) -> Result<Vec<u64>> {
    let bases = segment::list(dir)?;
    if bases.first() == Some(&0) {
        return Ok(bases);
    }
    Err(Error::Corrupt {
        file: segment::path_of(dir, 0),
        offset: 0,
        problem: "the segment is missing".to_owned(),
    })
}

/// The segments that a reader can open: a writer may be making one more.
pub(super) fn list_born(disk: &Disk, dir: &Path) -> Result<Vec<u64>> {
    let mut bases = list_whole(dir)?;
    while let [_, .., last] = bases[..]
        && is_unborn(&disk.open(&segment::path_of(dir, last), false)?, last)?
    {
        bases.pop();
    }
    Ok(bases)
}

impl Log {
    /// Makes the first segment of a new log.
    pub fn create(disk: &Disk, dir: &Path) -> Result<()> {
        disk.ensure_dir(dir)?;
        create_segment(disk, dir, 0).map(drop)
    }

    /// Whether `dir` holds, or may hold, any record.
    pub fn has_records(disk: &Disk, dir: &Path) -> Result<bool> {
        Ok(match if dir.is_dir() { segment::list(dir)? } else { Vec::new() }[..] {
            [] => false,
            [0] => disk.open(&segment::path_of(dir, 0), false)?.len()? > HEADER_LEN as u64,
            _ => true,
        })
    }

    /// Opens the log for writing. All that it holds afterwards is synced.
    pub fn recover(
        disk: &Disk,
        dir: &Path,
        full_segment: u64,
        notices: &mut Vec<Notice>,
    ) -> Result<(Self, Appender)> {
        let synced = Synced::read(dir).unwrap_or_default();
        let mut bases = list_whole(dir)?;
        let (file, base) = loop {
            let base = bases.last().copied().unwrap_or_default();
            let file = disk.open(&segment::path_of(dir, base), true)?;
            if !is_unborn(&file, base)? {
                break (file, base);
            }
            notices.push(Notice::EmptySegment { file: file.path.clone() });
            if base == 0 {
                create_segment(disk, dir, 0)?;
            } else {
                disk.remove(&file.path)?;
                bases.pop();
            }
        };
        let Tail { header, bytes, scan, synced_len, mending } = Tail::read(dir, &file, base, synced)?;
        notices.extend(mending.notice(&file));
        notices.extend(
            scan.damaged_bodies.iter().map(|&(offset, fault)| Notice::Damage(corrupt(&file, offset, fault))),
        );
        let end = scan.end();
        if end < bytes.len() {
            file.truncate(end as u64)?;
            let offset = base + scan.bounds.len() as u64 - 1;
            notices.push(Notice::TornTail { file: file.path.clone(), offset, bytes: bytes.len() - end });
        }
        // After a failed fsync the kernel can show bytes that it will never write, so write them again.
        let unsure_from = if synced_len > HEADER_LEN { synced_len.min(end) } else { 0 };
        let unsure_from = mending.start.map_or(unsure_from, |start| start.min(unsure_from));
        file.write(unsure_from as u64, &bytes[unsure_from..end])?;
        file.sync()?;
        let log = Self::new(disk, dir, bases, Segment::new(header, file, scan.bounds));
        if log.durable() < synced.next_offset {
            notices.push(Notice::EventsLost { found: log.durable(), synced: synced.next_offset });
        }
        log.remove_drafts()?;
        let appender = Appender::new(&log, full_segment)?;
        Ok((log, appender))
    }

    /// Likewise for a log whose appender has failed, while others go on reading it.
    pub fn reopen(&self, full_segment: u64, notices: &mut Vec<Notice>) -> Result<Appender> {
        let (found, appender) = Self::recover(&self.disk, &self.dir, full_segment, notices)?;
        if found.durable() < self.durable() {
            // Its offsets would be given a second time, to readers who have seen the first.
            return Err(self.damage(found.durable(), "it was synced, and is gone"));
        }
        *self.segments.lock() = found.segments.into_inner();
        self.publish();
        Ok(appender)
    }

    /// Fails unless the disk takes so many bytes, and a few more files can be opened.
    pub fn check_room(&self, bytes: usize) -> Result<()> {
        const SPARE_DESCRIPTORS: usize = 4;
        // A rewrite that failed may have taken the last of the space.
        self.remove_drafts()?;
        let file = self.disk.scratch(&self.dir)?;
        let _spares = (0..SPARE_DESCRIPTORS).map(|_| file.duplicate()).collect::<Result<Vec<_>>>()?;
        file.write(0, &vec![0xFF; bytes])?;
        file.sync()
    }
}
