//! Reading a bundle. Each value has one spelling, and a field that would go unchecked is refused.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::{Bundle, Proof, invalid};
use crate::hash::{Digest, Hex};
use crate::json::Json;
use crate::keys::Signed;
use crate::step::{Notation, Step, TraceLevel};
use crate::trace::{Header, Parent, RecordedStep, Seal, TRACE_VERSION, Target, Trace};
use crate::{Body, Error, Limits, Result, Timestamp, file};

impl Bundle {
    /// The deepest that a bundle can be.
    pub const MAX_DEPTH: usize = Limits::CEILING.max_depth + 3;

    /// Whether text that is either an id or a bundle is meant as a bundle.
    pub fn is_meant(text: &[u8], limits: &Limits) -> bool {
        text.len() > limits.max_id_bytes
            || file::decode(text).is_ok_and(|text| text.contains("\"steps_hash\""))
    }

    /// Reads a file that holds one bundle. Nothing is [verified](Self::verify) yet.
    pub fn parse(text: &[u8]) -> Result<Self> {
        Self::from_json(&Json::parse(file::decode(text)?.as_bytes(), Self::MAX_DEPTH)?)
    }

    /// Undoes [`to_json`](Self::to_json). Nothing is [verified](Self::verify) yet.
    pub fn from_json(json: &Json) -> Result<Self> {
        fields(json, |bundle| {
            let (trace_id, header) = bundle.take("trace", |trace| fields(trace, header))?;
            let seal = Seal { trace_id, header, signature: bundle.take("signature", signed)? };
            let query = bundle.take("query", query)?;
            let step = |position, item: &Json| fields(item, |item| step(position, item, "step"));
            let trace = Trace::sealed(seal, query, bundle.take("steps", |steps| list(steps, step))?);
            Ok(Self { trace, proof: bundle.take("proof", proof)? })
        })
    }
}

pub(super) fn version(json: &Json) -> Result<u32> {
    need(json.as_integer().filter(|&given| given == TRACE_VERSION), "1, the version this release reads")
}

pub(super) fn header(trace: &mut Fields) -> Result<(Digest, Header)> {
    trace.take("version", version)?;
    let header = Header {
        origin: trace.take("origin", text)?,
        run_id: trace.take("run_id", text)?,
        agent_id: trace.take("agent_id", text)?,
        competency: trace.take("competency", text)?,
        sequence_no: trace.take("sequence_no", count)?,
        created_at: trace.take("created_at", time)?,
        duration_ms: trace.take("duration_ms", count)?,
        status: trace.take("status", |status| need(text(status)?.parse().ok(), "completed or abandoned"))?,
        query_hash: trace.take("query_hash", |hash| nullable(hash, hex))?,
        step_count: trace.take("step_count", count)?,
        steps_hash: trace.take("steps_hash", hex)?,
        parents: trace.take("parents", parents)?,
    };
    Ok((trace.take("trace_id", hex)?, header))
}

pub(super) fn query(json: &Json) -> Result<Option<Body>> {
    nullable(json, |query| fields(query, |query| body(query.take("salt", hex)?, query.take("text", Ok)?)))
}

pub(super) fn parents(json: &Json) -> Result<Vec<Parent>> {
    list(json, |_, item| parent(item))
}

fn parent(json: &Json) -> Result<Parent> {
    fields(json, |parent| {
        let kind = parent.take("kind", |kind| need(text(kind)?.parse().ok(), "a kind of parent"))?;
        if json.get("trace_id").is_some() {
            return Ok(Parent { kind, target: Target::Sealed(parent.take("trace_id", hex)?) });
        }
        let index = parent.take("step_index", |index| nullable(index, count))?;
        let hash = parent.take("step_hash", |hash| nullable(hash, hex))?;
        if index.is_some() != hash.is_some() {
            return Err(invalid("must have both step_index and step_hash, or neither"));
        }
        let (origin, run_id) = (parent.take("origin", text)?, parent.take("run_id", text)?);
        Ok(Parent { kind, target: Target::Open { origin, run_id, step: index.zip(hash) } })
    })
}

pub(super) fn step(position: usize, step: &mut Fields, body_key: &'static str) -> Result<RecordedStep> {
    step.take("index", |index| {
        need(index.as_integer().filter(|&index: &usize| index == position), "the step's place in the list")
    })?;
    let (salt, value) = (step.take("salt", |salt| nullable(salt, hex))?, step.take(body_key, Ok)?);
    if salt.is_some() == (*value == Json::Null) {
        return Err(invalid(format!("must have both {body_key} and salt, or neither")));
    }
    // A step that this release cannot read is evidence all the same, but of no known level.
    let known = Step::new(value.clone(), Notation::Json, &Limits::CEILING).ok();
    Ok(RecordedStep {
        timestamp: step.take("timestamp", time)?,
        step_hash: step.take("step_hash", hex)?,
        step_type: known.as_ref().map(|known| known.step_type.clone()),
        level: known.as_ref().map_or(TraceLevel::Restricted, |known| known.level),
        symbols: known.map(|known| known.symbols).unwrap_or_default(),
        body: salt.map(|salt| body(salt, value)).transpose()?,
    })
}

fn proof(json: &Json) -> Result<Proof> {
    let leaf = |leaf: &Json| {
        need(
            BASE64.decode(text(leaf)?).ok().and_then(|bytes| String::from_utf8(bytes).ok()),
            "JSON in base64",
        )
    };
    let node = |_, node: &Json| need(Digest::from_base64(&text(node)?), "a hash in base64");
    fields(json, |proof| {
        Ok(Proof {
            leaf: proof.take("leaf", leaf)?,
            index: proof.take("index", count)?,
            path: proof.take("path", |path| list(path, node))?,
            checkpoint: proof.take("checkpoint", text)?,
            public_key: proof.take("public_key", hex)?,
        })
    })
}

pub(super) fn signed(json: &Json) -> Result<Signed> {
    fields(json, |signed| {
        Ok(Signed { public_key: signed.take("public_key", hex)?, value: signed.take("value", hex)? })
    })
}

fn body(salt: Hex<16>, value: &Json) -> Result<Body> {
    Body::with_salt(salt, "a step or query", value, &Limits::CEILING)
}

pub(super) struct Fields<'j, 'a> {
    object: &'j Json<'a>,
    taken: Vec<&'static str>,
}

impl<'j, 'a> Fields<'j, 'a> {
    pub(super) fn take<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&'j Json<'a>) -> Result<T>,
    ) -> Result<T> {
        self.taken.push(key);
        self.object
            .get(key)
            .ok_or_else(|| invalid("is missing"))
            .and_then(read)
            .map_err(|error| error.within(key))
    }
}

pub(super) fn fields<'j, 'a, T>(
    json: &'j Json<'a>,
    read: impl FnOnce(&mut Fields<'j, 'a>) -> Result<T>,
) -> Result<T> {
    let Json::Object(object) = json else { return Err(wrong("an object")) };
    let mut fields = Fields { object: json, taken: Vec::new() };
    let result = read(&mut fields)?;
    match object.members().iter().find(|(key, _)| !fields.taken.contains(&&**key)) {
        Some((key, _)) => Err(invalid("is not part of a bundle, and nothing vouches for it").within(&**key)),
        None => Ok(result),
    }
}

pub(super) fn list<T>(json: &Json, read: impl Fn(usize, &Json) -> Result<T>) -> Result<Vec<T>> {
    let items = need(json.as_array(), "a list")?.iter().enumerate();
    items.map(|(position, item)| read(position, item).map_err(|error| error.within(position))).collect()
}

pub(super) fn nullable<T>(json: &Json, read: impl FnOnce(&Json) -> Result<T>) -> Result<Option<T>> {
    (*json != Json::Null).then(|| read(json)).transpose()
}

pub(super) fn text(json: &Json) -> Result<String> {
    need(json.as_str().map(str::to_owned), "text")
}

fn count<T: TryFrom<i64>>(json: &Json) -> Result<T> {
    need(json.as_integer(), "a whole number, from 0")
}

fn hex<const N: usize>(json: &Json) -> Result<Hex<N>> {
    json.as_str().and_then(Hex::parse).ok_or_else(|| wrong(&format!("{} lowercase hex digits", 2 * N)))
}

pub(super) fn time(json: &Json) -> Result<Timestamp> {
    let given = text(json)?;
    need(
        Timestamp::parse("", &given).ok().filter(|time| time.to_string() == given),
        "a UTC time with six decimals",
    )
}

pub(super) fn need<T>(found: Option<T>, wanted: &str) -> Result<T> {
    found.ok_or_else(|| wrong(wanted))
}

fn wrong(wanted: &str) -> Error {
    invalid(format!("must be {wanted}"))
}
