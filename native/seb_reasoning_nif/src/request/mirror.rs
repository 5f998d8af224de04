//! The requests of mirrors and of those who follow their critiques.

use rustler::{Encoder, Term};
use seb_reasoning::critique::{Critique, JudgedStep, RecordedCritique};
use seb_reasoning::store::StateChange;
use seb_reasoning::trace::RecordedStep;
use seb_reasoning::{Digest, Error, Json, Notation, Result, Store};

use super::Call;
use crate::options::{self, count, optional, word};
use crate::{atoms, writer};

impl<'a> Call<'_, 'a> {
    pub(super) fn for_mirror(&self, store: &Store) -> Result<Term<'a>> {
        let (reader, env) = (self.reader, self.request.get_env());
        let id = |term| reader.text("the id", term);
        let change = |term| optional(term, |term| self.state_change(term));
        let said = |term| Critique::from_json(&reader.value("the critique", term)?, Notation::Erlang);
        let sealed = |trace_id: Digest| self.ok(trace_id.to_string());
        match (self.name, self.arguments) {
            ("critique", &[target, index, critique, map, caller, state]) => {
                let (index, options) =
                    (count("the step index", index)?, options::start(reader, map, caller)?);
                store
                    .critique(&id(target)?, index, &said(critique)?, &options, change(state)?.as_ref())
                    .map(sealed)
            }
            ("critique_elsewhere", &[origin, run_id, index, hash, level, critique, map, state]) => {
                let judged = JudgedStep {
                    origin: reader.string("the origin", origin)?,
                    run_id: reader.string("the run id", run_id)?,
                    index: count("the step index", index)?,
                    step_hash: Digest::parse(&id(hash)?)
                        .ok_or_else(|| Error::argument("the step's hash", "must be 64 hex digits"))?,
                    level: word!(reader, "the level", level)?,
                };
                let options = options::start(reader, map, atoms::undefined().encode(env))?;
                store
                    .critique_elsewhere(&judged, &said(critique)?, &options, change(state)?.as_ref())
                    .map(sealed)
            }
            ("critiques", &[run]) => Ok(self.ok(writer::structure(
                env,
                &Json::array(store.critiques(&id(run)?)?.iter().map(RecordedCritique::to_json)),
            ))),
            ("critique_of", &[target, run]) => {
                let found = store.critique_of(&id(target)?, &id(run)?)?;
                Ok(self.ok(writer::structure(env, &found.as_ref().map(RecordedCritique::to_json).into())))
            }
            ("get_steps", &[run, from, to]) => {
                let (trace, _) =
                    store.get_part(&id(run)?, count("the first step", from)?..count("the end", to)?)?;
                reader.charge_bodies(&trace)?;
                let steps = trace.steps.iter().map(RecordedStep::value);
                let steps = writer::value(env, &Json::Array(steps.collect::<Result<_>>()?));
                Ok(self.ok((&trace.origin, &trace.run_id, steps)))
            }
            ("state", &[name]) => Ok(self.ok(writer::value(env, &store.state(&id(name)?)?.into()))),
            ("change_state", &[state]) => {
                store.change_state(&self.state_change(state)?).map(|()| atoms::ok().encode(env))
            }
            _ => Err(super::unknown()),
        }
    }

    pub(super) fn state_change(&self, term: Term) -> Result<StateChange> {
        let text = |term| self.reader.string("the state", term);
        let (name, from, to) =
            term.decode().map_err(|_| Error::argument("the state", "must be {Name, From, To}"))?;
        Ok(StateChange { name: text(name)?, from: optional(from, text)?, to: text(to)? })
    }
}
