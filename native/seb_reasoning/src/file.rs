//! Files as people save them.

use std::borrow::Cow;

use crate::json::{self, Document};
use crate::{Error, Result};

/// A file's text: UTF-8, or UTF-16 if its byte order mark says so.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.find(char::REPLACEMENT_CHARACTER).filter(|_| is_malformed) {
        Some(at) => {
            Err(json::fault(text.as_bytes(), at, "the text is not UTF-8, or UTF-16 with a byte order mark"))
        }
        None => Ok(text),
    }
}

/// An error in a file, with the line of the value at fault.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("line {line}: {error}")]
pub struct FileError {
    /// From 1.
    pub line: usize,
    /// What is wrong there.
    pub error: Error,
}

impl Document<'_> {
    /// Finds the line of an error whose path starts at this value.
    pub fn locate(&self, mut error: Error) -> FileError {
        let line = match &error {
            Error::InvalidJson { line, .. } => *line,
            _ => self.line_of(&error.path_mut().map(|path| path.0.clone()).unwrap_or_default()),
        };
        FileError { line, error }
    }
}
