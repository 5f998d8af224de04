//! Putting the [journal](super::journal)'s bytes into the last segment, as it was read.

use std::io::{ErrorKind, Read as _};
use std::path::{Path, PathBuf};

use super::frame::{HEADER_LEN, Header, le_u32, verified};
use super::journal::{self, CRC_LEN, HEAD_LEN, MOST_BYTES};
use super::scan::Scan;
use crate::storage::disk::DiskFile;
use crate::storage::notice::Notice;
use crate::value::{Error, Result};

/// A journal as it was found. There may be none.
pub struct Found {
    path: PathBuf,
    bytes: Vec<u8>,
}

/// What a journal says of its segment.
#[derive(Debug, Default)]
pub struct Mending {
    /// Where its bytes begin in the segment, whose file may not keep them from there on.
    pub start: Option<usize>,
    /// How many of the segment's bytes it shows to be synced.
    pub synced_len: usize,
    /// How many of its bytes the file did not have.
    pub changed: usize,
    /// The offset of the first such, if the file had other bytes there. A lost write mostly leaves zeros or nothing.
    pub garbled: Option<u64>,
    /// Whether those made a sound record, so that the two files are of different histories.
    pub replaced_a_record: bool,
}

impl Found {
    pub fn read(dir: &Path) -> Result<Self> {
        let (path, mut bytes) = (journal::path_in(dir), Vec::new());
        match std::fs::File::open(&path).and_then(|file| file.take(MOST_BYTES as u64).read_to_end(&mut bytes))
        {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::io("read", &path)(error)),
            _ => Ok(Self { path, bytes }),
        }
    }

    pub fn fault(&self, offset: u64, problem: &str) -> Error {
        Error::Corrupt { file: self.path.clone(), offset, problem: problem.to_owned() }
    }

    pub fn mend(&self, header: Header, segment: &mut Vec<u8>) -> Mending {
        let (mut mending, round) =
            (Mending::default(), self.entry_at(0, header).map(|(position, _)| position));
        // A copy of a running log may have a journal from long after its segment.
        if round.is_some_and(|start| start > segment.len()) {
            return mending;
        }
        let mut entries = self.entries(header);
        entries.retain(|(position, _)| *position >= round.unwrap_or_default().max(HEADER_LEN));
        entries.sort_by_key(|(position, _)| *position);
        for (position, kept) in entries {
            mending.synced_len = position;
            if position <= segment.len() {
                mending.put(header, position, kept, segment);
            }
        }
        mending
    }

    /// They are searched for, since damage may lie before them.
    fn entries(&self, header: Header) -> Vec<(usize, &[u8])> {
        let (mut entries, mut from) = (Vec::new(), 0);
        while let Some(skipped) = memchr::memmem::find(&self.bytes[from..], &header.nonce) {
            let entry = self.entry_at(from + skipped, header);
            from += skipped + entry.map_or(1, |(_, kept)| HEAD_LEN + kept.len() + CRC_LEN);
            entries.extend(entry);
        }
        entries
    }

    fn entry_at(&self, at: usize, header: Header) -> Option<(usize, &[u8])> {
        let rest = self.bytes.get(at..).filter(|rest| rest.starts_with(&header.nonce))?;
        let entry = verified(rest.get(..HEAD_LEN + le_u32(rest, 12) as usize + CRC_LEN)?)?;
        Some((le_u32(entry, 8) as usize, &entry[HEAD_LEN..]))
    }
}

impl Mending {
    pub fn notice(&self, file: &DiskFile) -> Option<Notice> {
        (self.changed > 0).then(|| Notice::FromJournal { file: file.path.clone(), bytes: self.changed })
    }

    fn put(&mut self, header: Header, position: usize, kept: &[u8], segment: &mut Vec<u8>) {
        let end = position + kept.len();
        self.start.get_or_insert(position);
        if segment.get(position..end) == Some(kept) {
            return;
        }
        let differing = || (position..end).filter(|&at| segment.get(at) != kept.get(at - position));
        if self.garbled.is_none()
            && let Some(at) = differing().find(|&at| segment.get(at).is_some_and(|byte| *byte != 0))
        {
            let scan = Scan::of(segment, header, 0);
            self.garbled = Some(
                header.base
                    + scan.bounds.partition_point(|&bound| bound as usize <= at).saturating_sub(1) as u64,
            );
            self.replaced_a_record = scan.end() > at;
        }
        self.changed += differing().count();
        // A writer that is running puts each batch in the segment first, so none is still syncing this one.
        self.synced_len = end;
        segment.splice(position..end.min(segment.len()), kept.iter().copied());
    }
}
