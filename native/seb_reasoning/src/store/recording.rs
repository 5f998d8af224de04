//! The calls that record traces.

use std::cell::Cell;
use std::sync::Arc;

use super::bulk::CallSize;
use super::start::{DEFAULT_COMPETENCY, Opening, StartOptions, another_agents, conflict};
use super::txn::{Symbols, Txn, step_entry};
use super::view::View;
use super::{Ack, StateChange, Store};
use crate::hash::Digest;
use crate::index::schema::{Node, Row};
use crate::json::Json;
use crate::log::Parts;
use crate::record::{Entry, Record};
use crate::step::Step;
use crate::trace::{ParentKind, Status};
use crate::{Error, Limits, Result};

/// A step on its way into the trace `id`.
struct Given<'a> {
    id: &'a str,
    step: &'a Step,
    agent_id: Option<&'a str>,
    /// Taken when it is appended.
    symbols: Cell<Symbols>,
}

/// What is left to do for a step once the lock is given up.
enum Emitted {
    New(u32),
    Repeat(Node, u32),
}

/// Likewise for a whole trace.
enum Recorded {
    Now(Digest),
    Before(Node),
}

impl Store {
    /// Opens a trace and returns its run id. Starting an open trace again in the same way
    /// records nothing.
    pub fn start_trace(&self, options: &StartOptions) -> Result<String> {
        let opening = self.opening(options, DEFAULT_COMPETENCY)?;
        let run_id = &opening.start.run.run_id;
        self.call(Ack::Queued, |view| {
            view.transact(|txn| {
                let node = match opening.existing(txn.view())? {
                    Some(node) if txn.ledger.open.get(node).is_none() => {
                        return Err(Error::Sealed { id: run_id.clone() });
                    }
                    Some(node) => node,
                    None => {
                        let parents = txn.view().check_parents(&options.parents, None)?;
                        txn.make_room_for_a_trace()?;
                        opening.open(txn, parents)?
                    }
                };
                if options.owner.is_some() {
                    txn.ledger.open.set_owner(node, options.owner.clone());
                }
                Ok(run_id.clone())
            })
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
            view.transact_linking(|txn| {
                let node = txn.view().resolve(id)?;
                txn.ledger.open.get(node).ok_or_else(|| Error::Sealed { id: id.to_owned() })?;
                let parents = txn.check_parents_of(node, &[(kind, parent_id.to_owned())], None)?;
                let trace = txn.open_trace(node)?;
                match parents.into_iter().find(|parent| !trace.parents.contains_key(parent)) {
                    Some(parent) => {
                        let entry = Entry::Parent { run: Arc::clone(&trace.run), parent };
                        txn.append(entry, Vec::new(), None).map(drop)
                    }
                    None => Ok(()),
                }
            })
        })
    }

    /// Seals a trace and returns its id once it is on disk. For a sealed trace, that id again.
    pub fn finalize(&self, id: &str) -> Result<Digest> {
        self.call(Ack::Synced, |view| {
            let (node, to_sign) = view.transact(|txn| {
                let node = txn.view().resolve(id)?;
                if txn.ledger.open.get(node).is_none() {
                    return Ok((node, None));
                }
                let (signer, header) = txn.to_sign(node, Status::Completed, txn.check_seal(node)?)?;
                Ok((node, Some((signer.clone(), header))))
            })?;
            let Some((signer, header)) = to_sign else { return trace_id_of(view, node) };
            // A signature takes as long as twenty steps hold the lock.
            let seal = signer.seal(header);
            view.transact(|txn| match txn.ledger.open.get(node) {
                Some(_) => txn.seal_with(node, seal),
                None => trace_id_of(txn.view(), node),
            })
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
        let mut size = CallSize::default();
        steps
            .iter()
            .for_each(|step| size.add_step(step.symbols.len() + step.targets.len(), Some(&step.body)));
        self.check_trace_size(&size)?;
        self.call(Ack::Synced, |view| {
            let big =
                (size.is_big() && opening.existing(view)?.is_none()).then(|| opening.prepare(view, steps));
            let big = big.transpose()?;
            let transact = if big.is_some() { View::transact_bulk } else { View::transact };
            let recorded = transact(view, |txn: &mut Txn| match (opening.existing(txn.view())?, big) {
                (Some(node), _) => Ok(Recorded::Before(node)),
                (None, Some(big)) => {
                    txn.changing(change, |txn| opening.record_prepared(txn, big)).map(Recorded::Now)
                }
                (None, None) => txn.changing(change, |txn| opening.record(txn, steps)).map(Recorded::Now),
            })?;
            match recorded {
                Recorded::Now(trace_id) => Ok(trace_id),
                Recorded::Before(node) => recorded_before(view, node, steps),
            }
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
            let given = Given { id, step, agent_id, symbols: Cell::new(Symbols::of(step)) };
            let emitted = view.transact_linking(|txn| match (txn.view().find_own(id)?, index) {
                (Some(node), _) => self.emit_to(txn, node, index, &given),
                (None, Some(0)) => self.emit_first(txn, &given),
                (None, _) => Err(Error::NotFound { id: id.to_owned() }),
            })?;
            match emitted {
                Emitted::New(index) => Ok(index),
                Emitted::Repeat(node, index) => check_repeat(view, node, index, step).map(|()| index),
            }
        })
    }

    fn emit_first(&self, txn: &mut Txn, given: &Given) -> Result<Emitted> {
        let (step, run_id, agent_id) =
            (given.step, Some(given.id.to_owned()), given.agent_id.map(str::to_owned));
        let options = StartOptions { run_id, agent_id, ..StartOptions::default() };
        let mut opening = self.opening(&options, DEFAULT_COMPETENCY)?;
        opening.start.implicit = true;
        let run = &opening.start.run;
        let parents = txn.view().check_parents(&step.targets, step.target_step)?;
        let sequence_no = step.concludes.then(|| txn.next_sequence_no(&run.agent_id)).transpose()?;
        if !step.concludes {
            txn.make_room_for_a_trace()?;
        }
        let node = opening.open(txn, Vec::new())?;
        txn.step(step_entry(run, 0, step, parents), step, given.symbols.take())?;
        sequence_no.map(|number| txn.seal(node, Status::Completed, number)).transpose()?;
        Ok(Emitted::New(0))
    }

    fn emit_to(&self, txn: &mut Txn, node: Node, index: Option<u32>, given: &Given) -> Result<Emitted> {
        let Given { id, step, agent_id, .. } = *given;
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
        let parents = txn.check_parents_of(node, &step.targets, step.target_step)?;
        let sequence_no = (implicit && step.concludes).then(|| txn.check_seal(node)).transpose()?;
        txn.step(step_entry(&run, next_index, step, parents), step, given.symbols.take())?;
        sequence_no.map(|number| txn.seal(node, Status::Completed, number)).transpose()?;
        Ok(Emitted::New(next_index))
    }

    /// For a trace that is recorded in one call.
    pub(super) fn check_trace_size(&self, size: &CallSize) -> Result<()> {
        if size.bytes > Limits::MAX_CALL_BYTES {
            return Err(Error::TooLarge { what: "the trace", limit: Limits::MAX_CALL_BYTES });
        }
        self.check_step_count(size.steps)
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
    let mut expected = (0..).zip(steps);
    view.each_record(&view.step_offsets(node, &row)?, Parts::All, |record| {
        expected.next().map_or(Ok(()), |(index, step)| require_same(&row, record, index, step))
    })?;
    trace_id_of(view, node)
}

fn check_repeat(view: View, node: Node, index: u32, step: &Step) -> Result<()> {
    let row = view.row(node)?;
    require_same(&row, view.step(node, &row, index, Parts::All)?, index, step)
}

fn require_same(row: &Row, recorded: Record, index: u32, step: &Step) -> Result<()> {
    match recorded.body {
        Some(body) if body.json() == step.body.json() => Ok(()),
        Some(_) => Err(conflict(&row.run.run_id, format!("already has another step at index {index}"))),
        None => Err(conflict(&row.run.run_id, format!("has a step at index {index} whose body is gone"))),
    }
}

fn trace_id_of(view: View, node: Node) -> Result<Digest> {
    let row = view.row(node)?;
    row.sealed.map(|sealed| sealed.trace_id).ok_or_else(|| Error::NotSealed { id: row.id() })
}
