//! Canonical text (RFC 8785).

use std::cell::Cell;
use std::fmt;

use super::Json;
use crate::{Error, Limits, Result};

impl Json<'_> {
    /// The canonical text.
    pub fn canonical(&self) -> String {
        let mut out = Vec::with_capacity(256);
        self.write_canonical(&mut out);
        // Only whole strings and ASCII were written.
        String::from_utf8(out).unwrap_or_default()
    }

    /// The canonical text, or a refusal that names `what` if the value is past a limit.
    pub fn canonical_within(&self, what: &'static str, limits: &Limits) -> Result<String> {
        self.with_canonical(what, limits, str::to_owned)
    }

    /// Likewise, but the text is only lent to `take`: it is written in a buffer that stays warm.
    pub(crate) fn with_canonical<T>(
        &self,
        what: &'static str,
        limits: &Limits,
        take: impl FnOnce(&str) -> T,
    ) -> Result<T> {
        const KEPT_BYTES: usize = 64 << 10;
        thread_local! {
            static BUFFER: Cell<Vec<u8>> = Cell::default();
        }
        let too_large = || Error::TooLarge { what, limit: limits.max_step_bytes };
        let least = self.least_bytes(limits.max_depth).ok_or(Error::TooDeep { limit: limits.max_depth })?;
        if least > limits.max_step_bytes {
            return Err(too_large());
        }
        let mut out = BUFFER.take();
        out.reserve(least + least / 4);
        self.write_canonical(&mut out);
        // Only whole strings and ASCII were written.
        let taken = (out.len() <= limits.max_step_bytes)
            .then(|| take(simdutf8::basic::from_utf8(&out).unwrap_or_default()));
        if out.capacity() <= KEPT_BYTES {
            out.clear();
            BUFFER.set(out);
        }
        taken.ok_or_else(too_large)
    }

    /// Appends the canonical text to `out`.
    pub fn write_canonical(&self, out: &mut Vec<u8>) {
        match self {
            Self::Bool(true) => out.extend_from_slice(b"true"),
            Self::Bool(false) => out.extend_from_slice(b"false"),
            Self::Number(number) if f64::from(*number as u32) == *number => {
                out.extend_from_slice(itoa::Buffer::new().format(*number as u32).as_bytes());
            }
            Self::Number(number) if number.is_finite() => {
                out.extend_from_slice(ryu_js::Buffer::new().format_finite(*number).as_bytes());
            }
            Self::Null | Self::Number(_) => out.extend_from_slice(b"null"),
            Self::String(text) => write_string(text, out),
            Self::Array(items) => write_list(*b"[]", items, out, Self::write_canonical),
            Self::Object(object) => write_list(*b"{}", object.members(), out, |(key, value), out| {
                write_string(key, out);
                out.push(b':');
                value.write_canonical(out);
            }),
        }
    }

    /// A lower bound of the text's length, found without writing it.
    pub(crate) fn least_len(&self) -> usize {
        self.least_bytes(usize::MAX).unwrap_or(usize::MAX)
    }

    /// A lower bound of the text's length, or `None` if the value has more than `depth` levels.
    fn least_bytes(&self, depth: usize) -> Option<usize> {
        match self {
            Self::Null | Self::Bool(_) | Self::Number(_) => Some(1),
            Self::String(text) => Some(text.len() + 2),
            Self::Array(items) => {
                let below = depth.checked_sub(1)?;
                items.iter().try_fold(1, |sum, item| Some(sum + 1 + item.least_bytes(below)?))
            }
            Self::Object(object) => {
                let below = depth.checked_sub(1)?;
                let mut members = object.members().iter();
                members.try_fold(1, |sum, (key, value)| Some(sum + key.len() + 4 + value.least_bytes(below)?))
            }
        }
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.canonical())
    }
}

fn write_list<T>(brackets: [u8; 2], items: &[T], out: &mut Vec<u8>, write: impl Fn(&T, &mut Vec<u8>)) {
    out.push(brackets[0]);
    for (position, item) in items.iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(brackets[1]);
}

/// Writes a string as RFC 8785 does. Most of a step is strings, so it looks at eight bytes at a time.
pub(crate) fn write_string(text: &str, out: &mut Vec<u8>) {
    let (mut rest, mut was_plain) = (text.as_bytes(), true);
    out.reserve(rest.len() + 2);
    out.push(b'"');
    while let Some(word) = rest.first_chunk::<8>() {
        // Prose has long runs with nothing to escape, which the compiler checks 32 bytes at once.
        if let Some((run, after)) = rest
            .split_first_chunk::<32>()
            .filter(|(run, _)| was_plain && run.iter().fold(true, |all, &byte| all & is_plain(byte)))
        {
            out.extend_from_slice(run);
            rest = after;
            continue;
        }
        let plain = plain_bytes(u64::from_le_bytes(*word));
        out.extend_from_slice(word);
        was_plain = plain == 8;
        if was_plain {
            rest = &rest[8..];
        } else {
            out.truncate(out.len() - 8 + plain);
            write_byte(word[plain], out);
            rest = &rest[plain + 1..];
        }
    }
    if rest.iter().all(|&byte| is_plain(byte)) {
        out.extend_from_slice(rest);
    } else {
        rest.iter().for_each(|&byte| write_byte(byte, out));
    }
    out.push(b'"');
}

fn is_plain(byte: u8) -> bool {
    (byte >= b' ') & (byte != b'"') & (byte != b'\\')
}

/// How many of a word's bytes come before its first quote, backslash or control character.
pub(super) fn plain_bytes(word: u64) -> usize {
    const EACH: u64 = u64::MAX / 255;
    let below = |word: u64, bound: u8| word.wrapping_sub(EACH * u64::from(bound)) & !word;
    let equal = |byte: u8| below(word ^ (EACH * u64::from(byte)), 1);
    (((below(word, b' ') | equal(b'"') | equal(b'\\')) & (EACH * 0x80)).trailing_zeros() / 8) as usize
}

#[inline(always)]
fn write_byte(byte: u8, out: &mut Vec<u8>) {
    let letter = match byte {
        b'"' | b'\\' => byte,
        b' '.. => return out.push(byte),
        b'\n' => b'n',
        b'\r' => b'r',
        b'\t' => b't',
        0x08 => b'b',
        0x0C => b'f',
        _ => return write_control(byte, out),
    };
    out.extend_from_slice(&[b'\\', letter]);
}

#[cold]
fn write_control(byte: u8, out: &mut Vec<u8>) {
    out.extend_from_slice(format!("\\u{byte:04x}").as_bytes());
}

/// Writes a string that needs no escape, such as a hash or a time.
#[inline]
pub(crate) fn write_plain(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}
