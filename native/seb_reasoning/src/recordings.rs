//! A file of runs to record: chats, or reasoning events.

use crate::file::FileError;
use crate::store::DEFAULT_COMPETENCY;
use crate::{Limits, Step, chat, flow};

/// The runs in one file.
#[derive(Debug)]
pub struct Recordings {
    /// The steps of each.
    pub runs: Vec<Vec<Step>>,
    /// What to record them as, unless the caller says.
    pub competency: &'static str,
}

impl Recordings {
    /// Reads events as [`flow::parse_file`] does, and else chats as [`chat::parse_file`] does.
    pub fn parse(text: &str, field: &str, limits: &Limits) -> Result<Self, FileError> {
        if flow::is_event_file(text, limits) {
            Ok(Self { runs: flow::parse_file(text, limits)?, competency: DEFAULT_COMPETENCY })
        } else {
            Ok(Self { runs: chat::parse_file(text, field, limits)?, competency: chat::COMPETENCY })
        }
    }
}
