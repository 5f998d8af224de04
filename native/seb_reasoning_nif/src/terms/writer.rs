//! Values into terms.

use rustler::{Atom, BigInt, Encoder, Env, NewBinary, Term};
use seb_reasoning::json::{Meaning, Object};
use seb_reasoning::{Error, Json, Result};

use super::atoms;

/// A user's value, as it was given: keys are binaries.
pub fn value<'a>(env: Env<'a>, json: &Json) -> Term<'a> {
    let map = |object| map(env, object, |key, item| (key.encode(env), value(env, item)));
    match (json.meaning(), json) {
        (Meaning::Bytes(bytes), _) => binary(env, &bytes),
        (Meaning::Integer(decimal), _) => decimal.parse::<BigInt>().unwrap_or_default().encode(env),
        (Meaning::Literal(object), _) | (_, Json::Object(object)) => map(object),
        (_, Json::Array(items)) => list(env, items, |item| value(env, item)),
        (_, Json::String(text)) => text.encode(env),
        (_, Json::Number(number)) => {
            json.as_integer::<i64>().map_or_else(|| number.encode(env), |n| n.encode(env))
        }
        (_, Json::Bool(flag)) => flag.encode(env),
        (_, Json::Null) => atoms::null().encode(env),
    }
}

/// One of the product's own structures: its keys and words are atoms, and users' values in it are not.
pub fn structure<'a>(env: Env<'a>, json: &Json) -> Term<'a> {
    match json {
        Json::Object(object) => map(env, object, |key, item| {
            let item = match (key, item) {
                (
                    "type" | "kind" | "status" | "query_type" | "verdict" | "gate" | "severity" | "standing"
                    | "state",
                    Json::String(text),
                ) => atom_or_binary(env, text),
                (
                    "payload" | "parent" | "parents" | "signature" | "old_key" | "new_key" | "proof"
                    | "relations" | "nats" | "verdicts" | "anomalies" | "taint" | "usage" | "otlp" | "traces"
                    | "matches" | "call" | "objections" | "fixed" | "timestamps",
                    _,
                ) => structure(env, item),
                ("webhooks" | "witnesses", Json::Object(each)) => list_of(env, each),
                _ => value(env, item),
            };
            (atom_or_binary(env, key), item)
        }),
        Json::Array(items) => list(env, items, |item| structure(env, item)),
        _ => value(env, json),
    }
}

/// An atom if it is one of the product's own words, and else a binary.
pub fn atom_or_binary<'a>(env: Env<'a>, text: &str) -> Term<'a> {
    atoms::word(text).map_or_else(|| text.encode(env), |atom| atom.encode(env))
}

pub fn binary<'a>(env: Env<'a>, bytes: &[u8]) -> Term<'a> {
    NewBinary::from_slice(env, bytes).into()
}

/// The atom for a word that is written in the program.
pub fn static_atom<'a>(env: Env<'a>, word: &'static str) -> Term<'a> {
    Atom::from_str(env, word).map_or_else(|_| word.encode(env), |atom| atom.encode(env))
}

/// `{Kind, Details}`.
pub fn reason<'a>(env: Env<'a>, error: &Error) -> Term<'a> {
    (static_atom(env, error.kind()), structure(env, &error.details())).encode(env)
}

pub fn failure<'a>(env: Env<'a>, error: &Error) -> Term<'a> {
    (atoms::error(), reason(env, error)).encode(env)
}

pub fn outcome<'a>(env: Env<'a>, outcome: &Result<()>) -> Term<'a> {
    outcome.as_ref().map_or_else(|error| failure(env, error), |()| atoms::ok().encode(env))
}

fn list<'a>(env: Env<'a>, items: &[Json], write: impl Fn(&Json) -> Term<'a>) -> Term<'a> {
    items.iter().rfold(Term::list_new_empty(env), |tail, item| tail.list_prepend(write(item)))
}

fn map<'a>(env: Env<'a>, object: &Object, write: impl Fn(&str, &Json) -> (Term<'a>, Term<'a>)) -> Term<'a> {
    let (keys, values): (Vec<_>, Vec<_>) = object
        .members()
        .iter()
        .map(|(key, item)| {
            make_room(env);
            write(key, item)
        })
        .unzip();
    map_of(env, &keys, &values)
}

pub fn map_of<'a>(env: Env<'a>, keys: &[Term<'a>], values: &[Term<'a>]) -> Term<'a> {
    // It fails only on a repeated key, which an object cannot have.
    Term::map_from_term_arrays(env, keys, values).unwrap_or_else(|_| Term::map_new(env))
}

/// Once a heap is full, the VM allocates for each binary and each map by itself. For a list cell it allocates
/// a few hundred words, which those then share.
pub fn make_room(env: Env) {
    let empty = Term::list_new_empty(env);
    let _ = empty.list_prepend(empty);
}

/// What is numbered from 1 for `/metrics`, as a list in that order.
fn list_of<'a>(env: Env<'a>, numbered: &Object) -> Term<'a> {
    let items = (1..=numbered.members().len()).filter_map(|number| numbered.get(&number.to_string()));
    Vec::from_iter(items.map(|item| structure(env, item))).encode(env)
}
