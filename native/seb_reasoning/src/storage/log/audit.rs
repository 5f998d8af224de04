//! Reading every byte of a log, trusting no table and no index.

use std::path::Path;

use super::block::Unpacker;
use super::frame::{self, Header, Parts};
use super::recover::{Tail, list_born};
use super::scan::Scan;
use super::segment::{self, corrupt};
use super::synced::Synced;
use crate::storage::disk::{Disk, DiskFile};
use crate::storage::notice::Notice;
use crate::storage::record::Record;
use crate::value::{Error, Result};

/// What an audit comes upon, in the order of the log.
pub(crate) enum Finding<'a> {
    /// The next record and its file. If its body is damaged, it comes without, and with the error.
    Record(Record, &'a Path, Option<Box<Error>>),
    /// Damage that does not keep the rest from being read.
    Damage(Error),
    Notice(Notice),
    /// So many bytes of so many were read.
    Progress(u64, u64),
}

/// Visits the records from `from` on. An error is damage that the log cannot be read past.
pub(crate) fn audit(dir: &Path, mut from: u64, mut visit: impl FnMut(Finding)) -> Result<()> {
    let (disk, synced) = (Disk::default(), Synced::read(dir).unwrap_or_default());
    let bases = list_born(&disk, dir)?;
    let bases = &bases[bases.partition_point(|&base| base <= from).saturating_sub(1)..];
    let sizes = bases.iter().filter_map(|&base| segment::path_of(dir, base).metadata().ok());
    let (mut done, total) = (0, sizes.map(|metadata| metadata.len()).sum());
    for (position, &base) in bases.iter().enumerate() {
        let (file, end) = (disk.open(&segment::path_of(dir, base), false)?, bases.get(position + 1));
        let (bytes, scan) = match end {
            Some(_) => read_full(&file, base)?,
            None => {
                let tail = Tail::read(dir, &file, base, synced)?;
                // A writer that is running would not mend it.
                let garbled = |offset| {
                    Finding::Damage(corrupt(
                        &file,
                        offset,
                        "it differs from its copy in the journal, which a start would put back",
                    ))
                };
                let finding = tail
                    .mending
                    .garbled
                    .map(garbled)
                    .or_else(|| tail.mending.notice(&file).map(Finding::Notice));
                finding.into_iter().for_each(&mut visit);
                (tail.bytes, tail.scan)
            }
        };
        let blocks = Unpacker::default();
        for (offset, pair) in (base..).zip(scan.bounds.windows(2)).skip((from - base) as usize) {
            let decode = |parts| {
                frame::decode_record(offset, &bytes[pair[0] as usize..], parts, |place| {
                    blocks.text(&file, place)
                })
                .map_err(|fault| corrupt(&file, offset, fault))
            };
            visit(match decode(Parts::All) {
                Ok(record) => Finding::Record(record, &file.path, None),
                Err(damage) => Finding::Record(decode(Parts::Front)?, &file.path, Some(Box::new(damage))),
            });
            from += 1;
        }
        let rest = &bytes[scan.end()..];
        match (end, scan.stop) {
            (Some(&end), Some((at, offset, fault))) if from < end && bytes[at] != b'P' => {
                return Err(corrupt(&file, offset, fault));
            }
            (Some(&end), _) if from != end => {
                return Err(corrupt(&file, from, "the next segment does not begin where this one ends"));
            }
            (Some(_), _) if !is_table_of(rest, &scan) => {
                visit(Finding::Damage(corrupt(
                    &file,
                    from.saturating_sub(1),
                    "the mark or table after it is wrong",
                )));
            }
            _ => {}
        }
        done += bytes.len() as u64;
        visit(Finding::Progress(done.min(total), total));
    }
    if from < synced.next_offset {
        visit(Finding::Notice(Notice::EventsLost { found: from, synced: synced.next_offset }));
    }
    Ok(())
}

fn read_full(file: &DiskFile, base: u64) -> Result<(Vec<u8>, Scan)> {
    let bytes = file.read_all()?;
    let header = Header::decode(&bytes, base).map_err(|fault| corrupt(file, base, fault))?;
    let scan = Scan::of(&bytes, header, usize::MAX);
    Ok((bytes, scan))
}

/// The last bound is left out: a scan's lies after the closing mark.
fn is_table_of(bytes: &[u8], scan: &Scan) -> bool {
    let starts = |bounds: &[u32]| bounds.split_last().map(|(_, starts)| starts.to_vec());
    frame::decode_table(bytes).is_some_and(|table| starts(&table) == starts(&scan.bounds))
}
