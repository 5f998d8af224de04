//! The calls that record traces.

use std::sync::Arc;

use super::start::{DEFAULT_COMPETENCY, Opening, StartOptions, another_agents, conflict};
use super::txn::Txn;
use super::view::View;
use super::{Ack, StateChange, Store};
use crate::hash::Digest;
use crate::index::schema::Node;
use crate::json::Json;
use crate::log::Parts;
use crate::record::Entry;
use crate::step::Step;
use crate::trace::{ParentKind, Status};
use crate::{Body, Error, Limits, Result};

/// What is left to do for a step once the lock is given up.
enum Emitted {
    New(u32),
    Repeat(Node, u32),
}

impl Store {
    /// Opens a trace and returns its run id. Starting an open trace again in the same way
    /// records nothing.
    pub fn start_trace(&self, options: &StartOptions) -> Result<String> {
        let opening = self.opening(options, DEFAULT_COMPETENCY)?;
        let run_id = &opening.start.run.run_id;
        self.call(Ack::Queued, |view| {
            let mut txn = Txn::begin(view)?;
            let node = match opening.existing(txn.view())? {
                Some(node) if txn.ledger.open.get(node).is_none() => {
                    return Err(Error::Sealed { id: run_id.clone() });
                }
                Some(node) => node,
                None => {
                    let parents = txn.check_parents(None, &options.parents, None)?;
                    txn.make_room_for_a_trace()?;
                    opening.open(&mut txn, parents)?
                }
            };
            if options.owner.is_some() {
                txn.ledger.open.set_owner(node, options.owner.clone());
            }
            Ok(run_id.clone())
        })
    }

    /// Adds the next step to an open trace and returns its index. The step is then ordered and
    /// queued; [`sync`](Self::sync) waits until it is on disk.
    pub fn emit_step(&self, id: &str, step: &Step) -> Result<u32> {
        self.emit(id, None, step, None)
    }

    /// Records a step at `index`, so that a retry is harmless. Step 0 under an unknown id opens a
    /// trace with that run id for `agent_id` or the default agent, and its conclusion seals it.
    pub fn emit_step_at(&self, id: &str, index: u32, step: &Step, agent_id: Option<&str>) -> Result<()> {
        self.emit(id, Some(index), step, agent_id).map(drop)
    }

    /// Gives an open trace another parent.
    pub fn add_parent(&self, id: &str, kind: ParentKind, parent_id: &str) -> Result<()> {
        self.call(Ack::Queued, |view| {
            let mut txn = Txn::begin(view)?;
            let node = txn.view().resolve(id)?;
            let trace = txn.ledger.open.get(node).ok_or_else(|| Error::Sealed { id: id.to_owned() })?;
            let parents = txn.check_parents(Some(node), &[(kind, parent_id.to_owned())], None)?;
            match parents.into_iter().find(|parent| !trace.parents.contains_key(parent)) {
                Some(parent) => {
                    let entry = Entry::Parent { run: Arc::clone(&trace.run), parent };
                    txn.append(entry, Vec::new(), None).map(drop)
                }
                None => Ok(()),
            }
        })
    }

    /// Seals a trace and returns its id once it is on disk. For a sealed trace, that id again.
    pub fn finalize(&self, id: &str) -> Result<Digest> {
        self.call(Ack::Synced, |view| {
            let txn = Txn::begin(view)?;
            let node = txn.view().resolve(id)?;
            if txn.ledger.open.get(node).is_none() {
                return trace_id_of(txn.view(), node);
            }
            let (signer, header) = txn.to_sign(node, Status::Completed, txn.check_seal(node)?)?;
            let signer = signer.clone();
            // A signature takes as long as twenty steps hold the lock.
            drop(txn);
            let seal = signer.seal(header);
            let mut txn = Txn::begin(view)?;
            match txn.ledger.open.get(node) {
                Some(_) => txn.seal_with(node, seal),
                None => trace_id_of(txn.view(), node),
            }
        })
    }

    /// Records and seals a whole trace, all or nothing, and returns its id once it is on disk.
    /// `competency` applies if the options give none.
    pub fn record_trace(&self, options: &StartOptions, competency: &str, steps: &[Step]) -> Result<Digest> {
        self.record_trace_with(options, competency, steps, None)
    }

    /// Likewise, together with a change of named state.
    pub fn record_trace_with(
        &self,
        options: &StartOptions,
        competency: &str,
        steps: &[Step],
        change: Option<&StateChange>,
    ) -> Result<Digest> {
        self.record_opened(&self.opening(options, competency)?, steps, change)
    }

    pub(super) fn record_opened(
        &self,
        opening: &Opening,
        steps: &[Step],
        change: Option<&StateChange>,
    ) -> Result<Digest> {
        self.check_trace_size(steps.len(), steps.iter().map(Step::body))?;
        self.call(Ack::Synced, |view| {
            let mut txn = Txn::begin(view)?;
            if let Some(node) = opening.existing(txn.view())? {
                drop(txn);
                return recorded_before(view, node, steps);
            }
            txn.changing(change, |txn| opening.record(txn, steps))
        })
    }

    /// Disputes a trace, open or sealed, or one of its steps.
    pub fn challenge(
        &self,
        target: &str,
        evidence: Json,
        step_index: Option<u32>,
        options: &StartOptions,
    ) -> Result<Digest> {
        self.record_trace(
            options,
            "challenge",
            &[Step::challenge(target, evidence, step_index, self.limits())?],
        )
    }

    /// Answers a challenge.
    pub fn rebut(&self, challenge_id: &str, response: Json, options: &StartOptions) -> Result<Digest> {
        self.record_trace(options, "rebut", &[Step::rebuttal(challenge_id, response, self.limits())?])
    }

    /// Combines sealed traces.
    pub fn compose(&self, ids: &[String], rule: Json, options: &StartOptions) -> Result<Digest> {
        self.record_trace(options, "compose", &[Step::composition(ids, rule, self.limits())?])
    }

    /// Records something wrong that a policy engine noticed, after the `steps` that led to it.
    pub fn record_anomaly(
        &self,
        kind: &str,
        details: Json,
        mut steps: Vec<Step>,
        options: &StartOptions,
    ) -> Result<Digest> {
        steps.push(Step::anomaly(kind, details, self.limits())?);
        self.record_trace(options, "anomaly", &steps)
    }

    /// Records the steps that [`chat`](crate::chat) made of a chat.
    pub fn record_chat(&self, steps: &[Step], options: &StartOptions) -> Result<Digest> {
        self.record_trace(options, crate::chat::COMPETENCY, steps)
    }

    fn emit(&self, id: &str, index: Option<u32>, step: &Step, agent_id: Option<&str>) -> Result<u32> {
        self.call(Ack::Queued, |view| {
            let mut txn = Txn::begin(view)?;
            let emitted = match (txn.view().find_own(id)?, index) {
                (Some(node), _) => self.emit_to(&mut txn, node, id, index, step, agent_id)?,
                (None, Some(0)) => self.emit_first(&mut txn, id, step, agent_id)?,
                (None, _) => return Err(Error::NotFound { id: id.to_owned() }),
            };
            drop(txn);
            match emitted {
                Emitted::New(index) => Ok(index),
                Emitted::Repeat(node, index) => check_repeat(view, node, index, step).map(|()| index),
            }
        })
    }

    fn emit_first(
        &self,
        txn: &mut Txn,
        run_id: &str,
        step: &Step,
        agent_id: Option<&str>,
    ) -> Result<Emitted> {
        let (run_id, agent_id) = (Some(run_id.to_owned()), agent_id.map(str::to_owned));
        let options = StartOptions { run_id, agent_id, ..StartOptions::default() };
        let mut opening = self.opening(&options, DEFAULT_COMPETENCY)?;
        opening.start.implicit = true;
        let run = &opening.start.run;
        let parents = txn.check_parents(None, &step.targets, step.target_step)?;
        let sequence_no = step.concludes.then(|| txn.next_sequence_no(&run.agent_id)).transpose()?;
        if !step.concludes {
            txn.make_room_for_a_trace()?;
        }
        let node = opening.open(txn, Vec::new())?;
        txn.step(run, 0, step, parents)?;
        sequence_no.map(|number| txn.seal(node, Status::Completed, number)).transpose()?;
        Ok(Emitted::New(0))
    }

    fn emit_to(
        &self,
        txn: &mut Txn,
        node: Node,
        id: &str,
        index: Option<u32>,
        step: &Step,
        agent_id: Option<&str>,
    ) -> Result<Emitted> {
        let (run, implicit, next_index, is_open) = match txn.ledger.open.get(node) {
            Some(trace) => (Arc::clone(&trace.run), trace.implicit, trace.step_count(), true),
            None => txn.view().row(node).map(|row| (row.run, row.implicit, row.step_count, false))?,
        };
        // A caller with no identity may fill a trace that was started for a named agent.
        let caller = agent_id.or(implicit.then_some(&self.shared.config.default_agent));
        if index == Some(0) && caller.is_some_and(|caller| caller != run.agent_id) {
            return Err(another_agents(&run));
        }
        match index {
            Some(index) if index < next_index => return Ok(Emitted::Repeat(node, index)),
            _ if !is_open => return Err(Error::Sealed { id: id.to_owned() }),
            Some(step_index) if step_index > next_index => {
                return Err(Error::StepGap { id: id.to_owned(), step_index, next_index });
            }
            _ => self.check_step_count(next_index as usize + 1)?,
        }
        let parents = txn.check_parents(Some(node), &step.targets, step.target_step)?;
        let sequence_no = (implicit && step.concludes).then(|| txn.check_seal(node)).transpose()?;
        txn.step(&run, next_index, step, parents)?;
        sequence_no.map(|number| txn.seal(node, Status::Completed, number)).transpose()?;
        Ok(Emitted::New(next_index))
    }

    /// For a trace that is recorded in one call.
    pub(super) fn check_trace_size<'b>(
        &self,
        steps: usize,
        bodies: impl Iterator<Item = &'b Body>,
    ) -> Result<()> {
        if bodies.map(|body| body.json().len()).sum::<usize>() > Limits::MAX_CALL_BYTES {
            return Err(Error::TooLarge { what: "the trace", limit: Limits::MAX_CALL_BYTES });
        }
        self.check_step_count(steps)
    }

    fn check_step_count(&self, count: usize) -> Result<()> {
        let limit = self.limits().max_steps;
        if count > limit { Err(Error::TooMany { what: "steps", limit }) } else { Ok(()) }
    }
}

fn recorded_before(view: View, node: Node, steps: &[Step]) -> Result<Digest> {
    let row = view.row(node)?;
    if row.step_count as usize != steps.len() || row.completed().is_none() {
        return Err(conflict(&row.run.run_id, "already exists and is not this one"));
    }
    (0..).zip(steps).try_for_each(|(index, step)| check_repeat(view, node, index, step))?;
    trace_id_of(view, node)
}

fn check_repeat(view: View, node: Node, index: u32, step: &Step) -> Result<()> {
    let row = view.row(node)?;
    match view.step(node, &row, index, Parts::All)?.body {
        Some(body) if body.json() == step.body.json() => Ok(()),
        Some(_) => Err(conflict(&row.run.run_id, format!("already has another step at index {index}"))),
        None => Err(conflict(&row.run.run_id, format!("has a step at index {index} whose body is gone"))),
    }
}

fn trace_id_of(view: View, node: Node) -> Result<Digest> {
    let row = view.row(node)?;
    row.sealed.map(|sealed| sealed.trace_id).ok_or_else(|| Error::NotSealed { id: row.id() })
}
