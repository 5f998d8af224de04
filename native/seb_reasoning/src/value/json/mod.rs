//! JSON values in their stored form, and their canonical text (RFC 8785).

mod convert;
mod cut_characters;
mod erlang_text;
mod error_details;
mod near_json;
mod parse;
mod raw;
mod tagged;
mod walk;
mod write;

use std::borrow::Cow;
use std::cmp::Ordering;

pub(crate) use cut_characters::replace_cut_characters;
pub(crate) use erlang_text::read_as_text;
pub(crate) use parse::fault;
pub use parse::{Document, FileError};
pub use raw::RawJson;
pub use tagged::Meaning;
pub(crate) use write::{write_plain, write_string};

use super::text::Quoted;

/// A JSON value. Strings are borrowed from the input where possible.
#[derive(Debug, Clone, Default, PartialEq)]
#[allow(missing_docs, reason = "JSON's own types")]
pub enum Json<'a> {
    #[default]
    Null,
    Bool(bool),
    /// Finite: JSON has no other numbers, and one that is not is written as `null`.
    Number(f64),
    String(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Object<'a>),
}

/// A key with its value.
pub type Member<'a> = (Cow<'a, str>, Json<'a>);

/// The members of an object: in canonical order, each key once.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Object<'a>(Vec<Member<'a>>);

impl<'a> Object<'a> {
    /// Sorts members that a user gave. The error says which key is repeated.
    pub(crate) fn new(mut members: Vec<Member<'a>>) -> Result<Self, String> {
        sort_members(&mut members).map(|()| Self(members))
    }

    /// The members, in canonical order.
    pub fn members(&self) -> &[Member<'a>] {
        &self.0
    }

    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<&Json<'a>> {
        self.find(key).map(|at| &self.0[at].1)
    }

    /// The value under `key`, to change.
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Json<'a>> {
        self.find(key).map(|at| &mut self.0[at].1)
    }

    /// Sets `key`, replacing any value it has.
    pub fn insert(&mut self, key: &'a str, value: impl Into<Json<'a>>) {
        match self.position(key) {
            Ok(at) => self.0[at].1 = value.into(),
            Err(at) => self.0.insert(at, (key.into(), value.into())),
        }
    }

    /// Takes out the value under `key`.
    pub fn remove(&mut self, key: &str) -> Option<Json<'a>> {
        self.find(key).map(|at| self.0.remove(at).1)
    }

    /// Sets `key` of `holder` to this, unless this is empty.
    pub(crate) fn put_into(self, holder: &mut Self, key: &'a str) {
        if !self.0.is_empty() {
            holder.insert(key, Json::literal(self));
        }
    }

    /// Likewise, but if `key` is taken, with as many `_` after it as make it free.
    pub(crate) fn put_into_free_key(self, holder: &mut Self, key: &str) {
        let mut key = key.to_owned();
        while !self.0.is_empty() {
            match holder.position(&key) {
                Ok(_) => key.push('_'),
                Err(at) => return holder.0.insert(at, (key.into(), Json::literal(self))),
            }
        }
    }

    /// Adds the members of `other` whose keys are free, and gives back the rest.
    pub(crate) fn take_in(&mut self, other: Self) -> Self {
        let (free, taken): (Vec<_>, _) = other.0.into_iter().partition(|(key, _)| self.get(key).is_none());
        self.0.extend(free);
        self.0.sort_by(|a, b| utf16_order(&a.0, &b.0));
        Self(taken)
    }

    /// Sets each of its keys in `holder`.
    pub(crate) fn put_over(self, holder: &mut Self) {
        let below = std::mem::replace(holder, self);
        holder.take_in(below);
    }

    pub(crate) fn into_owned(self) -> Object<'static> {
        Object(self.0.into_iter().map(|(key, value)| (key.into_owned().into(), value.into_owned())).collect())
    }

    pub(crate) fn retain(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.0.retain(|(key, _)| is_kept(key));
    }

    /// Makes every value null but those whose key `is_public`.
    pub(crate) fn withhold_all_but(&mut self, is_public: impl Fn(&str) -> bool) {
        for (_, value) in self.0.iter_mut().filter(|(key, _)| !is_public(key)) {
            *value = Json::Null;
        }
    }

    /// Makes an object of fields. A key that is given again takes the later value, as with [`insert`](Self::insert).
    pub fn of(fields: impl IntoIterator<Item = (&'a str, Json<'a>)>) -> Self {
        Self::of_members(fields.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    /// Likewise, of those fields that are not null.
    pub fn of_given(fields: impl IntoIterator<Item = (&'a str, Json<'a>)>) -> Self {
        Self::of(fields.into_iter().filter(|(_, value)| *value != Json::Null))
    }

    /// Not generic, so that its sort is compiled once and not for each caller.
    fn of_members(mut members: Vec<Member<'a>>) -> Self {
        if !members.is_sorted_by(|a, b| utf16_order(&a.0, &b.0).is_lt()) {
            members.sort_by(|a, b| utf16_order(&a.0, &b.0));
            members.dedup_by(|later, kept| {
                let is_repeated = later.0 == kept.0;
                if is_repeated {
                    std::mem::swap(later, kept);
                }
                is_repeated
            });
        }
        Self(members)
    }

    /// Like [`position`](Self::position), but quicker in the small objects that most are.
    #[inline]
    fn find(&self, key: &str) -> Option<usize> {
        if self.0.len() <= 16 {
            // Many keys are of one length, and comparing those whole is a call.
            let first = key.as_bytes().first();
            self.0
                .iter()
                .position(|(own, _)| own.len() == key.len() && own.as_bytes().first() == first && own == key)
        } else {
            self.position(key).ok()
        }
    }

    fn position(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|member| utf16_order(&member.0, key))
    }
}

/// Puts members in canonical order. The error says which key is repeated.
fn sort_members<T>(members: &mut [(Cow<str>, T)]) -> Result<(), String> {
    members.sort_unstable_by(|a, b| utf16_order(&a.0, &b.0));
    match members.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(format!("the key {} appears twice", Quoted(&pair[0].0))),
        None => Ok(()),
    }
}

/// Orders keys by UTF-16 code units. That is the order of their UTF-8 bytes, except that
/// U+E000 to U+FFFF (lead bytes EE and EF) come after the characters beyond them.
pub(crate) fn utf16_order(a: &str, b: &str) -> Ordering {
    let rank = |byte: u8| u16::from(byte) + if matches!(byte, 0xEE | 0xEF) { 0x100 } else { 0 };
    match a.bytes().zip(b.bytes()).find(|(x, y)| x != y) {
        Some((x, y)) => rank(x).cmp(&rank(y)),
        None => a.len().cmp(&b.len()),
    }
}

impl<'a> Json<'a> {
    /// An object of fields. A key that is given again takes the later value.
    pub fn object(fields: impl IntoIterator<Item = (&'a str, Json<'a>)>) -> Self {
        Self::Object(Object::of(fields))
    }

    /// An array of anything that converts.
    pub fn array(items: impl IntoIterator<Item = impl Into<Json<'a>>>) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }

    /// The value under `key`, if this is an object that has it.
    pub fn get(&self, key: &str) -> Option<&Json<'a>> {
        match self {
            Self::Object(object) => object.get(key),
            _ => None,
        }
    }

    /// Sets `key`, if this is an object.
    pub fn insert(&mut self, key: &'a str, value: impl Into<Self>) {
        if let Self::Object(object) = self {
            object.insert(key, value);
        }
    }

    /// Takes out the value under `key`, if this is an object that has it.
    pub(crate) fn remove(&mut self, key: &str) -> Option<Self> {
        if let Self::Object(object) = self { object.remove(key) } else { None }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The items, if this is an array.
    pub fn as_array(&self) -> Option<&[Json<'a>]> {
        match self {
            Self::Array(items) => Some(items),
            _ => None,
        }
    }

    /// The number, if this is one.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            _ => None,
        }
    }

    /// The number, if it is whole, exact and fits `T`.
    pub fn as_integer<T: TryFrom<i64>>(&self) -> Option<T> {
        let number = self.as_f64()?;
        let whole = number.fract() == 0.0 && number.abs() <= tagged::MAX_SAFE_INTEGER as f64;
        whole.then(|| T::try_from(number as i64).ok())?
    }

    /// What sort of value this is, for a message.
    pub fn describe(&self) -> &'static str {
        match (self, self.meaning()) {
            (_, Meaning::Bytes(_)) => "a binary that is not UTF-8",
            (Self::Null, _) => "null",
            (Self::Bool(_), _) => "a boolean",
            (Self::Number(_), _) | (_, Meaning::Integer(_)) => "a number",
            (Self::String(_), _) => "text",
            (Self::Array(_), _) => "a list",
            (Self::Object(_), _) => "an object",
        }
    }

    /// The same value, borrowing nothing.
    pub fn into_owned(self) -> Json<'static> {
        match self {
            Self::Null => Json::Null,
            Self::Bool(value) => Json::Bool(value),
            Self::Number(number) => Json::Number(number),
            Self::String(text) => Json::String(text.into_owned().into()),
            Self::Array(items) => Json::Array(items.into_iter().map(Self::into_owned).collect()),
            Self::Object(object) => Json::Object(object.into_owned()),
        }
    }
}
