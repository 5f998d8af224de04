//! Writing at the end of the log.

use std::path::Path;
use std::sync::Arc;

use super::Log;
use super::frame::{self, HEADER_LEN, Header};
use super::journal::Journal;
use super::segment::{self, Segment};
use super::spool::Spool;
use super::synced::Synced;
use crate::storage::disk::{Disk, DiskFile};
use crate::storage::record::Record;
use crate::value::{Error, Result};

/// A batch is written in pieces of about this size, so that the buffer stays small.
pub(super) const WRITE_BYTES: usize = 1 << 20;
const WRITEBACK_BYTES: u64 = 64 << 10;
const PAGE: u64 = 4096;

pub(super) fn create_segment(disk: &Disk, dir: &Path, base: u64) -> Result<Segment> {
    let header = Header { base, nonce: rand::random() };
    let file = disk.create(&segment::path_of(dir, base))?;
    file.write(0, &header.encode())?;
    file.sync()?;
    disk.sync_parent(&file.path)?;
    Ok(Segment::new(header, file, vec![HEADER_LEN as u32]))
}

/// The one handle that writes. After any error it must not be used again.
#[derive(Debug)]
pub(crate) struct Appender {
    segment: Arc<Segment>,
    len: u64,
    /// How much of the segment is synced, or on its way to the disk.
    written_back: u64,
    journal: Journal,
    synced_file: DiskFile,
    buffer: Vec<u8>,
    /// Whether records follow the last mark.
    unmarked: bool,
}

impl Appender {
    pub(super) fn new(log: &Log, full_segment: u64) -> Result<Self> {
        let mut journal = Journal::new(&log.disk, &log.dir, full_segment);
        // The segment now has all that an earlier one held.
        journal.end()?;
        let segment = log.active();
        let path = Synced::path(&log.dir);
        let len = segment.file.len()?;
        // Replaced durably: a claim from before a repair must not come back. This also makes the
        // name of a segment durable whose making was interrupted.
        let synced = Synced { base: segment.header.base, len, next_offset: segment.next_offset() };
        log.disk.replace(&path, &synced.encode())?;
        Ok(Self {
            written_back: len,
            journal,
            synced_file: log.disk.open(&path, true)?,
            segment,
            len,
            buffer: Vec::new(),
            unmarked: false,
        })
    }

    /// The size of the segment being written.
    pub fn segment_len(&self) -> u64 {
        self.len
    }

    /// Writes and syncs whole groups of records, with a `spool`'s after the first. [`Log::publish`]
    /// then shows them to readers.
    pub fn append(&mut self, records: &[Record], mut spool: Option<Spool>) -> Result<()> {
        let start = self.position()?;
        self.buffer.extend(self.segment.header.mark(self.segment.next_offset()));
        let mut bounds = Vec::with_capacity(records.len() + 1);
        for record in records {
            bounds.push(self.position()?);
            frame::encode_record(record, &mut self.buffer)?;
            if self.buffer.len() >= WRITE_BYTES {
                self.write_buffer()?;
            }
            if let Some(spool) = spool.take() {
                self.copy(&spool, record.offset + 1, &mut bounds)?;
            }
        }
        let next_offset = self.segment.next_offset() + bounds.len() as u64;
        bounds.push(self.position()?);
        self.finish_batch(start)?;
        self.unmarked = true;
        self.tell_readers(next_offset)?;
        self.segment.extend(bounds);
        Ok(())
    }

    /// For when nobody waits: it spreads the cost of the sync that ends a round of the journal.
    pub fn write_back(&mut self) {
        let whole_pages = self.len - self.len % PAGE;
        if whole_pages >= self.written_back + WRITEBACK_BYTES {
            self.segment.file.begin_writeback(self.written_back..whole_pages);
            self.written_back = whole_pages;
        }
    }

    /// Ends the segment with its table and starts the next, unless it has no record.
    pub fn roll(&mut self, log: &Log) -> Result<()> {
        let next_offset = self.segment.next_offset();
        if next_offset == self.segment.header.base {
            return Ok(());
        }
        self.buffer.extend(self.segment.header.mark(next_offset));
        self.buffer.extend(frame::encode_table(&self.segment.bounds.read()));
        self.write_buffer()?;
        self.segment.file.sync()?;
        self.journal.end()?;
        self.segment = Arc::new(create_segment(&log.disk, &log.dir, next_offset)?);
        (self.len, self.written_back, self.unmarked) = (HEADER_LEN as u64, 0, false);
        log.activate(Arc::clone(&self.segment));
        self.tell_readers(next_offset)
    }

    /// Marks the last batch as synced, so that later damage to it is not taken for a torn write.
    pub fn close(mut self) -> Result<()> {
        if self.unmarked {
            self.buffer.extend(self.segment.header.mark(self.segment.next_offset()));
            self.write_buffer()?;
            self.segment.file.sync()?;
        }
        self.journal.end()
    }

    /// Writes the rest of the batch that begins at `start`, and makes all of it durable.
    fn finish_batch(&mut self, start: u32) -> Result<()> {
        self.segment.file.write(self.len, &self.buffer)?;
        let is_whole = self.len == u64::from(start);
        if !(is_whole && self.journal.keep(self.segment.header, start, &self.buffer)?) {
            self.segment.file.sync()?;
            self.journal.start_over();
            self.written_back = self.position()?.into();
        }
        self.forget_buffer();
        Ok(())
    }

    fn copy(&mut self, spool: &Spool, mut offset: u64, bounds: &mut Vec<u32>) -> Result<()> {
        self.write_buffer()?;
        for piece in spool.pieces() {
            let (mut piece, mut at) = (piece?, 0);
            while at < piece.len() {
                bounds.push(u32::try_from(self.len + at as u64).map_err(Error::internal)?);
                at += frame::move_record(&mut piece[at..], offset).map_err(Error::internal)?;
                offset += 1;
            }
            self.segment.file.write(self.len, &piece)?;
            self.len += piece.len() as u64;
        }
        Ok(())
    }

    fn tell_readers(&self, next_offset: u64) -> Result<()> {
        self.synced_file
            .write(0, &Synced { base: self.segment.header.base, len: self.len, next_offset }.encode())
    }

    fn position(&self) -> Result<u32> {
        u32::try_from(self.len + self.buffer.len() as u64).map_err(Error::internal)
    }

    fn write_buffer(&mut self) -> Result<()> {
        if !self.buffer.is_empty() {
            self.segment.file.write(self.len, &self.buffer)?;
            self.forget_buffer();
        }
        Ok(())
    }

    fn forget_buffer(&mut self) {
        self.len += self.buffer.len() as u64;
        self.buffer.clear();
        self.buffer.shrink_to(2 * WRITE_BYTES);
    }
}
