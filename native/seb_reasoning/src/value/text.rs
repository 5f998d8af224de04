//! Users' text made short, and safe for a terminal.

use std::borrow::Cow;
use std::fmt;

/// `text` in at most `max_chars` characters, with what a terminal would obey spelled out.
pub fn one_line(text: &str, max_chars: usize) -> String {
    shorten(&printable(&shorten(text, max_chars)), max_chars).into_owned()
}

/// At most `max_chars` characters, the last of them `…` if some were left out.
pub(crate) fn shorten(text: &str, max_chars: usize) -> Cow<'_, str> {
    if text.chars().nth(max_chars).is_none() {
        return text.into();
    }
    let end = max_chars.checked_sub(1).and_then(|kept| text.char_indices().nth(kept));
    end.map(|(end, _)| [&text[..end], "…"].concat().into()).unwrap_or_default()
}

/// Lines of text with what a terminal would obey spelled as `\u001b`, so that JSON stays the same JSON.
pub fn terminal_safe(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if c != '\n' && is_unprintable(c) {
            out += &format!("\\u{:04x}", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out
}

/// Spells out what is [unprintable](is_unprintable), line breaks included.
pub(crate) fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// Controls, line and direction overrides, and the two characters that XML forbids.
fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Users' text inside a message: quoted, escaped and cut short.
pub(crate) struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = &self.0[..self.0.floor_char_boundary(100)];
        write!(f, "{shown:?}{}", if shown.len() < self.0.len() { "..." } else { "" })
    }
}
