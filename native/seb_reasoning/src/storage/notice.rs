//! What opening a store found and did, for the operator's log.

use std::path::PathBuf;

use crate::value::Error;

/// Something that happened at the start and that an operator should know.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum Notice {
    #[error("repaired {}: cut {bytes} bytes of an unfinished write at offset {offset}", .file.display())]
    TornTail { file: PathBuf, offset: u64, bytes: usize },
    #[error("repaired the log: the last segment, {}, was empty", .file.display())]
    EmptySegment { file: PathBuf },
    #[error("took {bytes} bytes of {} from the journal, as is usual after a power loss or in a copy of a running log", .file.display())]
    FromJournal { file: PathBuf, bytes: usize },
    #[error("rebuilt the index from the log: {reason}")]
    IndexRebuilt { reason: String },
    #[error(
        "the log holds {found} events but {synced} had been synced: it was cut or restored from an older copy"
    )]
    EventsLost { found: u64, synced: u64 },
    #[error(
        "bodies are still there that the event at offset {offset} erases; unless that is under way, erase them again"
    )]
    NotErased { offset: u64 },
    #[error(
        "max_bytes drops the bodies before event {below}, the newest of which is {age_ms} ms old, before max_age would"
    )]
    ExpiredEarly { below: u64, age_ms: u64 },
    #[error("{0}")]
    Damage(Error),
}

impl Notice {
    /// Whether data is missing or damaged, as against repaired without loss.
    pub fn is_loss(&self) -> bool {
        matches!(self, Self::EventsLost { .. } | Self::Damage(_))
    }
}
