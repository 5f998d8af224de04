//! The NIFs of `seb_reasoning_native`: terms in, terms out. Only `open` and `close` wait.
//!
//! A request is tried on the caller's scheduler, and the reply says if it belongs on a dirty one,
//! or if a message has to be awaited first. `seb_reasoning_call` acts on that.

mod atoms;
#[cfg_attr(not(feature = "net"), path = "without_cluster.rs")]
mod cluster;
mod events;
mod health;
#[cfg_attr(not(feature = "net"), path = "without_http.rs")]
mod http;
mod lifecycle;
mod options;
mod reader;
mod request;
mod sink;
mod writer;

use std::time::{Duration, Instant};

use rustler::{Encoder, Env, Term};
use seb_reasoning::store::{Effort, Retry};
use seb_reasoning::subscription::SubscriptionId;
use seb_reasoning::{Error, Store};

use reader::Reader;
use request::Answer;
use sink::Address;

#[rustler::nif]
fn call<'a>(request: Term<'a>, reference: Term<'a>, waited_ms: u64) -> Term<'a> {
    serve(request, reference, waited_ms, Effort::Quick)
}

#[rustler::nif(schedule = "DirtyCpu")]
fn call_on_cpu<'a>(request: Term<'a>, reference: Term<'a>, waited_ms: u64) -> Term<'a> {
    serve(request, reference, waited_ms, Effort::Full)
}

#[rustler::nif(schedule = "DirtyIo")]
fn call_on_disk<'a>(request: Term<'a>, reference: Term<'a>, waited_ms: u64) -> Term<'a> {
    serve(request, reference, waited_ms, Effort::Full)
}

#[rustler::nif(schedule = "DirtyIo")]
fn open<'a>(settings: Term<'a>, reference: Term<'a>) -> Term<'a> {
    lifecycle::open(settings, Address::of_caller(reference))
        .unwrap_or_else(|error| writer::failure(settings.get_env(), &error))
}

#[rustler::nif(schedule = "DirtyIo")]
fn close(env: Env) -> Term {
    writer::outcome(env, &lifecycle::close())
}

#[rustler::nif]
fn subscription_id() -> u64 {
    SubscriptionId::fresh().0
}

#[rustler::nif]
fn grant(id: u64, events: u64) -> bool {
    lifecycle::current().as_ref().map(|store| store.dispatcher().grant(SubscriptionId(id), events)).is_some()
}

/// If this returns true, `{Reference, ok}` follows the subscription's last message.
#[rustler::nif]
fn unsubscribe(id: u64, reference: Term) -> bool {
    let wake = Address::of_caller(reference).wake();
    lifecycle::current()
        .as_ref()
        .is_some_and(|store| store.dispatcher().unsubscribe(SubscriptionId(id), || wake(Ok(()))))
}

fn serve<'a>(request: Term<'a>, reference: Term<'a>, waited_ms: u64, effort: Effort) -> Term<'a> {
    let (env, store) = (request.get_env(), lifecycle::current());
    let reader = Reader::new(effort, store.as_ref().map(|store| *store.limits()).unwrap_or_default());
    let reply = match &*store {
        Some(store) => serve_with(store, &reader, request, reference, waited_ms),
        None => request::answer(None, &reader, request, reference)
            .map(|(Answer::Now(result) | Answer::WhenWoken(result))| (atoms::done(), result).encode(env)),
    };
    if effort == Effort::Quick {
        rustler::schedule::consume_timeslice(env, reader.percent_of_timeslice());
    }
    reply.unwrap_or_else(|error| match error {
        Error::Retry(Retry::OnCpu) => (atoms::retry(), atoms::on_cpu()).encode(env),
        Error::Retry(Retry::OnDisk) => (atoms::retry(), atoms::on_disk()).encode(env),
        Error::Retry(_) => (atoms::retry(), atoms::shortly()).encode(env),
        error => (atoms::done(), writer::failure(env, &error)).encode(env),
    })
}

fn serve_with<'a>(
    store: &Store,
    reader: &Reader,
    request: Term<'a>,
    reference: Term<'a>,
    waited_ms: u64,
) -> Result<Term<'a>, Error> {
    let (env, wake) = (request.get_env(), || Address::of_caller(reference).wake());
    let generation = store.generation();
    let known = match store
        .without_waiting(reader.effort, |store| request::answer(Some(store), reader, request, reference))
    {
        Ok((Answer::WhenWoken(result), _)) => return Ok((atoms::wait(), result).encode(env)),
        Ok((Answer::Now(result), owed)) => {
            let known = store.when_synced_since(generation, owed, wake);
            return Ok((if known.transpose()?.is_some() { atoms::done() } else { atoms::wait() }, result)
                .encode(env));
        }
        Err(Error::Retry(Retry::WhenSynced(offset))) => store.when_synced_since(generation, offset, wake),
        Err(Error::Retry(Retry::WhenRoom)) => {
            let now = Instant::now();
            store.when_room(now.checked_sub(Duration::from_millis(waited_ms)).unwrap_or(now), wake())
        }
        Err(error) => return Err(error),
    };
    Ok((atoms::retry(), if known.transpose()?.is_some() { atoms::shortly() } else { atoms::when_woken() })
        .encode(env))
}

rustler::init!("seb_reasoning_native");
