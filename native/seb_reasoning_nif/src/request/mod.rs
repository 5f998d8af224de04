//! Each request, as one call into the core.

mod large_binary;
mod mirror;

use rustler::types::tuple::get_tuple;
use rustler::{Encoder, LocalPid, Term};
use seb_reasoning::checkpoint::Note;
use seb_reasoning::keys::Signer;
use seb_reasoning::store::{DEFAULT_COMPETENCY, Retry};
use seb_reasoning::subscription::SubscriptionId;
use seb_reasoning::{
    Bundle, BundleText, Digest, Error, Json, KernelEvent, Limits, Partition, Result, Store, event, file,
};

use crate::options::{self, count, optional, word};
use crate::reader::{Reader, atom_name};
use crate::sink::{Address, Subscriber};
use crate::{atoms, cluster, cycle, writer};

/// What the facade returns.
pub enum Answer<'a> {
    Now(Term<'a>),
    /// Unless the message that the caller is sent says otherwise.
    WhenWoken(Term<'a>),
}

/// Answers `{Name, Argument...}`. `reference` tags a message to the caller.
pub fn answer<'a>(
    store: Option<&Store>,
    reader: &Reader,
    request: Term<'a>,
    reference: Term<'a>,
) -> Result<Answer<'a>> {
    let parts = get_tuple(request).unwrap_or_default();
    let (name, arguments) = parts.split_first().ok_or_else(unknown)?;
    let call = Call { reader, request, name: &atom_name(*name)?, arguments };
    if let Some(result) = call.without_store(store)? {
        return Ok(Answer::Now(result));
    }
    let store = store.ok_or(Error::NotStarted)?;
    match call.in_background(store, reference)? {
        Some(result) => Ok(Answer::WhenWoken(result)),
        None => call.on(store).map(Answer::Now),
    }
}

struct Call<'c, 'a> {
    reader: &'c Reader,
    request: Term<'a>,
    name: &'c str,
    arguments: &'c [Term<'a>],
}

impl<'a> Call<'_, 'a> {
    fn without_store(&self, store: Option<&Store>) -> Result<Option<Term<'a>>> {
        let (reader, env) = (self.reader, self.request.get_env());
        let deepest = Limits::CEILING.max_depth;
        let any_size = Limits { max_step_bytes: Limits::MAX_CALL_BYTES, ..reader.limits };
        Ok(Some(match (self.name, self.arguments) {
            ("agent_id", &[agent]) => {
                let agent_id = reader.text("agent_id", agent)?;
                reader.limits.check_agent(&agent_id)?;
                self.ok(&*agent_id)
            }
            ("id", &[id]) => self.ok(&*reader.text("the id", id)?),
            ("partition", &[partition]) => self.ok(self.partition(partition)?.to_string()),
            ("canonical_json", &[term]) => {
                let value =
                    reader.value_within("the value", term, any_size.max_step_bytes, any_size.max_depth)?;
                self.ok(value.canonical_within("the value", &any_size)?)
            }
            ("decode_json", &[text]) => self.ok(writer::value(
                env,
                &Json::parse(&reader.json_text("the JSON", text)?, any_size.max_depth)?,
            )),
            ("encode_event", &[term]) => {
                let value = reader.value_within("the event", term, any_size.max_step_bytes, deepest)?;
                event::check_event(&value)?;
                self.ok(value.canonical())
            }
            ("decode_event", &[text]) => {
                let text = reader.json_text("the event", text)?;
                let value = Json::parse(&text, deepest)?;
                event::check_event(&value)?;
                self.ok(writer::structure(env, &value))
            }
            ("verify", &[text, trusted_keys]) => {
                let bytes = reader.json_text("the bundle", text)?;
                let text = file::decode(&bytes)?;
                let bundle = BundleText::parse(&text)?;
                let verified = match store {
                    Some(store) => store.verify_text(&bundle),
                    None => bundle.verify(&options::keys(reader, "trusted_keys", trusted_keys)?),
                };
                self.ok(writer::structure(env, &verified?.to_json()))
            }
            ("is_bundle", &[text]) => {
                self.ok(Bundle::is_meant(&reader.bytes("the bundle", text)?, &reader.limits))
            }
            ("find_cycle", &[edges, size]) => cycle::find(reader, edges, size)?,
            _ => return Ok(None),
        }))
    }

    fn in_background(&self, store: &Store, reference: Term) -> Result<Option<Term<'a>>> {
        let (reader, wake) = (self.reader, || Address::of_caller(reference).wake());
        Ok(Some(match (self.name, self.arguments) {
            ("erase", &[id, reason]) => {
                store.begin_erase(
                    &reader.text("the id", id)?,
                    &reader.prose("the reason", reason)?,
                    wake(),
                )?;
                atoms::ok().encode(self.request.get_env())
            }
            ("rotate_key", &[]) => {
                let new = Signer::generate();
                store.begin_rotation(new.clone(), wake())?;
                self.ok(new.public_key().to_string())
            }
            _ => return Ok(None),
        }))
    }

    fn on(&self, store: &Store) -> Result<Term<'a>> {
        let (reader, env) = (self.reader, self.request.get_env());
        let done = |()| atoms::ok().encode(env);
        let id = |term| reader.text("the id", term);
        let ids = |term| reader.list("the ids", term, |item| reader.string("each id", item));
        let agent = |term| optional(term, |term| reader.text("agent_id", term));
        let start = |map, caller| options::start(reader, map, caller);
        let sealed = |trace_id: Digest| self.ok(trace_id.to_string());
        let room = || if store.has_room() { Ok(()) } else { Err(Error::Retry(Retry::WhenRoom)) };
        let step = |term| room().and_then(|()| reader.step(term));
        match (self.name, self.arguments) {
            ("emit_step", &[run, given]) => {
                store.emit_step(&id(run)?, &step(given)?).map(|index| self.ok(index))
            }
            ("emit_step", &[run, index, given, caller]) => {
                let index = count("the step index", index)?;
                store.emit_step_at(&id(run)?, index, &step(given)?, agent(caller)?.as_deref()).map(done)
            }
            ("start_trace", &[map, caller]) => {
                store.start_trace(&start(map, caller)?).map(|run_id| self.ok(run_id))
            }
            ("finalize", &[run]) => store.finalize(&id(run)?).map(sealed),
            ("sync", &[]) => store.sync().map(done),
            ("add_parent", &[run, kind, parent]) => {
                store.add_parent(&id(run)?, word!(reader, "the kind", kind)?, &id(parent)?).map(done)
            }
            ("challenge", &[target, evidence, index, map, caller]) => {
                let index = optional(index, |index| count("the step index", index))?;
                let evidence = reader.prose("the evidence", evidence)?;
                store.challenge(&id(target)?, evidence, index, &start(map, caller)?).map(sealed)
            }
            ("rebut", &[challenge, response, map, caller]) => store
                .rebut(&id(challenge)?, reader.prose("the response", response)?, &start(map, caller)?)
                .map(sealed),
            ("compose", &[parts, rule, map, caller]) => {
                store.compose(&ids(parts)?, reader.prose("the rule", rule)?, &start(map, caller)?).map(sealed)
            }
            ("record_trace", &[steps, map, caller, state]) => {
                let (steps, options) = (reader.steps(steps)?, start(map, caller)?);
                let change = optional(state, |term| self.state_change(term))?;
                store.record_trace_with(&options, DEFAULT_COMPETENCY, &steps, change.as_ref()).map(sealed)
            }
            ("record_chat", &[messages, map, caller]) => {
                room()?;
                store.record_chat(&reader.chat(messages)?, &start(map, caller)?).map(sealed)
            }
            ("anomaly", &[kind, details, steps, map, caller]) => {
                let (kind, details) = (reader.text("the kind", kind)?, reader.prose("the details", details)?);
                store.record_anomaly(&kind, details, reader.steps(steps)?, &start(map, caller)?).map(sealed)
            }
            (hook @ ("kernel_append" | "kernel_commit" | "kernel_rotate"), &[number, hash]) => {
                let hash = &*reader.bytes("the hash", hash)?;
                let event = match hook {
                    "kernel_append" => {
                        KernelEvent::Append { offset: count("the offset", number)?, event_hash: hash }
                    }
                    "kernel_commit" => {
                        KernelEvent::Commit { offset: count("the offset", number)?, tip_hash: hash }
                    }
                    _ => {
                        KernelEvent::Rotate { segment_id: count("the segment id", number)?, prev_hash: hash }
                    }
                };
                store.on_kernel(event).map(sealed)
            }
            ("verify_narration", &[run, claims, map, caller]) => {
                let narration =
                    store.verify_narration(&id(run)?, &reader.claims(claims)?, &start(map, caller)?)?;
                Ok(self.ok(writer::structure(env, &narration.to_json())))
            }
            ("link_traces", &[source, target, relation]) => store
                .link_traces(&id(source)?, &id(target)?, &reader.text("the relation", relation)?)
                .map(done),
            ("knowledge_object", &[run]) => {
                Ok(self.ok(writer::structure(env, &store.knowledge_object(&id(run)?)?.to_json())))
            }
            ("owner_gone", &[owner]) => {
                options::owner("owner", owner).map(|owner| store.owner_gone(owner)).map(done)
            }
            ("query", &[query_type, data, caller]) => {
                Ok(self
                    .ok(store.query(&options::query(reader, query_type, data)?, agent(caller)?.as_deref())?))
            }
            ("find", &[query_type, data, map]) => Ok(self
                .ok(store.find(&options::query(reader, query_type, data)?, &options::page(reader, map)?)?)),
            ("get_trace", &[run]) => {
                let trace = store.get_trace(&id(run)?)?;
                reader.charge_bodies(&trace)?;
                Ok(self.ok(writer::structure(env, &trace.to_json()?)))
            }
            ("standing", &[run]) => Ok(self.ok(writer::fixed_word(env, store.standing(&id(run)?)?.as_str()))),
            ("export", &[runs, format, map]) => {
                let format = word!(reader, "the format", format)?;
                let text = store.export(&ids(runs)?, format, options::disclosure(reader, map)?)?;
                Ok(self.ok(large_binary::from_text(env, text)))
            }
            ("public_key", &[]) => Ok(self.ok(store.public_key()?.to_string())),
            ("checkpoint", &[]) => Ok(self.ok(store.checkpoint()?)),
            ("consistency", &[old, new]) => {
                let note = |what, term| Note::parse_saved(&reader.bytes(what, term)?);
                let proof = store
                    .consistency(&note("the old checkpoint", old)?, &note("the new checkpoint", new)?)?;
                Ok(self.ok(proof.into_iter().map(Digest::to_base64).collect::<Vec<_>>()))
            }
            ("import", &[text]) => {
                room()?;
                let bytes = reader.json_text("the bundle", text)?;
                store.import_text(&BundleText::parse(&file::decode(&bytes)?)?).map(sealed)
            }
            ("stats", &[]) => {
                let mut stats = store.stats();
                stats.insert("http_port", crate::http::port().map(u32::from));
                Ok(writer::structure(env, &stats))
            }
            ("subscribe", &[number, partition, mode, map, pid, reference, pacer]) => {
                let local = |pid: Term| {
                    pid.decode::<LocalPid>().map_err(|_| Error::argument("pid", "must be a local pid"))
                };
                let (options, batch, stream_position) = options::subscribe(reader, mode, map)?;
                let sink =
                    Subscriber::new(Address::new(local(pid)?, reference), local(pacer)?, options.flow, batch);
                let id = SubscriptionId(count("the subscription", number)?);
                cluster::subscribe(
                    store,
                    id,
                    self.partition(partition)?,
                    options,
                    stream_position,
                    Box::new(sink),
                )
                .map(done)
            }
            _ => self.for_mirror(store),
        }
    }

    fn partition(&self, term: Term) -> Result<Partition<'static>> {
        Partition::parse(&self.reader.text("the partition", term)?)
    }

    fn ok(&self, result: impl Encoder) -> Term<'a> {
        (atoms::ok(), result).encode(self.request.get_env())
    }
}

fn unknown() -> Error {
    Error::argument("the request", "is not one that this library knows")
}
