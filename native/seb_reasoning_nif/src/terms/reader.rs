//! Terms into values, within the limits and the time that the scheduler allows.

use std::borrow::Cow;

use rustler::types::atom;
use rustler::{BigInt, Binary, MapIterator, Term};
use seb_reasoning::features::narration::Claim;
use seb_reasoning::formats::{ImportOptions, InputFormat, RUN_DEPTH, Recording};
use seb_reasoning::store::Effort;
use seb_reasoning::{Error, Json, Limits, Notation, Result, Step, Trace, file};

use super::atoms;
use super::budget::Budget;
use super::kind::{describe, is_absent};
use super::size::{Measurer, Size};

/// What these count as in a [`Budget`]: a term to read, a term to measure, a byte of JSON text to
/// parse, and a byte of a result.
const TERM_WORK: usize = 32;
const VISIT_WORK: usize = 8;
const PARSE_WORK: usize = 6;
const WRITE_WORK: usize = 2;

/// More than the largest call counts as, however it is written: in work, and in nodes and bytes.
const MOST_WORK: usize = 8 * Limits::MAX_CALL_BYTES;
const MOST_NODES: usize = 2 * Limits::MAX_CALL_BYTES;

/// How much of a value is read before the whole of it is measured.
const UNMEASURED_BYTES: usize = 32 << 10;

pub struct Reader {
    pub budget: Budget,
    pub limits: Limits,
}

/// How large one value may grow. Each node counts as a byte at least.
struct Allowance<'v> {
    what: &'static str,
    value: Term<'v>,
    max_bytes: usize,
    max_depth: usize,
    used: usize,
    check_at: usize,
}

impl<'v> Allowance<'v> {
    fn new(what: &'static str, value: Term<'v>, max_bytes: usize, max_depth: usize) -> Self {
        Self { what, value, max_bytes, max_depth, used: 0, check_at: max_bytes.min(UNMEASURED_BYTES) }
    }

    fn too_deep(&self) -> Error {
        Error::TooDeep { limit: self.max_depth }
    }
}

impl Reader {
    pub fn new(budget: Budget, limits: Limits) -> Self {
        Self { budget, limits }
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
        self.walk(term, max_depth, &mut Allowance::new(what, term, max_bytes, max_depth))
    }

    /// A value where an Erlang string is text.
    pub fn string_or_value<'a>(&self, what: &'static str, term: Term<'a>) -> Result<Json<'a>> {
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
        // Counting a long list would hold a normal scheduler.
        let may_count = self.budget.effort == Effort::Full;
        if may_count && list.list_length().is_ok_and(|length| length > self.limits.max_steps) {
            return Err(Error::TooMany { what: "steps", limit: self.limits.max_steps });
        }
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

    pub fn chat(&self, term: Term, format: Option<InputFormat>) -> Result<Recording> {
        let mut options = ImportOptions::new(&self.limits);
        options.format = format;
        if is_chardata(term) {
            return Recording::parse(&self.json_text("the chat", term)?, options);
        }
        let depth = self.limits.max_depth + RUN_DEPTH;
        Recording::new(
            self.value_within("the chat", term, Limits::MAX_CALL_BYTES, depth)?,
            Notation::Erlang,
            options,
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
        self.budget.charge(text.len() * PARSE_WORK)?;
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
        self.check_total_size(what, Some(list).filter(|list| list.list_get_cell().is_ok()))?;
        let mut items = Vec::new();
        while let Ok((head, tail)) = list.list_get_cell() {
            self.budget.charge(TERM_WORK)?;
            items.push(read(head)?);
            if self.budget.used() > MOST_WORK {
                return Err(Error::TooLarge { what, limit: Limits::MAX_CALL_BYTES });
            }
            list = tail;
        }
        if list.is_empty_list() { Ok(items) } else { Err(Error::argument(what, "must be a proper list")) }
    }

    /// A binary, or characters and binaries in lists of any depth.
    pub fn bytes<'a>(&self, what: &'static str, term: Term<'a>) -> Result<Cow<'a, [u8]>> {
        let mut allowance = Allowance::new(what, term, Limits::MAX_CALL_BYTES, 0);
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
        if let Ok(binary) = Binary::from_term(term) {
            return self.spend(binary.len() + 1, allowance).map(|()| Json::bytes(binary.as_slice()));
        }
        let is_map = term.is_map();
        if !is_map && !term.is_list() {
            return self.scalar(term, allowance);
        }
        let below = depth.checked_sub(1).ok_or_else(|| allowance.too_deep())?;
        if is_map { self.walk_map(term, below, allowance) } else { self.walk_list(term, below, allowance) }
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
        if list.is_empty_list() { Ok(Json::Array(items)) } else { Err(not_json("it is an improper list")) }
    }

    fn key<'a>(&self, key: Term<'a>, allowance: &mut Allowance) -> Result<Cow<'a, str>> {
        if key.is_atom() {
            let name = atom_name(key)?;
            return self.spend(name.len(), allowance).map(|()| name);
        }
        let wrong = |found| not_json(&format!("a key must be an atom or a UTF-8 binary, not {found}"));
        let binary = Binary::from_term(key).map_err(|_| wrong(describe(key)))?;
        self.spend(binary.len(), allowance)?;
        str::from_utf8(binary.as_slice()).map(Cow::Borrowed).map_err(|_| wrong("other bytes"))
    }

    fn scalar<'a>(&self, term: Term<'a>, allowance: &mut Allowance) -> Result<Json<'a>> {
        self.spend(1, allowance)?;
        if term.is_atom() {
            self.atom(term, allowance)
        } else if let Ok(number) = term.decode::<i64>() {
            Ok(Json::integer(number.into()))
        } else if let Ok(number) = term.decode() {
            Ok(Json::Number(number))
        } else if term.is_number() {
            self.big_integer(term, allowance)
        } else {
            Err(not_json(&format!("it is {}", describe(term))))
        }
    }

    fn atom<'a>(&self, term: Term<'a>, allowance: &mut Allowance) -> Result<Json<'a>> {
        if atom::true_() == term || atom::false_() == term {
            Ok((atom::true_() == term).into())
        } else if is_absent(term) {
            Ok(Json::Null)
        } else {
            let name = atom_name(term)?;
            self.spend(name.len(), allowance).map(|()| Json::String(name))
        }
    }

    fn big_integer<'a>(&self, term: Term<'a>, allowance: &mut Allowance) -> Result<Json<'a>> {
        self.budget.require_dirty_scheduler()?;
        let number: BigInt = term.decode().map_err(|_| Error::value("it is a number that cannot be read"))?;
        // A digit is under four bits, so this refuses only what is surely too long.
        let limit = Limits::MAX_INTEGER_DIGITS;
        if number.bits() > 4 * limit as u64 {
            return Err(Error::TooLarge { what: "an integer in decimal", limit });
        }
        let decimal = number.to_string();
        self.spend(decimal.len(), allowance)?;
        self.budget.charge(decimal.len() * WRITE_WORK)?;
        Json::big_integer(decimal.into())
    }

    fn spend(&self, bytes: usize, allowance: &mut Allowance) -> Result<()> {
        allowance.used += bytes;
        if allowance.used > allowance.check_at {
            self.check(allowance)?;
        }
        self.budget.charge(bytes + TERM_WORK)
    }

    #[cold]
    fn check(&self, allowance: &mut Allowance) -> Result<()> {
        if allowance.used > allowance.max_bytes {
            return Err(Error::TooLarge { what: allowance.what, limit: allowance.max_bytes });
        }
        allowance.check_at = allowance.max_bytes;
        self.measure(allowance.what, [allowance.value], allowance.max_bytes, 1).map(drop)
    }

    /// Refuses terms that together have more than `limit` nodes, at a cost that does not grow with
    /// how often their parts are repeated. Gives their size, unless a part hides its own.
    pub fn measure<'a>(
        &self,
        what: &'static str,
        terms: impl IntoIterator<Item = Term<'a>>,
        limit: usize,
        bytes_per_node: usize,
    ) -> Result<Option<usize>> {
        let most_visits = self.budget.left() / VISIT_WORK;
        match (Measurer { bytes_per_node, most_nodes: limit, most_visits }).measure(terms) {
            Size::Exactly(nodes) => Ok(Some(nodes)),
            Size::Hidden => Ok(None),
            Size::TooLarge => Err(Error::TooLarge { what, limit }),
            Size::TooManyVisits => self.budget.charge(usize::MAX).map(|()| None),
        }
    }

    /// Refuses values that are each read by themselves, if no call can hold them all.
    pub fn check_total_size<'a>(
        &self,
        what: &'static str,
        terms: impl IntoIterator<Item = Term<'a>>,
    ) -> Result<()> {
        match self.measure(what, terms, MOST_NODES, 1) {
            Err(Error::TooLarge { .. }) => Err(Error::TooLarge { what, limit: Limits::MAX_CALL_BYTES }),
            // Reading them counts as no less, so it would be begun in vain.
            Ok(Some(size)) if size > self.budget.left() => self.budget.charge(size),
            outcome => outcome.map(drop),
        }
    }

    pub fn charge_nodes(&self, nodes: usize) -> Result<()> {
        self.budget.charge(nodes.saturating_mul(TERM_WORK))
    }

    /// For a trace whose bodies are about to be made into terms.
    pub fn charge_bodies(&self, trace: &Trace) -> Result<()> {
        let bodies = trace.steps.iter().filter_map(|step| step.body.as_ref()).chain(&trace.query);
        self.budget.charge(bodies.map(|body| body.json().len()).sum::<usize>().saturating_mul(WRITE_WORK))
    }
}

fn not_json(problem: &str) -> Error {
    Error::value(format!("{problem}; convert it with seb_reasoning:plain/1, or set values to plain"))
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
