//! One segment file, open for reading by offset.

use std::path::{Path, PathBuf};

use parking_lot::RwLock;

use super::block::Unpacker;
use super::frame::{self, Fault, HEADER_LEN, Head, Header, Parts};
use super::scan::Scan;
use crate::disk::DiskFile;
use crate::record::Record;
use crate::{Error, Result};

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

#[derive(Debug)]
pub struct Segment {
    pub header: Header,
    pub file: DiskFile,
    /// Where each synced record starts, then where the last ends.
    pub bounds: RwLock<Vec<u32>>,
    /// Why the records after those cannot be found.
    beyond: Fault,
    pub blocks: Unpacker,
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
            table_at: None,
        }
    }

    /// Opens a segment that is followed by another, and so should hold `records`.
    pub fn open_full(file: DiskFile, base: u64, records: u64) -> Result<Self> {
        let header =
            Header::decode(&file.read(0, HEADER_LEN)?, base).map_err(|fault| corrupt(&file, base, fault))?;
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
        let header =
            Header::decode(&file.read(0, HEADER_LEN)?, base).map_err(|fault| corrupt(&file, base, fault))?;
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
            let head = Head::peek(&self.file.read(start.into(), FRONT_GUESS)?);
            wanted = head.map_or(FRONT_GUESS, |head| head.len(Parts::Front)).min(span);
        }
        let bytes = self.file.read(start.into(), wanted)?;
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

    /// At least two bounds.
    fn bounds_from(&self, from: u64, most: usize, max_bytes: usize) -> Result<Vec<u32>> {
        let (all, first) = (self.bounds.read(), from - self.header.base);
        let mut part = Vec::new();
        if let Some(table_at) = self.table_at {
            let entries = self.file.read(table_at + 1 + 4 * first, 4 * (most.min(LAZY_RECORDS) + 1))?;
            part.extend(entries.chunks_exact(4).map(|bound| frame::le_u32(bound, 0)));
            if !part.is_sorted() || part.last().is_some_and(|&end| u64::from(end) > table_at) {
                part.clear();
            }
        }
        let Some(rest @ [start, _, ..]) =
            (if part.is_empty() { all.get(first as usize..) } else { Some(&part[..]) })
        else {
            let first_lost = self.header.base + all.len().saturating_sub(1) as u64;
            return Err(corrupt(&self.file, first_lost, self.beyond));
        };
        let fitting = rest.partition_point(|bound| (bound - start) as usize <= max_bytes);
        Ok(rest[..fitting.min(most.saturating_add(1)).max(2)].to_vec())
    }
}
