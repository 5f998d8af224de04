//! One segment file, open for reading by offset.

use std::path::{Path, PathBuf};

use parking_lot::RwLock;

use super::SLICE_BYTES;
use super::block::Unpacker;
use super::frame::{self, Fault, HEADER_LEN, Head, Header, Parts};
use super::scan::Scan;
use crate::storage::disk::DiskFile;
use crate::storage::record::Record;
use crate::value::{Error, Result};

/// Enough for the leaf and symbols of nearly any record.
const FRONT_GUESS: usize = 1024;

/// How many entries of a table that is not loaded are read at once.
const LAZY_RECORDS: usize = 4096;

pub fn path_of(dir: &Path, base: u64) -> PathBuf {
    dir.join(format!("{base:020}.seg"))
}

/// The first offsets of the segments in `dir`, in order.
pub fn list(dir: &Path) -> Result<Vec<u64>> {
    let mut bases = Vec::new();
    for entry in dir.read_dir().map_err(Error::io("list", dir))? {
        let path = entry.map_err(Error::io("list", dir))?.path();
        let base = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
        bases.extend(base.filter(|&base| path == path_of(dir, base)));
    }
    bases.sort_unstable();
    Ok(bases)
}

pub fn corrupt(file: &DiskFile, offset: u64, fault: Fault) -> Error {
    Error::Corrupt { file: file.path.clone(), offset, problem: fault.to_owned() }
}

fn read_header(file: &DiskFile, base: u64) -> Result<Header> {
    Header::decode(&file.read(0, HEADER_LEN)?, base).map_err(|fault| corrupt(file, base, fault))
}

#[derive(Debug)]
pub struct Segment {
    pub header: Header,
    pub file: DiskFile,
    /// Where each synced record starts, then where the last ends.
    pub bounds: RwLock<Vec<u32>>,
    /// Why the records after those cannot be found.
    beyond: Fault,
    pub blocks: Unpacker,
    /// For a reader: its first bytes, if the file lacks some that the journal has. The next writer mends the file.
    pub mended: Option<Vec<u8>>,
    /// Where its table is, if `bounds` were left there.
    table_at: Option<u64>,
}

impl Segment {
    pub fn new(header: Header, file: DiskFile, bounds: Vec<u32>) -> Self {
        Self {
            header,
            file,
            bounds: RwLock::new(bounds),
            beyond: "it is missing from the log",
            blocks: Unpacker::default(),
            mended: None,
            table_at: None,
        }
    }

    /// Opens a segment that is followed by another, and so should hold `records`.
    pub fn open_full(file: DiskFile, base: u64, records: u64) -> Result<Self> {
        let header = read_header(&file, base)?;
        let table_len = frame::table_len(records);
        if let Some(table_at) = file.len()?.checked_sub(table_len)
            && let Some(bounds) = frame::decode_table(&file.read(table_at, table_len as usize)?)
            && bounds.last().is_some_and(|&end| u64::from(end) <= table_at)
        {
            return Ok(Self::new(header, file, bounds));
        }
        let bytes = file.read_all()?;
        let scan = Scan::of(&bytes, header, usize::MAX);
        let mut segment = Self::new(header, file, scan.bounds);
        if let Some((_, _, fault)) = scan.stop.filter(|&(at, ..)| bytes[at] != b'P') {
            segment.beyond = fault;
        }
        Ok(segment)
    }

    /// Opens a full segment without loading its table, which takes far longer than reading one trace.
    /// The table goes unchecked, but a record that it misplaces fails its own checksum.
    pub fn open_lazily(file: DiskFile, base: u64, records: u64) -> Result<Self> {
        let header = read_header(&file, base)?;
        let table_at = file.len()?.checked_sub(frame::table_len(records));
        Ok(Self { table_at, ..Self::new(header, file, Vec::new()) })
    }

    /// Whether it was opened without its table.
    pub fn is_lazy(&self) -> bool {
        self.bounds.read().is_empty()
    }

    pub fn next_offset(&self) -> u64 {
        self.header.base + self.bounds.read().len().saturating_sub(1) as u64
    }

    /// Adds the bounds of records that were synced.
    pub fn extend(&self, more: Vec<u32>) {
        let mut bounds = self.bounds.write();
        bounds.pop();
        bounds.extend(more);
    }

    /// Reads from `from` on: at least one record, then as many as `most` and `max_bytes` allow.
    /// A damaged record is an error only when it comes first, so that all before it is read.
    pub fn read(&self, from: u64, most: usize, max_bytes: usize, parts: Parts) -> Result<Vec<Record>> {
        let bounds = self.bounds_from(from, most, max_bytes)?;
        let (start, span) = (bounds[0], (bounds[bounds.len() - 1] - bounds[0]) as usize);
        let mut wanted = span;
        if bounds.len() == 2 && parts == Parts::Front && span > FRONT_GUESS {
            let head = Head::peek(&self.bytes(start, FRONT_GUESS)?);
            wanted = head.map_or(FRONT_GUESS, |head| head.len(Parts::Front)).min(span);
        }
        let bytes = self.bytes(start, wanted)?;
        let (mut records, mut weight) = (Vec::with_capacity(bounds.len() - 1), 0);
        for (offset, position) in (from..).zip(&bounds[..bounds.len() - 1]) {
            match frame::decode_record(
                offset,
                bytes.get((position - start) as usize..).unwrap_or_default(),
                parts,
                |place| self.blocks.text(&self.file, place),
            ) {
                Ok(record) => {
                    weight += record.body.as_ref().map_or(0, |body| body.json().len());
                    records.push(record);
                }
                Err(fault) if records.is_empty() => return Err(corrupt(&self.file, offset, fault)),
                Err(_) => break,
            }
            // Packed bodies take more than their records' span.
            if weight > max_bytes {
                break;
            }
        }
        Ok(records)
    }

    /// Visits the bytes of each record, unchecked, in bounded memory.
    pub fn each_frame(&self, mut visit: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let mut offset = self.header.base;
        while offset < self.next_offset() {
            let bounds = self.bounds_from(offset, usize::MAX, SLICE_BYTES)?;
            let bytes = self.file.read(bounds[0].into(), (bounds[bounds.len() - 1] - bounds[0]) as usize)?;
            for pair in bounds.windows(2) {
                let place = (pair[0] - bounds[0]) as usize..(pair[1] - bounds[0]) as usize;
                visit(offset, bytes.get(place).unwrap_or_default())?;
                offset += 1;
            }
        }
        Ok(())
    }

    fn bytes(&self, position: u32, len: usize) -> Result<Vec<u8>> {
        let mended = self.mended.as_ref().and_then(|mended| mended.get(position as usize..)?.get(..len));
        mended.map_or_else(|| self.file.read(position.into(), len), |bytes| Ok(bytes.to_vec()))
    }

    /// At least two bounds.
    fn bounds_from(&self, from: u64, most: usize, max_bytes: usize) -> Result<Vec<u32>> {
        let take = |rest: &[u32]| {
            let [start, _, ..] = rest else { return None };
            let fitting = rest.partition_point(|bound| (bound - start) as usize <= max_bytes);
            Some(rest[..fitting.min(most.saturating_add(1)).max(2)].to_vec())
        };
        let first = from - self.header.base;
        let found = match self.table_at {
            Some(table_at) => take(&self.table_entries(table_at, first, most)?),
            None => self.bounds.read().get(first as usize..).and_then(take),
        };
        found.ok_or_else(|| corrupt(&self.file, self.next_offset(), self.beyond))
    }

    /// The bounds of up to `most` records from the `first` on; none if they make no sense.
    fn table_entries(&self, table_at: u64, first: u64, most: usize) -> Result<Vec<u32>> {
        let bytes = self.file.read(table_at + 1 + 4 * first, 4 * (most.min(LAZY_RECORDS) + 1))?;
        let bounds: Vec<_> = bytes.chunks_exact(4).map(|bound| frame::le_u32(bound, 0)).collect();
        let is_sound = bounds.is_sorted() && bounds.last().is_some_and(|&end| u64::from(end) <= table_at);
        Ok(if is_sound { bounds } else { Vec::new() })
    }
}
