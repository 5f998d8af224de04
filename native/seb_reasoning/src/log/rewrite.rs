//! Writing a full segment anew without some bodies. No offset and no leaf changes.

use std::ops::Range;

use super::frame::{self, Head, Parts, Strip};
use super::{Log, segment};
use crate::{Error, Result};

impl Log {
    /// The first offset of the segment being written.
    pub fn active_base(&self) -> u64 {
        self.active().header.base
    }

    /// How many bytes of it are synced.
    pub fn active_len(&self) -> u64 {
        self.active().bounds.read().last().map_or(0, |end| (*end).into())
    }

    /// The bytes of the bodies in the segment that begins at `base`.
    pub fn body_bytes(&self, base: u64) -> Result<u64> {
        let (segment, _) = self.segment_of(base)?;
        let (bounds, bytes) = (segment.bounds.read().clone(), segment.file.read_all()?);
        let heads =
            bounds.iter().rev().skip(1).filter_map(|&start| Head::peek(bytes.get(start as usize..)?).ok());
        Ok(heads.map(|head| (head.len(Parts::All) - head.len(Parts::Front)) as u64).sum())
    }

    /// The offsets of the full segment that holds `offset`.
    pub fn span_of(&self, offset: u64) -> Option<Range<u64>> {
        let (base, end) = self.segments.lock().span_of(offset);
        Some(base..end?)
    }

    /// Replaces a full segment durably, unless `strip` finds nothing to take out of it.
    pub fn rewrite(&self, span: Range<u64>, strip: impl Fn(u64) -> Strip) -> Result<()> {
        let (old, _) = self.segment_of(span.start)?;
        if old.next_offset() != span.end {
            return Err(
                self.damage(old.next_offset(), "it cannot be found, so its segment cannot be rewritten")
            );
        }
        let (bytes, old_bounds) = (old.file.read_all()?, old.bounds.read().clone());
        let (mut new, mut bounds, mut changed) =
            (old.header.encode(), Vec::with_capacity(old_bounds.len()), false);
        let position = |new: &[u8]| u32::try_from(new.len()).map_err(Error::internal);
        for (offset, pair) in span.clone().zip(old_bounds.windows(2)) {
            bounds.push(position(&new)?);
            let record = bytes.get(pair[0] as usize..pair[1] as usize).unwrap_or_default();
            changed |= frame::copy_record(offset, record, strip(offset), &mut new)?;
        }
        bounds.push(position(&new)?);
        if changed {
            new.extend(old.header.mark(span.end));
            new.extend(frame::encode_table(&bounds));
            self.disk.replace(&old.file.path, &new)?;
            self.segments.lock().open.pop(&span.start);
        }
        Ok(())
    }

    /// Removes what an interrupted rewrite left, since it holds bodies that may be erased later.
    pub(super) fn remove_drafts(&self) -> Result<()> {
        let bases = self.segments.lock().bases.clone();
        let mut drafts =
            bases.into_iter().map(|base| crate::disk::draft_of(&segment::path_of(&self.dir, base)));
        drafts.try_for_each(|draft| self.disk.remove(&draft))
    }
}
