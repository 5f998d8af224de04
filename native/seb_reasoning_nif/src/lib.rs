//! The NIFs of `seb_reasoning_native`: terms in, terms out. Only opening and closing wait.
//!
//! A request is tried on the caller's scheduler, and the reply says if it belongs on a dirty one,
//! or if a message has to be awaited first. `seb_reasoning_call` acts on that.

mod atoms;
mod budget;
#[cfg_attr(not(feature = "net"), path = "without_cluster.rs")]
mod cluster;
mod cycle;
mod events;
mod health;
#[cfg_attr(not(feature = "net"), path = "without_http.rs")]
mod http;
mod lanes;
mod lifecycle;
mod options;
mod reader;
mod request;
mod sink;
mod stack;
mod term_kind;
mod term_size;
mod writer;

use std::time::{Duration, Instant};

use rustler::{Atom, Encoder, Env, ResourceArc, Term};
use seb_reasoning::store::{Effort, Retry};
use seb_reasoning::subscription::SubscriptionId;
use seb_reasoning::{Error, Store};

use budget::Budget;
use lanes::{Lane, Scheduler, Ticket};
use reader::Reader;
use request::Answer;
use sink::Address;

#[rustler::nif]
fn call<'a>(request: Term<'a>, reference: Term<'a>, waited_ms: u64) -> Term<'a> {
    serve(request, reference, waited_ms, Budget::quick())
}

/// Gives `{Scheduler | wait, Ticket}`.
#[rustler::nif]
fn enter_lane<'a>(lane: Lane, wanted: Scheduler, counts: (usize, usize), reference: Term<'a>) -> Term<'a> {
    let (env, (ticket, place)) = (reference.get_env(), lane.enter(wanted, counts, reference));
    let place = place.map_or_else(|| atoms::wait().encode(env), |scheduler| scheduler.encode(env));
    (place, ResourceArc::new(ticket)).encode(env)
}

#[rustler::nif(schedule = "DirtyCpu")]
fn call_on_cpu<'a>(request: Term<'a>, reference: Term<'a>, waited_ms: u64, ticket: &Ticket) -> Term<'a> {
    serve_in_lane(request, reference, waited_ms, ticket)
}

#[rustler::nif(schedule = "DirtyIo")]
fn call_on_disk<'a>(request: Term<'a>, reference: Term<'a>, waited_ms: u64, ticket: &Ticket) -> Term<'a> {
    serve_in_lane(request, reference, waited_ms, ticket)
}

#[rustler::nif(schedule = "DirtyIo")]
fn open<'a>(settings: Term<'a>, reference: Term<'a>) -> Term<'a> {
    stack::on_large(|| lifecycle::open(settings, Address::of_caller(reference)))
        .flatten()
        .unwrap_or_else(|error| writer::failure(settings.get_env(), &error))
}

#[rustler::nif]
fn interrupt(env: Env) -> Atom {
    lifecycle::interrupt();
    lanes::dismiss_waiting(env);
    atoms::ok()
}

#[rustler::nif(schedule = "DirtyIo")]
fn finish_closing(env: Env) -> Term {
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

fn serve_in_lane<'a>(request: Term<'a>, reference: Term<'a>, waited_ms: u64, ticket: &Ticket) -> Term<'a> {
    // After a panic too: the caller may keep its ticket for long.
    let _leave = scopeguard::guard(request.get_env(), |env| ticket.leave(env));
    let budget = if ticket.lane == Lane::Short { Budget::short() } else { Budget::unlimited() };
    serve(request, reference, waited_ms, budget)
}

fn serve<'a>(request: Term<'a>, reference: Term<'a>, waited_ms: u64, budget: Budget) -> Term<'a> {
    let (env, store) = (request.get_env(), lifecycle::current());
    let reader = Reader::new(budget, store.as_ref().map(|store| *store.limits()).unwrap_or_default());
    let reply = stack::on_large(|| match &*store {
        Some(store) => serve_with(store, &reader, request, reference, waited_ms),
        None => request::answer(None, &reader, request, reference)
            .map(|(Answer::Now(result) | Answer::WhenWoken(result))| (atoms::done(), result).encode(env)),
    });
    let is_quick = reader.budget.effort == Effort::Quick;
    if is_quick {
        rustler::schedule::consume_timeslice(env, reader.budget.percent_of_timeslice());
    }
    let retry = |how: Atom| (atoms::retry(), how).encode(env);
    reply.flatten().unwrap_or_else(|error| match error {
        Error::Retry(Retry::OnCpu) if is_quick => retry(atoms::on_cpu()),
        Error::Retry(Retry::OnCpu) if reader.budget.was_held_up() => retry(atoms::held_up()),
        Error::Retry(Retry::OnCpu) => retry(atoms::too_long()),
        Error::Retry(Retry::OnDisk) => retry(atoms::on_disk()),
        Error::Retry(_) => retry(atoms::shortly()),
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
    let known = match store.without_waiting_until(reader.budget.effort, reader.budget.deadline, |store| {
        request::answer(Some(store), reader, request, reference)
    }) {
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
