//! JSON that stays text. A [`Json`] takes up to sixteen times the memory of its text, so large
//! input is checked once and then read in place, a piece at a time.

use std::borrow::Cow;

use super::parse::Parser;
use super::{Json, Object, walk};
use crate::{Error, Limits, Result};

/// The text of one value that is known to be valid.
#[derive(Debug, Clone, Copy)]
pub struct RawJson<'a>(pub(super) &'a str);

impl<'a> RawJson<'a> {
    /// Refuses what [`Json::parse`] refuses, with the same error, but builds nothing.
    pub fn check(text: &'a str, max_depth: usize) -> Result<Self> {
        let mut parser = Parser::of(text.trim_start_matches('\u{feff}'), max_depth);
        let raw = walk::check(&mut parser)?;
        parser.end().map(|()| raw)
    }

    /// For text that [`Json::canonical`] wrote.
    pub(crate) fn written(text: &'a str) -> Self {
        Self(text)
    }

    /// The items, if this is an array.
    pub fn items(self) -> Option<impl Iterator<Item = Self>> {
        self.parts(*b"[]", |parser| Some(parser.skip()))
    }

    /// The members in the order given, if this is an object.
    pub(crate) fn members(self) -> Option<impl Iterator<Item = (Cow<'a, str>, Self)>> {
        self.parts(*b"{}", |parser| Some((parser.key().ok()?, parser.skip())))
    }

    fn parts<T>(
        self,
        [opening, closing]: [u8; 2],
        read: impl Fn(&mut Parser<'a>) -> Option<T>,
    ) -> Option<impl Iterator<Item = T>> {
        let (mut parser, mut first) = (Parser::of(self.0, 0), true);
        let next = move || {
            let follows = parser.next_item(std::mem::take(&mut first), closing).ok()?;
            follows.then(|| read(&mut parser))?
        };
        (self.0.as_bytes().first() == Some(&opening)).then(|| std::iter::from_fn(next).fuse())
    }

    pub(crate) fn is_null(self) -> bool {
        self.0 == "null"
    }

    /// The value, but empty if it is an array or an object.
    pub(crate) fn shallow(self) -> Json<'a> {
        match self.0.as_bytes().first() {
            Some(b'[') => Json::Array(Vec::new()),
            Some(b'{') => Object::default().into(),
            _ => Parser::of(self.0, 0).value(0).unwrap_or_default(),
        }
    }

    /// What [`Json::canonical_within`] gives for the value. Text that is canonical is not copied.
    pub(crate) fn canonical_within(self, what: &'static str, limits: &Limits) -> Result<Cow<'a, str>> {
        let text = walk::canonical(self.0, limits.max_depth)?;
        if text.len() > limits.max_step_bytes {
            return Err(Error::TooLarge { what, limit: limits.max_step_bytes });
        }
        Ok(text)
    }
}
