//! Files as people save them.

use std::borrow::Cow;

use crate::Result;
use crate::json;
pub use crate::json::FileError;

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

/// Like [`decode`], but UTF-8 is not copied.
pub fn into_text(mut bytes: Vec<u8>) -> Result<String> {
    let len = match decode(&bytes)? {
        Cow::Owned(text) => return Ok(text),
        Cow::Borrowed(text) => text.len(),
    };
    bytes.drain(..bytes.len() - len);
    String::from_utf8(bytes).map_err(crate::Error::internal)
}
