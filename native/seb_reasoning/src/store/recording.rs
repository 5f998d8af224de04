//! The calls that record traces.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::open_set::Owner;
use super::txn::{Txn, check_parent_count};
use super::view::View;
use super::{Ack, StateChange, Store};
use crate::error::Quoted;
use crate::hash::Digest;
use crate::index::schema::Node;
use crate::json::Json;
use crate::log::Parts;
use crate::record::{Entry, Run, Start};
use crate::step::Step;
use crate::trace::{Parent, ParentKind, Status};
use crate::{Body, Error, Limits, Result};

/// The competency of a trace that is given none.
pub const DEFAULT_COMPETENCY: &str = "general";
/// The longest idle timeout that a leaf can give as a plain number: in effect, never.
const MAX_IDLE_MS: u128 = (1 << 53) - 1;

/// How to start a trace. Everything is optional.
#[derive(Debug, Clone, Default)]
pub struct StartOptions {
    /// Who reasons; by default, the store's default agent.
    pub agent_id: Option<String>,
    /// What kind of work this is; by default, `general`.
    pub competency: Option<String>,
    /// The question that the trace answers.
    pub query: Option<Json<'static>>,
    /// Traces that it refers to, by either of their ids.
    pub parents: Vec<(ParentKind, String)>,
    /// Its name until it is sealed; by default, generated. Giving one makes a retry harmless.
    pub run_id: Option<String>,
    /// See [`Store::owner_gone`].
    pub owner: Option<Owner>,
    /// How long it may be idle before it is sealed as abandoned.
    pub idle_timeout: Option<Duration>,
}

/// Options that were checked, with all that can be prepared outside the lock.
pub(super) struct Opening<'o> {
    options: &'o StartOptions,
    start: Start,
    query: Option<Body>,
    /// A parent of each step that this log does not hold, and so cannot check.
    pub elsewhere: Option<Parent>,
}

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
        self.record_trace(options, "chat", steps)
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

    pub(super) fn opening<'o>(&self, options: &'o StartOptions, competency: &str) -> Result<Opening<'o>> {
        let limits = self.limits();
        let agent_id = options.agent_id.as_ref().unwrap_or(&self.shared.config.default_agent).clone();
        let run_id = options.run_id.clone().unwrap_or_else(generate_id);
        let competency = options.competency.as_deref().unwrap_or(competency).to_owned();
        limits.check_agent(&agent_id)?;
        limits.check_id("run_id", &run_id)?;
        limits.check_id("competency", &competency)?;
        check_parent_count(options.parents.len())?;
        let query = options.query.as_ref().map(|query| Body::new("the query", query, limits)).transpose()?;
        let start = Start {
            run: Arc::new(Run { run_id, agent_id }),
            competency,
            query_hash: query.as_ref().map(Body::hash),
            parents: Vec::new(),
            implicit: false,
            idle_timeout_ms: options.idle_timeout.map(|timeout| timeout.as_millis().min(MAX_IDLE_MS) as u64),
        };
        Ok(Opening { options, start, query, elsewhere: None })
    }
}

impl Opening<'_> {
    /// Appends the whole trace, or nothing.
    pub fn record(&self, txn: &mut Txn, steps: &[Step]) -> Result<Digest> {
        let parents = txn.check_parents(None, &self.options.parents, None)?;
        let check = |step: &Step| {
            Ok([
                txn.check_parents(None, &step.targets, step.target_step)?,
                Vec::from_iter(self.elsewhere.clone()),
            ]
            .concat())
        };
        let step_parents = steps.iter().map(check).collect::<Result<Vec<_>>>()?;
        check_parent_count(
            parents.iter().chain(step_parents.iter().flatten()).collect::<HashSet<_>>().len(),
        )?;
        let sequence_no = txn.next_sequence_no(&self.start.run.agent_id)?;
        let node = self.open(txn, parents)?;
        for ((index, step), parents) in (0..).zip(steps).zip(step_parents) {
            txn.step(&self.start.run, index, step, parents)?;
        }
        txn.seal(node, Status::Completed, sequence_no)
    }

    fn open(&self, txn: &mut Txn, parents: Vec<Parent>) -> Result<Node> {
        txn.start(Start { parents, ..self.start.clone() }, self.query.clone())
    }

    /// The trace that an earlier call with these options made. Any other with the run id is a conflict.
    fn existing(&self, view: View) -> Result<Option<Node>> {
        let Some(run_id) = &self.options.run_id else { return Ok(None) };
        let Some(node) = view.find_own(run_id)? else { return Ok(None) };
        view.allow_disk()?;
        let record = view.record(node, Parts::All)?;
        let Entry::Start(earlier) = &record.entry else {
            return Err(conflict(run_id, "is from another log"));
        };
        if earlier.run.agent_id != self.start.run.agent_id {
            return Err(another_agents(&earlier.run));
        }
        let mut same = earlier.run == self.start.run
            && earlier.competency == self.start.competency
            && record.body.as_ref().map(Body::json) == self.query.as_ref().map(Body::json);
        if same && !self.options.parents.is_empty() {
            let held: HashSet<Node> = view.parents(node, |_| true)?.into_iter().collect();
            for (kind, id) in &self.options.parents {
                same &= earlier.parents.iter().any(|parent| parent.kind == *kind)
                    && held.contains(&view.resolve(id)?);
            }
        }
        if same { Ok(Some(node)) } else { Err(conflict(run_id, "was started with other options")) }
    }
}

/// A UUID that sorts by time, which keeps the index's writes together.
pub(super) fn generate_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

fn recorded_before(view: View, node: Node, steps: &[Step]) -> Result<Digest> {
    let row = view.row(node)?;
    if row.step_count as usize != steps.len()
        || row.sealed.is_none_or(|sealed| sealed.status != Status::Completed)
    {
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

fn another_agents(run: &Run) -> Error {
    conflict(&run.run_id, format!("belongs to the agent {}", Quoted(&run.agent_id)))
}

fn conflict(id: &str, problem: impl Into<String>) -> Error {
    Error::StepConflict { id: id.to_owned(), problem: problem.into() }
}
