//! Arguments and maps of options into the core's types.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;
use std::path::PathBuf;
use std::time::Duration;

use rustler::{Decoder, MapIterator, Term};
use seb_reasoning::keys::{PublicKey, parse_key};
use seb_reasoning::store::Retention;
use seb_reasoning::subscription::Flow;
use seb_reasoning::{
    Config, Error, Page, Query, QueryType, Result, StartOptions, StepType, SubscribeOptions, Timestamp,
    TraceLevel, parse_word,
};

use crate::atoms;
use crate::reader::Reader;
use crate::term_kind::{describe, is_absent};

/// Reads one of a fixed set of words, given as an atom or as text.
macro_rules! word {
    ($reader:expr, $what:expr, $term:expr) => {
        $reader.text($what, $term).and_then(|text| seb_reasoning::parse_word($what, &text))
    };
}
pub(crate) use word;

/// A map of options. One that is `undefined` counts as absent, and one that is unknown is an error.
pub struct Options<'a> {
    given: Vec<(String, Term<'a>)>,
    known: Vec<&'static str>,
}

impl<'a> Options<'a> {
    const MOST: usize = 1000;

    pub fn new(reader: &Reader, map: Term<'a>) -> Result<Self> {
        let not_a_map = || Error::argument("the options", format!("must be a map, not {}", describe(map)));
        let pairs = MapIterator::new(map).ok_or_else(not_a_map)?;
        if map.map_size().is_ok_and(|size| size > Self::MOST) {
            return Err(Error::TooMany { what: "options", limit: Self::MOST });
        }
        let keys = MapIterator::new(map).into_iter().flatten().map(|(key, _)| key);
        reader.check_together("the options' names", keys.filter(|key| !key.is_atom()))?;
        let given = pairs.map(|(key, value)| Ok((reader.string("an option's name", key)?, value)));
        Ok(Self { given: given.collect::<Result<_>>()?, known: Vec::new() })
    }

    pub fn take<T>(
        &mut self,
        name: &'static str,
        read: impl FnOnce(&'static str, Term<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.known.push(name);
        let found = self.given.iter().position(|(key, _)| key == name).map(|at| self.given.swap_remove(at).1);
        found.filter(|value| !is_absent(*value)).map(|value| read(name, value)).transpose()
    }

    pub fn finish<T>(self, result: T) -> Result<T> {
        let Some((unknown, _)) = self.given.first() else { return Ok(result) };
        let problem = format!("is not an option here; use {}", self.known.join(", "));
        Err(Error::argument(unknown.chars().take(100).collect::<String>(), problem))
    }
}

pub fn count<'a, T: Decoder<'a>>(what: &'static str, term: Term<'a>) -> Result<T> {
    term.decode().map_err(|_| Error::argument(what, "must be a whole number, from 0 and not too large"))
}

pub fn optional<'a, T>(term: Term<'a>, read: impl FnOnce(Term<'a>) -> Result<T>) -> Result<Option<T>> {
    (!is_absent(term)).then(|| read(term)).transpose()
}

pub fn pair<'a>(what: &'static str, shape: &str, term: Term<'a>) -> Result<(Term<'a>, Term<'a>)> {
    term.decode().map_err(|_| Error::argument(what, format!("must be {shape}")))
}

pub fn path(reader: &Reader, what: &'static str, term: Term) -> Result<PathBuf> {
    Ok(PathBuf::from(OsStr::from_bytes(&reader.bytes(what, term)?)))
}

fn retention(reader: &Reader, map: Term) -> Result<Retention> {
    let mut options = Options::new(reader, map)?;
    let retention = Retention {
        max_age: options.take("max_age", milliseconds)?,
        max_bytes: options.take("max_bytes", count)?,
    };
    options.finish(retention)
}

pub fn milliseconds(what: &'static str, term: Term) -> Result<Duration> {
    if atoms::infinity() == term { Ok(Duration::MAX) } else { count(what, term).map(Duration::from_millis) }
}

pub fn level(reader: &Reader, what: &'static str, term: Term) -> Result<TraceLevel> {
    parse_word(what, &reader.text(what, term)?.replace('_', "-"))
}

/// `caller` is the identity of the calling process.
pub fn start<'a>(reader: &Reader, map: Term<'a>, caller: Term<'a>) -> Result<StartOptions> {
    let (mut options, text) = (Options::new(reader, map)?, |what, term| reader.string(what, term));
    let parent = |term| {
        let (kind, id) = pair("each of parents", "{Kind, Id}", term)?;
        Ok((word!(reader, "a parent's kind", kind)?, text("a parent's id", id)?))
    };
    let start = StartOptions {
        agent_id: options.take("agent_id", text)?.or(optional(caller, |agent| text("agent_id", agent))?),
        competency: options.take("competency", text)?,
        query: options.take("query", |_, term| Ok(reader.prose("the query", term)?.into_owned()))?,
        parents: options.take("parents", |what, term| reader.list(what, term, parent))?.unwrap_or_default(),
        run_id: options.take("run_id", text)?,
        owner: options.take("owner", owner)?,
        idle_timeout: options.take("idle_timeout", milliseconds)?,
    };
    options.finish(start)
}

pub fn owner(what: &'static str, term: Term) -> Result<Vec<u8>> {
    // As it prints, since a local pid's external form changes when the node takes a name.
    term.is_pid()
        .then(|| format!("{term:?}").into_bytes())
        .ok_or_else(|| Error::argument(what, "must be a pid"))
}

pub fn query(reader: &Reader, query_type: Term, data: Term) -> Result<Query> {
    let time = |what, term: Term| {
        term.decode().map(Timestamp).or_else(|_| Timestamp::parse(what, &reader.text(what, term)?))
    };
    match word!(reader, "the query type", query_type)? {
        QueryType::Open => Ok(Query::Open),
        QueryType::TimeRange => {
            let (from, to) = pair("a time range", "{From, To}", data)?;
            Ok(Query::TimeRange(time("the range's start", from)?, time("the range's end", to)?))
        }
        query_type => Query::parse(query_type, reader.string("the query's data", data)?),
    }
}

pub fn page(reader: &Reader, map: Term) -> Result<Page> {
    let mut options = Options::new(reader, map)?;
    let page = Page {
        after: options.take("after", |what, term| reader.string(what, term))?,
        limit: options.take("limit", count)?,
        newest_first: options
            .take("newest_first", |what, term| {
                term.decode().map_err(|_| Error::argument(what, "must be true or false"))
            })?
            .unwrap_or(false),
        max_trace_level: options.take("max_trace_level", |what, term| level(reader, what, term))?,
    };
    options.finish(page)
}

pub fn disclosure(reader: &Reader, map: Term) -> Result<Option<TraceLevel>> {
    let mut options = Options::new(reader, map)?;
    let level = options.take("max_trace_level", |what, term| level(reader, what, term))?;
    options.finish(level)
}

/// Also gives the size of a batch, if events are to be sent in lists, and where to read a cluster's stream from.
pub fn subscribe(
    reader: &Reader,
    mode: Term,
    map: Term,
) -> Result<(SubscribeOptions, Option<usize>, Option<u64>)> {
    let mut options = Options::new(reader, map)?;
    options.take("pid", |_, _| Ok(()))?;
    let flow = match (options.take("window", count)?, options.take("active", count)?) {
        (Some(_), Some(_)) => return Err(Error::argument("window", "cannot be given with active")),
        (window, active) => active.map(Flow::Credit).or(window.map(Flow::Window)).unwrap_or_default(),
    };
    let batch = options.take("batch", count)?;
    if batch == Some(0) {
        return Err(Error::argument("batch", "must be at least 1"));
    }
    let event_type = |term| word!(reader, "each of types", term);
    let step_type = |term| StepType::parse("each of step_types", &reader.text("each of step_types", term)?);
    let subscribe = SubscribeOptions {
        mode: word!(reader, "the mode", mode)?,
        from: options.take("from", count)?,
        types: options.take("types", |what, term| reader.list(what, term, event_type))?,
        step_types: options.take("step_types", |what, term| reader.list(what, term, step_type))?,
        run_id: options.take("run_id", |what, term| reader.string(what, term))?,
        max_trace_level: options.take("max_trace_level", |what, term| level(reader, what, term))?,
        scope: options.take("scope", |what, term| word!(reader, what, term))?.unwrap_or_default(),
        flow,
    };
    let stream_position = options.take("stream_position", count)?;
    options.finish((subscribe, batch, stream_position))
}

pub fn keys(reader: &Reader, what: &'static str, list: Term) -> Result<Vec<PublicKey>> {
    reader
        .list(what, list, |key| parse_key("each of trusted_keys", &reader.text("each of trusted_keys", key)?))
}

/// Also gives the names of the settings that mean nothing.
pub fn config(reader: &Reader, mut options: Options) -> Result<(Config, Vec<String>)> {
    let text = |what, term| reader.string(what, term);
    let path = |what, term| path(reader, what, term);

    let mut config = Config::new(options.take("data_dir", path)?.unwrap_or_default());
    config.origin = options.take("origin", text)?;
    config.retention = options.take("retention", |_, term| retention(reader, term))?.unwrap_or_default();
    config.signing_key_file = options.take("signing_key_file", path)?;
    config.default_agent = options.take("default_agent", text)?.unwrap_or(config.default_agent);
    config.trusted_keys =
        options.take("trusted_keys", |what, term| keys(reader, what, term))?.unwrap_or_default();
    for (name, time) in
        [("idle_timeout", &mut config.idle_timeout), ("queue_timeout", &mut config.queue_timeout)]
    {
        *time = options.take(name, milliseconds)?.unwrap_or(*time);
    }
    for (name, size) in [
        ("max_step_bytes", &mut config.limits.max_step_bytes),
        ("max_depth", &mut config.limits.max_depth),
        ("max_steps", &mut config.limits.max_steps),
        ("max_id_bytes", &mut config.limits.max_id_bytes),
        ("max_open_traces", &mut config.limits.max_open_traces),
        ("segment_bytes", &mut config.segment_bytes),
        ("queue_bytes", &mut config.queue_bytes),
    ] {
        *size = options.take(name, count)?.unwrap_or(*size);
    }
    Ok((config, options.given.into_iter().map(|(name, _)| name).collect()))
}
