//! The fields of a STEP event. Nearly all events are steps, so their leaves and messages are
//! written straight from the record, with no JSON value between.

use super::StepEntry;
use crate::model::{Event, EventType, Partition};
use crate::value::{Body, Json, Object, Timestamp, json};

/// A value in a payload.
#[derive(Debug, Clone)]
pub enum Field<'a> {
    /// Text that other events are likely to have too.
    Name(&'a str),
    /// Bytes that are shown in hex.
    Hex(&'a [u8]),
    /// The step, as canonical JSON text.
    Step(&'a str),
    /// Anything else.
    Other(Json<'a>),
}

/// A STEP event, borrowed from its record.
#[derive(Debug, Clone, Copy)]
pub struct StepEvent<'a> {
    /// Its place in the log.
    pub offset: u64,
    /// When it was recorded.
    pub timestamp: Timestamp,
    /// The log.
    pub origin: &'a str,
    /// Its leaf, which is public. All else must come from `body`, which a reader below its level lacks.
    pub(crate) step: &'a StepEntry,
    pub(crate) body: Option<&'a Body>,
}

/// An event on its way to a subscriber.
#[derive(Debug)]
pub enum Outbound<'a> {
    /// A step, of which nothing is built yet.
    Step(StepEvent<'a>),
    /// Any event.
    Built(Event<'a>),
}

impl<'a> StepEvent<'a> {
    /// Visits the payload's fields in canonical order.
    #[inline(always)]
    pub fn for_each_field(self, visit: impl FnMut(&'static str, Field<'a>)) {
        self.fields(true, visit);
    }

    /// The text of its [`Field::Step`]; empty if that is withheld.
    pub fn body_json(self) -> &'a str {
        self.body.map_or("", Body::json)
    }

    /// The length of that.
    pub fn body_len(self) -> usize {
        self.body_json().len()
    }

    /// Appends the leaf's payload as canonical JSON.
    pub(crate) fn write_leaf_payload(self, out: &mut Vec<u8>) {
        let mut before = b'{';
        // Inlined, so that each key is a constant.
        self.fields(
            false,
            #[inline(always)]
            |key, field| {
                out.extend_from_slice(&[std::mem::replace(&mut before, b','), b'"']);
                out.extend_from_slice(key.as_bytes());
                out.extend_from_slice(b"\":");
                match field {
                    Field::Name(text) => json::write_string(text, out),
                    Field::Hex(bytes) => with_hex(bytes, |hex| json::write_plain(hex, out)),
                    other => Json::from(other).write_canonical(out),
                }
            },
        );
        out.push(b'}');
    }

    /// The leaf's fields are fixed for good: changing them would change every root.
    #[inline(always)]
    fn fields(self, beyond_leaf: bool, mut visit: impl FnMut(&'static str, Field<'a>)) {
        let StepEntry { run, index, step_type, level, step_hash, parents, target_step, confidence } =
            self.step;
        let withheld = || Field::Other(Json::Null);
        visit("agent_id", Field::Name(&run.agent_id));
        if let Some(confidence) = confidence {
            visit("confidence", Field::Other((*confidence).into()));
        }
        if beyond_leaf {
            visit("origin", Field::Name(self.origin));
        }
        if !parents.is_empty() {
            visit("parents", Field::Other(Json::array(parents)));
        }
        visit("run_id", Field::Name(&run.run_id));
        if beyond_leaf {
            visit("salt", self.body.map_or_else(withheld, |body| Field::Hex(body.salt_bytes())));
        }
        visit("step_hash", Field::Hex(&step_hash.0));
        visit("step_index", Field::Other((*index).into()));
        if beyond_leaf {
            visit("step_json", self.body.map_or_else(withheld, |body| Field::Step(body.json())));
        }
        visit("step_type", Field::Name(step_type.as_str()));
        if let Some(index) = target_step {
            visit("target_step_index", Field::Other((*index).into()));
        }
        visit("trace_id", Field::Name(&run.run_id));
        visit("trace_level", Field::Name(level.as_str()));
    }
}

/// Gives a hash or a salt in hex to `take`, with no allocation.
#[inline]
pub fn with_hex<T>(bytes: &[u8], take: impl FnOnce(&str) -> T) -> T {
    let mut buffer = [0; 64];
    take(
        buffer
            .get_mut(..2 * bytes.len())
            .and_then(|digits| const_hex::encode_to_str(bytes, digits).ok())
            .map_or("", |hex| hex),
    )
}

impl<'a> From<Field<'a>> for Json<'a> {
    fn from(field: Field<'a>) -> Self {
        match field {
            Field::Name(text) | Field::Step(text) => text.into(),
            Field::Hex(bytes) => const_hex::encode(bytes).into(),
            Field::Other(json) => json,
        }
    }
}

impl<'a> Outbound<'a> {
    /// The event, built if it is not yet.
    pub fn into_event(self) -> Event<'a> {
        let step = match self {
            Self::Built(event) => return event,
            Self::Step(step) => step,
        };
        let mut fields = Vec::with_capacity(13);
        step.for_each_field(|key, field| fields.push((key, field.into())));
        Event {
            offset: step.offset,
            event_type: EventType::Step,
            partition: Partition::Queries.name(),
            timestamp: step.timestamp,
            origin: step.origin.into(),
            payload: Object::of(fields).into(),
        }
    }

    /// Roughly its size as a message.
    pub(crate) fn weight(&self) -> usize {
        match self {
            Self::Step(step) => 300 + step.body_len(),
            Self::Built(event) => event.payload.least_len(),
        }
    }
}
