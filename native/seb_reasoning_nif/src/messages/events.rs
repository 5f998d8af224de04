//! The events of one message into terms.
//!
//! A subscriber pays for each word and each large binary that it is sent, in garbage collection.
//! So neighbouring steps share the names that they have in common, and the binary of their texts.

use std::io::Write as _;

use rustler::{Binary, Encoder, Env, NewBinary, Term};
use seb_reasoning::store::{Field, Outbound, StepEvent, with_hex};
use seb_reasoning::{EventType, Json, Partition};

use crate::terms::writer::{self, binary};

/// The most that keeping one step's text can keep alive besides.
const SHARED_BYTES: usize = 16 << 10;

pub fn terms<'a, 'e>(env: Env<'a>, events: impl ExactSizeIterator<Item = Outbound<'e>>) -> Vec<Term<'a>> {
    let (mut terms, mut steps, mut bytes) = (Vec::with_capacity(events.len()), Vec::new(), 0);
    let mut builder = None;
    let mut flush = |steps: &mut Vec<_>, terms: &mut Vec<_>| {
        if !steps.is_empty() {
            builder.get_or_insert_with(|| StepTermBuilder::new(env)).build(steps, terms);
            steps.clear();
        }
    };
    for event in events {
        match event {
            Outbound::Step(step) => {
                bytes = if steps.is_empty() { 0 } else { bytes } + step.body_len();
                if bytes > SHARED_BYTES {
                    flush(&mut steps, &mut terms);
                    bytes = step.body_len();
                }
                steps.push(step);
            }
            Outbound::Built(event) => {
                flush(&mut steps, &mut terms);
                terms.push(writer::structure(env, &event.into_json()));
            }
        }
    }
    flush(&mut steps, &mut terms);
    terms
}

/// Holds the terms of the last step built.
struct StepTermBuilder<'a, 'e> {
    env: Env<'a>,
    envelope_keys: [Term<'a>; 7],
    envelope: [Term<'a>; 7],
    origin: &'e str,
    /// For each field of the payload: its key, and its value if that is a name.
    names: Vec<(&'static str, Option<&'e str>)>,
    keys: Vec<Term<'a>>,
    values: Vec<Term<'a>>,
}

impl<'a, 'e> StepTermBuilder<'a, 'e> {
    fn new(env: Env<'a>) -> Self {
        let envelope_keys = ["code", "offset", "origin", "partition", "payload", "timestamp", "type"]
            .map(|key| writer::atom_or_binary(env, key));
        let (code, step) =
            (EventType::Step.code().encode(env), writer::atom_or_binary(env, EventType::Step.as_str()));
        let envelope = [code, step, step, Partition::Queries.name().encode(env), step, step, step];
        Self {
            env,
            envelope_keys,
            envelope,
            origin: "",
            names: Vec::new(),
            keys: Vec::new(),
            values: Vec::new(),
        }
    }

    fn build(&mut self, steps: &[StepEvent<'e>], terms: &mut Vec<Term<'a>>) {
        let mut texts = NewBinary::new(self.env, steps.iter().map(|step| step.body_len()).sum());
        let mut room = texts.as_mut_slice();
        for step in steps {
            // There is room for exactly these.
            let _ = room.write_all(step.body_json().as_bytes());
        }
        let (texts, mut at) = (Binary::from(texts), 0);
        for step in steps {
            let text = texts.make_subbinary(at, step.body_len()).unwrap_or(texts).to_term(self.env);
            at += step.body_len();
            terms.push(self.step(*step, text));
        }
    }

    fn step(&mut self, step: StepEvent<'e>, text: Term<'a>) -> Term<'a> {
        let (env, mut count) = (self.env, 0);
        step.for_each_field(
            #[inline(always)]
            |key, field| {
                if self.names.get(count).is_none_or(|(last_key, _)| !is_same_name(last_key, key)) {
                    self.truncate(count);
                    self.names.push((key, None));
                    self.keys.push(writer::atom_or_binary(env, key));
                    self.values.push(text);
                }
                self.values[count] = match field {
                    Field::Name(name)
                        if self.names[count].1.replace(name).is_some_and(|last| is_same_name(last, name)) =>
                    {
                        self.values[count]
                    }
                    Field::Name(name) => binary(env, name.as_bytes()),
                    Field::Hex(bytes) => with_hex(bytes, |hex| binary(env, hex.as_bytes())),
                    Field::Step(_) => text,
                    Field::Other(json @ Json::Array(_)) => writer::structure(env, &json),
                    Field::Other(json) => writer::value(env, &json),
                };
                count += 1;
            },
        );
        self.truncate(count);
        let [_, offset, origin, _, payload, timestamp, _] = &mut self.envelope;
        if std::mem::replace(&mut self.origin, step.origin) != step.origin {
            *origin = binary(env, step.origin.as_bytes());
        }
        *offset = step.offset.encode(env);
        writer::make_room(env);
        *timestamp = step.timestamp.with_text(|time| binary(env, time.as_bytes()));
        *payload = writer::map_of(env, &self.keys, &self.values);
        writer::map_of(env, &self.envelope_keys, &self.envelope)
    }

    fn truncate(&mut self, fields: usize) {
        self.names.truncate(fields);
        self.keys.truncate(fields);
        self.values.truncate(fields);
    }
}

/// Neighbours' names are mostly the very same string.
fn is_same_name(one: &str, other: &str) -> bool {
    std::ptr::eq(one, other) || one == other
}
