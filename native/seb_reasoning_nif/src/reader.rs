//! Terms into values, within the limits and the time that the scheduler allows.

use std::borrow::Cow;
use std::cell::Cell;

use rustler::types::atom;
use rustler::{BigInt, Binary, MapIterator, Term, TermType};
use seb_reasoning::narration::Claim;
use seb_reasoning::store::{Effort, Retry};
use seb_reasoning::{Error, Json, Limits, Notation, Result, Step, chat, file};

use crate::atoms;

/// Work is counted in bytes of text. This much takes a few hundred microseconds at worst.
const QUICK_WORK: usize = 48 << 10;
/// What one term, and one byte of JSON text to parse, count as.
const TERM_WORK: usize = 32;
const PARSE_WORK: usize = 6;

/// More than the largest call counts as, however it is written.
const MOST_WORK: usize = 8 * Limits::MAX_CALL_BYTES;

pub struct Reader {
    pub effort: Effort,
    pub limits: Limits,
    work: Cell<usize>,
}

/// How large one value may grow. Counting as it is walked also stops a term that shares its parts
/// and would take for ever to write out.
struct Allowance {
    what: &'static str,
    max_bytes: usize,
    max_depth: usize,
    used: usize,
}

impl Reader {
    pub fn new(effort: Effort, limits: Limits) -> Self {
        Self { effort, limits, work: Cell::new(0) }
    }

    pub fn percent_of_timeslice(&self) -> i32 {
        1 + (self.work.get().min(QUICK_WORK) * 30 / QUICK_WORK) as i32
    }

    /// A value of a step's size.
    pub fn value<'a>(&self, what: &'static str, term: Term<'a>) -> Result<Json<'a>> {
        self.value_within(what, term, self.limits.max_step_bytes, self.limits.max_depth)
    }

    pub fn value_within<'a>(
        &self,
        what: &'static str,
        term: Term<'a>,
        max_bytes: usize,
        max_depth: usize,
    ) -> Result<Json<'a>> {
        self.walk(term, max_depth, &mut Allowance { what, max_bytes, max_depth, used: 0 })
    }

    /// A value where an Erlang string is text.
    pub fn prose<'a>(&self, what: &'static str, term: Term<'a>) -> Result<Json<'a>> {
        let mut value = self.value(what, term)?;
        value.read_string_as_text();
        Ok(value)
    }

    pub fn step(&self, term: Term) -> Result<Step> {
        if is_chardata(term) {
            Step::parse(&self.json_text("the step", term)?, &self.limits)
        } else {
            Step::new(self.value("the step", term)?, Notation::Erlang, &self.limits)
        }
    }

    /// The steps of a trace that is recorded in one call. A short list can repeat one large term.
    pub fn steps(&self, list: Term) -> Result<Vec<Step>> {
        let mut bytes = 0;
        self.list("the steps", list, |term| {
            let step = self.step(term)?;
            bytes += step.body().json().len();
            if bytes > Limits::MAX_CALL_BYTES {
                Err(Error::TooLarge { what: "the trace", limit: Limits::MAX_CALL_BYTES })
            } else {
                Ok(step)
            }
        })
    }

    pub fn chat(&self, term: Term) -> Result<Vec<Step>> {
        if is_chardata(term) {
            return chat::parse(&self.json_text("the chat", term)?, &self.limits);
        }
        let depth = self.limits.max_depth + chat::CHAT_DEPTH;
        chat::steps(
            self.value_within("the chat", term, Limits::MAX_CALL_BYTES, depth)?,
            Notation::Erlang,
            &self.limits,
        )
    }

    pub fn claims(&self, term: Term) -> Result<Vec<Claim>> {
        if is_chardata(term) {
            let text = self.json_text("the claims", term)?;
            return Claim::parse_all(&file::decode(&text)?, &self.limits).map_err(|located| located.error);
        }
        Claim::all_in(self.value("the claims", term)?, Notation::Erlang)
    }

    pub fn json_text<'a>(&self, what: &'static str, term: Term<'a>) -> Result<Cow<'a, [u8]>> {
        let text = self.bytes(what, term)?;
        self.charge(text.len() * PARSE_WORK)?;
        Ok(text)
    }

    /// A binary, a string, deep or not, or an atom.
    pub fn text<'a>(&self, what: &'static str, term: Term<'a>) -> Result<Cow<'a, str>> {
        let not_utf8 = || Error::argument(what, "is not UTF-8");
        if term.is_atom() && !is_absent(term) {
            return atom_name(term);
        }
        match self.bytes(what, term)? {
            Cow::Borrowed(bytes) => str::from_utf8(bytes).map(Cow::Borrowed).map_err(|_| not_utf8()),
            Cow::Owned(bytes) => String::from_utf8(bytes).map(Cow::Owned).map_err(|_| not_utf8()),
        }
    }

    pub fn string(&self, what: &'static str, term: Term) -> Result<String> {
        self.text(what, term).map(Cow::into_owned)
    }

    /// Each item of a proper list.
    pub fn list<'a, T>(
        &self,
        what: &'static str,
        mut list: Term<'a>,
        mut read: impl FnMut(Term<'a>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while let Ok((head, tail)) = list.list_get_cell() {
            self.charge(TERM_WORK)?;
            items.push(read(head)?);
            if self.work.get() > MOST_WORK {
                return Err(Error::TooLarge { what, limit: Limits::MAX_CALL_BYTES });
            }
            list = tail;
        }
        if list.is_empty_list() { Ok(items) } else { Err(Error::argument(what, "must be a proper list")) }
    }

    /// A binary, or characters and binaries in lists of any depth.
    pub fn bytes<'a>(&self, what: &'static str, term: Term<'a>) -> Result<Cow<'a, [u8]>> {
        let mut allowance = Allowance { what, max_bytes: Limits::MAX_CALL_BYTES, max_depth: 0, used: 0 };
        if let Ok(binary) = Binary::from_term(term) {
            self.spend(binary.len(), &mut allowance)?;
            return Ok(binary.as_slice().into());
        }
        let not_text = |found| {
            Error::argument(
                what,
                format!(
                    "must be a binary or a string, not {}{}",
                    describe(found),
                    if found.is_list() { " of other things" } else { "" }
                ),
            )
        };
        let (mut bytes, mut pending) =
            (Vec::new(), vec![Some(term).filter(|term| term.is_list()).ok_or_else(|| not_text(term))?]);
        while let Some(next) = pending.pop() {
            if let Ok((head, tail)) = next.list_get_cell() {
                self.spend(1, &mut allowance)?;
                pending.extend([tail, head]);
            } else if let Some(character) = next.decode().ok().and_then(char::from_u32) {
                bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            } else if let Ok(binary) = Binary::from_term(next) {
                self.spend(binary.len(), &mut allowance)?;
                bytes.extend_from_slice(&binary);
            } else if !next.is_empty_list() {
                return Err(not_text(term));
            }
        }
        Ok(bytes.into())
    }

    fn walk<'a>(&self, term: Term<'a>, depth: usize, allowance: &mut Allowance) -> Result<Json<'a>> {
        match term.get_type() {
            TermType::Map | TermType::List if depth == 0 => {
                Err(Error::TooDeep { limit: allowance.max_depth })
            }
            TermType::Map => self.walk_map(term, depth - 1, allowance),
            TermType::List => self.walk_list(term, depth - 1, allowance),
            _ => self.scalar(term, allowance),
        }
    }

    fn walk_map<'a>(&self, map: Term<'a>, depth: usize, allowance: &mut Allowance) -> Result<Json<'a>> {
        self.spend(1, allowance)?;
        let mut members = Vec::with_capacity(8);
        for (key, value) in MapIterator::new(map).into_iter().flatten() {
            let key = self.key(key, allowance)?;
            let value = self.walk(value, depth, allowance).map_err(|error| error.within(&*key))?;
            members.push((key, value));
        }
        Json::map(members)
    }

    fn walk_list<'a>(&self, mut list: Term<'a>, depth: usize, allowance: &mut Allowance) -> Result<Json<'a>> {
        self.spend(1, allowance)?;
        let mut items = Vec::new();
        while let Ok((head, tail)) = list.list_get_cell() {
            items.push(self.walk(head, depth, allowance).map_err(|error| error.within(items.len()))?);
            list = tail;
        }
        if list.is_empty_list() {
            Ok(Json::Array(items))
        } else {
            Err(Error::value("it is an improper list"))
        }
    }

    // Kept out of the recursive functions, whose stack frames must stay small.
    #[inline(never)]
    fn key<'a>(&self, key: Term<'a>, allowance: &mut Allowance) -> Result<Cow<'a, str>> {
        if key.is_atom() {
            let name = atom_name(key)?;
            return self.spend(name.len(), allowance).map(|()| name);
        }
        let wrong = |found| Error::value(format!("a key must be an atom or a UTF-8 binary, not {found}"));
        let binary = Binary::from_term(key).map_err(|_| wrong(describe(key)))?;
        self.spend(binary.len(), allowance)?;
        str::from_utf8(binary.as_slice()).map(Cow::Borrowed).map_err(|_| wrong("other bytes"))
    }

    #[inline(never)]
    fn scalar<'a>(&self, term: Term<'a>, allowance: &mut Allowance) -> Result<Json<'a>> {
        if let Ok(binary) = Binary::from_term(term) {
            return self.spend(binary.len() + 1, allowance).map(|()| Json::bytes(binary.as_slice()));
        }
        self.spend(1, allowance)?;
        let unsupported = || Error::value(format!("it is {}", describe(term)));
        match term.get_type() {
            TermType::Atom if atom::true_() == term => Ok(true.into()),
            TermType::Atom if atom::false_() == term => Ok(false.into()),
            TermType::Atom if is_absent(term) => Ok(Json::Null),
            TermType::Atom => {
                let name = atom_name(term)?;
                self.spend(name.len(), allowance).map(|()| Json::String(name))
            }
            TermType::Float => term.decode().map(Json::Number).map_err(|_| unsupported()),
            TermType::Integer => match term.decode::<i64>() {
                Ok(number) => Ok(Json::integer(number.into())),
                Err(_) => {
                    self.charge(QUICK_WORK)?;
                    let number: BigInt = term.decode().map_err(|_| unsupported())?;
                    // A digit is under four bits, so this refuses only what is surely too long.
                    let limit = Limits::MAX_INTEGER_DIGITS;
                    if number.bits() > 4 * limit as u64 {
                        return Err(Error::TooLarge { what: "an integer in decimal", limit });
                    }
                    let decimal = number.to_string();
                    self.spend(decimal.len(), allowance)?;
                    Json::big_integer(decimal.into())
                }
            },
            _ => Err(unsupported()),
        }
    }

    fn spend(&self, bytes: usize, allowance: &mut Allowance) -> Result<()> {
        allowance.used += bytes;
        if allowance.used > allowance.max_bytes {
            return Err(Error::TooLarge { what: allowance.what, limit: allowance.max_bytes });
        }
        self.charge(bytes + TERM_WORK)
    }

    fn charge(&self, work: usize) -> Result<()> {
        self.work.set(self.work.get().saturating_add(work));
        let too_slow = self.effort == Effort::Quick && self.work.get() > QUICK_WORK;
        if too_slow { Err(Error::Retry(Retry::OnCpu)) } else { Ok(()) }
    }
}

pub fn is_absent(term: Term) -> bool {
    atoms::undefined() == term || atoms::nil() == term || atoms::null() == term
}

/// Whether a term is JSON text, as against a map or a list of maps.
fn is_chardata(term: Term) -> bool {
    term.is_binary()
        || term.list_get_cell().is_ok_and(|(head, _)| head.is_integer() || head.is_binary() || head.is_list())
}

pub fn atom_name(atom: Term) -> Result<Cow<'static, str>> {
    if let Some(name) = atoms::common_name(atom) {
        return Ok(name.into());
    }
    // Before NIF version 2.17, only the external format spells an atom that is not Latin-1.
    atom.atom_to_string().map(Cow::Owned).or_else(|_| match atom.to_binary().as_slice() {
        [131, 118, _, _, name @ ..] | [131, 119, _, name @ ..] => {
            Ok(String::from_utf8_lossy(name).into_owned().into())
        }
        _ => Err(Error::value("it is an atom that cannot be read")),
    })
}

pub fn describe(term: Term) -> &'static str {
    match term.get_type() {
        TermType::Atom if is_absent(term) => "undefined",
        TermType::Atom => "an atom",
        TermType::Binary if term.is_binary() => "a binary",
        TermType::Binary => "a bitstring",
        TermType::Fun => "a fun",
        TermType::List => "a list",
        TermType::Map => "a map",
        TermType::Integer => "an integer",
        TermType::Float => "a float",
        TermType::Pid => "a pid",
        TermType::Port => "a port",
        TermType::Ref => "a reference",
        TermType::Tuple => "a tuple",
        TermType::Unknown => "an unknown term",
    }
}
