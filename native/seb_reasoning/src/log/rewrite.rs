//! Writing a full segment anew: packed, and without some bodies. No offset and no leaf changes.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::Log;
use super::block::{self, BLOCK_BYTES};
use super::frame::{self, Frame, HEADER_LEN, Head, Parts, Text};
use super::segment::{self, Segment};
use crate::{Error, Result};

/// A smaller segment is not worth packing.
pub(crate) const PACK_BYTES: u64 = 256 << 10;

/// What to take out of a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strip {
    Nothing,
    Body,
    BodyAndSymbols,
}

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
        if let Some(bytes) = block::text_bytes(&segment.file)? {
            return Ok(bytes);
        }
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

    /// Whether the segment that begins at `base` would be packed by a rewrite.
    pub fn is_unpacked(&self, base: u64) -> Result<bool> {
        let file = self.disk.open(&segment::path_of(&self.dir, base), false)?;
        Ok(file.len()? >= PACK_BYTES && block::read(&file, HEADER_LEN as u32)?.is_empty())
    }

    /// Replaces a full segment durably, unless it is packed and `strip` finds nothing to take out.
    pub fn rewrite(&self, span: Range<u64>, strip: impl Fn(u64) -> Strip) -> Result<()> {
        let (old, _) = self.segment_of(span.start)?;
        if old.next_offset() != span.end {
            return Err(
                self.damage(old.next_offset(), "it cannot be found, so its segment cannot be rewritten")
            );
        }
        let (bytes, bounds) = (old.file.read_all()?, old.bounds.read().clone());
        let was_packed = bytes.get(HEADER_LEN) == Some(&b'Z');
        let packs = was_packed || bytes.len() as u64 >= PACK_BYTES;
        let records = span.clone().zip(bounds.windows(2)).map(|(offset, pair)| {
            (offset, bytes.get(pair[0] as usize..pair[1] as usize).unwrap_or_default(), strip(offset))
        });
        let mut draft = Draft {
            old: &old,
            head: old.header.encode(),
            packs,
            texts: Vec::new(),
            records: Vec::new(),
            starts: Vec::new(),
            stripped: HashSet::new(),
            kept: HashMap::new(),
        };
        if records.clone().filter(|&(offset, bytes, strip)| draft.notes_change(offset, bytes, strip)).count()
            > 0
            || packs != was_packed
        {
            records.into_iter().try_for_each(|(offset, bytes, strip)| draft.copy(offset, bytes, strip))?;
            self.disk.replace(&old.file.path, &draft.finish(span.end)?)?;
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

/// The next contents of a segment.
struct Draft<'s> {
    old: &'s Segment,
    /// The header and the finished blocks.
    head: Vec<u8>,
    packs: bool,
    /// For the next block.
    texts: Vec<u8>,
    records: Vec<u8>,
    starts: Vec<usize>,
    /// The old blocks that lose a body.
    stripped: HashSet<u32>,
    /// Where the others are now. They are copied as they are, damaged or not.
    kept: HashMap<u32, u32>,
}

impl Draft<'_> {
    fn notes_change(&mut self, offset: u64, bytes: &[u8], strip: Strip) -> bool {
        let Some(front) =
            (strip != Strip::Nothing).then(|| Frame::decode(offset, bytes, Parts::Front).ok()).flatten()
        else {
            return false;
        };
        let body = Frame::decode(offset, bytes, Parts::All).map(|frame| frame.body);
        match body {
            Ok(Some((_, Text::Packed([block, ..])))) => drop(self.stripped.insert(block)),
            // Its text may be in any block.
            Err(_) => drop(self.stripped.insert(UNKNOWN_BLOCK)),
            _ => {}
        }
        !matches!(body, Ok(None)) || (strip == Strip::BodyAndSymbols && !front.symbols.is_empty())
    }

    fn copy(&mut self, offset: u64, bytes: &[u8], strip: Strip) -> Result<()> {
        self.starts.push(self.records.len());
        let Ok(mut frame) =
            Frame::decode(offset, bytes, if strip == Strip::Nothing { Parts::All } else { Parts::Front })
        else {
            // Damage is kept as it is, for a check to find.
            let whole = Head::check(offset, bytes).ok().and_then(|head| bytes.get(..head.len(Parts::All)));
            self.records.extend_from_slice(whole.unwrap_or(bytes));
            return Ok(());
        };
        if strip == Strip::BodyAndSymbols {
            frame.symbols = &[];
        }
        if let Some((_, text)) = frame.body.as_mut().filter(|_| self.packs) {
            *text = Text::Packed(self.place(*text)?);
        }
        frame.encode(offset, &mut self.records)
    }

    fn place(&mut self, text: Text) -> Result<[u32; 3]> {
        match text {
            Text::Plain(text) => self.pack(text),
            Text::Packed(place @ [block, ..])
                if self.stripped.contains(&block) || self.stripped.contains(&UNKNOWN_BLOCK) =>
            {
                self.old
                    .blocks
                    .text(&self.old.file, place)
                    .map_or(Ok([UNKNOWN_BLOCK, 0, 0]), |text| self.pack(&text))
            }
            Text::Packed([block, start, len]) => {
                if !self.kept.contains_key(&block) {
                    self.end_block()?;
                    let bytes = block::read(&self.old.file, block)?;
                    let is_whole = block::lengths(&bytes).is_some_and(|(len, _)| len == bytes.len());
                    self.kept
                        .insert(block, if is_whole { position(self.head.len())? } else { UNKNOWN_BLOCK });
                    self.head.extend(bytes.into_iter().filter(|_| is_whole));
                }
                Ok([self.kept[&block], start, len])
            }
        }
    }

    fn pack(&mut self, text: &[u8]) -> Result<[u32; 3]> {
        if self.texts.len() + text.len() > BLOCK_BYTES {
            self.end_block()?;
        }
        let place = [position(self.head.len())?, position(self.texts.len())?, position(text.len())?];
        self.texts.extend_from_slice(text);
        Ok(place)
    }

    fn end_block(&mut self) -> Result<()> {
        if !self.texts.is_empty() {
            self.head.extend(block::encode(&std::mem::take(&mut self.texts))?);
        }
        Ok(())
    }

    fn finish(mut self, next_offset: u64) -> Result<Vec<u8>> {
        self.end_block()?;
        if self.packs && self.head.len() == HEADER_LEN {
            // An empty block shows that it is packed.
            self.head.extend(block::encode(&[])?);
        }
        let ends = self.starts.into_iter().chain([self.records.len()]);
        let bounds = ends.map(|start| position(self.head.len() + start)).collect::<Result<Vec<_>>>()?;
        Ok([self.head, self.records, self.old.header.mark(next_offset), frame::encode_table(&bounds)]
            .concat())
    }
}

/// No block is at this position, so a body that points there reads as damaged.
const UNKNOWN_BLOCK: u32 = 0;

fn position(bytes: usize) -> Result<u32> {
    u32::try_from(bytes).map_err(Error::internal)
}
