//! A trace as a trajectory of the Agent Trajectory Interchange Format, v1.8.

use std::collections::{HashMap, HashSet};

use super::rendering::{Layout, Rendering};
use super::step_summary::step_summary;
use crate::formats::atif_notes::{ARGUMENTS, MESSAGE, NOTES, RESULT, Shown, THOUGHT, TOOL};
use crate::model::{
    ATTRIBUTES_TYPE, LOG_ENTRY_TYPE, OutlineBuilder, Placed, RecordedStep, RunFacts, SPAN_TYPE, StepFacts,
    StepType, Trace, TraceLevel, TraceSource, Usage,
};
use crate::value::{Body, Json, Object, Result, Timestamp};

pub(super) const RENDERING: Rendering = Rendering {
    name: "atif",
    media_type: "application/json",
    layout: Layout::JsonLines(|exported, out| {
        out.extend(trajectory(exported.trace())?.canonical().as_bytes());
        Ok(())
    }),
};

/// The types that say nothing to anyone, and so are no step of a trajectory.
const SILENT_TYPES: [&str; 3] = [ATTRIBUTES_TYPE, LOG_ENTRY_TYPE, SPAN_TYPE];
/// Of a step that ATIF has no form for.
const SUMMARY_CHARS: usize = 1000;
const MAX_DEPTH: usize = 32;
/// The year 1. Python, in which ATIF's library is written, has no earlier time.
const EARLIEST: Timestamp = Timestamp(-62_135_596_800_000_000);
/// The largest count that is a plain JSON number.
const MAX_COUNT: u64 = (1 << 53) - 1;

fn trajectory(source: &dyn TraceSource) -> Result<Json<'_>> {
    let (trace, mut run, mut outline) = (source.head(), RunFacts::default(), OutlineBuilder::default());
    source.each_step(&mut |_, step| {
        outline.add(step.timestamp, &run.add(step));
        Ok(())
    })?;
    let (outline, own_period) = (outline.finish(), run.period_apart_from_log(trace.created_at));
    let mut turns = Turns::default();
    source.each_step(&mut |index, step| {
        outline.step(index).map_or(Ok(()), |placed| turns.add(index, step, placed, placed.time(own_period)))
    })?;
    if turns.all.is_empty() {
        // The format wants a step.
        turns.all.push(Turn { source: "system", ..Turn::default() });
    }
    let attributes = run.attributes()?;
    let tools = attributes.get("tools").cloned().map(shallow);
    let is_list_of_objects = |tools: &Json| {
        tools.as_array().is_some_and(|all| all.iter().all(|tool| matches!(tool, Json::Object(_))))
    };
    let agent = given([
        ("name", (&trace.agent_id).into()),
        ("version", text_at(&attributes, &["agent", "version"]).unwrap_or("unknown").to_owned().into()),
        ("tool_definitions", tools.filter(is_list_of_objects).into()),
    ]);
    let totals = ["total_prompt_tokens", "total_completion_tokens", "total_cached_tokens", "total_cost_usd"];
    let mut final_metrics = run.usage.map_or_else(|| Json::object([]), |usage| metrics(usage, totals));
    final_metrics.insert("total_steps", turns.all.len());
    let mut extra = turns.silent.into_extra();
    extra.insert("trace", header(trace)?);
    Ok(Json::object([
        ("schema_version", "ATIF-v1.8".into()),
        ("session_id", text_at(&attributes, &["session_id"]).unwrap_or(&trace.run_id).to_owned().into()),
        ("trajectory_id", trace.id().into()),
        ("agent", agent),
        ("steps", Json::array(turns.all.into_iter().zip(1..).map(|(turn, id)| turn.into_step(id)))),
        ("final_metrics", final_metrics),
        ("extra", extra),
    ]))
}

fn header(trace: &Trace) -> Result<Json<'_>> {
    Ok(given([
        ("origin", (&trace.origin).into()),
        ("run_id", (&trace.run_id).into()),
        ("competency", (&trace.competency).into()),
        ("created_at", trace.created_at.into()),
        ("status", trace.status_word().into()),
        ("query", shallow(Body::value_or_null(trace.query.as_ref())?)),
    ]))
}

#[derive(Default)]
struct Turns {
    all: Vec<Turn>,
    silent: Notes,
    /// By a call's index: its turn, and its id there.
    calls: HashMap<usize, (usize, String)>,
    call_ids: HashSet<String>,
    /// The latest of the agent's turns. A log may tell its tokens in a later entry.
    latest_of_agent: Option<usize>,
}

/// What comes in an agent's turn, in order.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Stage {
    Thought,
    Message,
    Calls,
    #[default]
    Over,
}

/// One step of the trajectory. An agent's holds a thought, a message, calls, and the results of those.
#[derive(Default)]
struct Turn {
    source: &'static str,
    stage: Stage,
    depth: u32,
    time: Option<Timestamp>,
    model: Option<String>,
    usage: Option<Usage>,
    texts: Object<'static>,
    calls: Vec<Json<'static>>,
    results: Vec<Json<'static>>,
    notes: Notes,
}

impl Turns {
    fn add(
        &mut self,
        index: usize,
        step: &RecordedStep,
        placed: Placed,
        time: Option<Timestamp>,
    ) -> Result<()> {
        let facts = StepFacts::of(step);
        let fresh = |source, stage| Turn {
            source,
            stage,
            depth: placed.depth,
            time: time.filter(|time| *time >= EARLIEST),
            notes: Notes { level: step.level, ..Notes::default() },
            ..Turn::default()
        };
        let (mut body, step_type) = match (&step.body, &step.step_type) {
            (Some(body), Some(step_type)) => (body.value()?.into_owned(), step_type),
            _ => (stand_in(step), &StepType::Message),
        };
        match step_type {
            StepType::Thought | StepType::Message => {
                let (shown, next) = match (step_type, text_at(&body, &["role"])) {
                    (StepType::Thought, _) => (THOUGHT, fresh("agent", Stage::Thought)),
                    (_, Some("assistant" | "model" | "agent")) => (MESSAGE, fresh("agent", Stage::Message)),
                    (_, Some("user" | "human")) => (MESSAGE, fresh("user", Stage::Over)),
                    _ => (MESSAGE, fresh("system", Stage::Over)),
                };
                let Some(turn) = self.turn_for(next, &facts) else { return Ok(()) };
                show(shown, &mut body, &mut turn.texts);
                turn.notes.add(index, step.level, body);
            }
            StepType::ToolCall => {
                let id = self.unused_id(facts.call_id.as_deref(), index);
                let mut call = Object::of([("tool_call_id", id.clone().into())]);
                [TOOL, ARGUMENTS].into_iter().for_each(|shown| show(shown, &mut body, &mut call));
                call.insert("extra", Notes::of(index, step.level, body).into_extra());
                let Some(turn) = self.turn_for(fresh("agent", Stage::Calls), &facts) else { return Ok(()) };
                turn.calls.push(call.into());
                self.calls.insert(index, (self.all.len() - 1, id));
            }
            StepType::ToolResult => {
                let mut result = Object::default();
                show(RESULT, &mut body, &mut result);
                let mut extra = Notes::of(index, step.level, body).into_extra();
                extra.insert("is_error", placed.has_failed);
                result.insert("extra", extra);
                self.add_result(result, placed.partner, fresh("system", Stage::Over));
            }
            _ if SILENT_TYPES.contains(&step_type.as_str()) => self.silent.add(index, step.level, body),
            _ => {
                let mut turn = fresh("system", Stage::Over);
                turn.texts.insert(MESSAGE.atif_key, step_summary(step, SUMMARY_CHARS)?);
                turn.notes.add(index, step.level, body);
                self.all.push(turn);
            }
        }
        // Only an agent's step may have these.
        if let Some(turn) = self.latest_of_agent.and_then(|at| self.all.get_mut(at)) {
            turn.model = turn.model.take().or(facts.model);
            facts.usage.into_iter().for_each(|usage| turn.usage.get_or_insert_default().add(usage));
        }
        Ok(())
    }

    /// The latest turn if `next` goes on with it, and otherwise `next`.
    fn turn_for(&mut self, next: Turn, facts: &StepFacts) -> Option<&mut Turn> {
        let goes_on = |turn: &&mut Turn| {
            let is_later = turn.stage < next.stage || [turn.stage, next.stage] == [Stage::Calls; 2];
            let is_new_response = turn.usage.is_some() && facts.usage.is_some();
            let place = |turn: &Turn| (turn.source, turn.depth, turn.notes.level);
            is_later && !is_new_response && place(turn) == place(&next)
        };
        let is_agents = next.source == "agent";
        match self.all.last_mut().filter(goes_on) {
            Some(turn) => turn.stage = next.stage,
            None => self.all.push(next),
        }
        self.latest_of_agent = is_agents.then(|| self.all.len() - 1).or(self.latest_of_agent);
        self.all.last_mut()
    }

    /// ATIF has a result in the step of its call. One with no call gets the turn `apart`.
    fn add_result(&mut self, mut result: Object<'static>, call: Option<usize>, apart: Turn) {
        self.all.last_mut().into_iter().for_each(|turn| turn.stage = Stage::Over);
        let call = call.and_then(|call| self.calls.remove(&call));
        match call.and_then(|(at, id)| Some((self.all.get_mut(at)?, id))) {
            Some((turn, id)) => {
                result.insert("source_call_id", id);
                turn.results.push(result.into());
            }
            None => self.all.push(Turn { results: vec![result.into()], ..apart }),
        }
    }

    /// ATIF pairs by id alone, and real runs reuse ids or have none.
    fn unused_id(&mut self, own: Option<&str>, index: usize) -> String {
        let mut id = own.map_or_else(|| format!("call-{index}"), str::to_owned);
        while !self.call_ids.insert(id.clone()) {
            id = format!("{id}-{index}");
        }
        id
    }
}

impl Turn {
    fn into_step(self, step_id: usize) -> Json<'static> {
        let list = |items: Vec<Json<'static>>| (!items.is_empty()).then_some(Json::Array(items));
        let counts = ["prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd"];
        let text = |shown: Shown| self.texts.get(shown.atif_key).cloned();
        given([
            ("step_id", step_id.into()),
            ("source", self.source.into()),
            ("timestamp", self.time.into()),
            (THOUGHT.atif_key, text(THOUGHT).into()),
            (MESSAGE.atif_key, text(MESSAGE).unwrap_or_else(|| "".into())),
            ("model_name", self.model.into()),
            ("metrics", self.usage.map(|usage| metrics(usage, counts)).into()),
            ("tool_calls", list(self.calls).into()),
            ("observation", list(self.results).map(|results| Json::object([("results", results)])).into()),
            ("extra", self.notes.into_extra()),
        ])
    }
}

#[derive(Default)]
struct Notes {
    all: Vec<Json<'static>>,
    /// The highest of theirs. It marks what holds them even if a program drops the notes.
    level: TraceLevel,
}

impl Notes {
    fn of(index: usize, level: TraceLevel, step: Json<'static>) -> Self {
        let mut notes = Self { level, ..Self::default() };
        notes.add(index, level, step);
        notes
    }

    fn add(&mut self, index: usize, level: TraceLevel, step: Json<'static>) {
        self.all.push(Json::object([("index", index.into()), ("step", shallow(step))]));
        self.level = self.level.max(level);
    }

    fn into_extra(self) -> Json<'static> {
        let level = Some(self.level).filter(|level| *level != TraceLevel::default());
        given([(NOTES, Json::Array(self.all)), ("traceLevel", level.into())])
    }
}

/// Moves a field of `step` into `holder`, or leaves it there too if it does not fit as it is.
fn show(shown: Shown, step: &mut Json<'static>, holder: &mut Object<'static>) {
    let own = step.remove(shown.step_key).unwrap_or_default();
    let fitted = (shown.fit)(&own);
    if fitted != own {
        step.insert(shown.step_key, own);
    }
    holder.insert(shown.atif_key, fitted);
}

/// For a step that is withheld or erased. No reader knows this block, so none takes it for proof of no call.
fn stand_in(step: &RecordedStep) -> Json<'static> {
    let step_type = step.step_type.as_ref().map(|step_type| step_type.as_str().to_owned());
    Json::object([
        ("type", "Message".into()),
        ("role", "system".into()),
        ("content", Json::array([given([("type", "withheld".into()), ("step_type", step_type.into())])])),
        ("traceLevel", step.level.into()),
    ])
}

fn metrics(usage: Usage, [input, output, cached, cost]: [&'static str; 4]) -> Json<'static> {
    let count = |tokens: u64| Json::from(tokens.min(MAX_COUNT));
    let reasoning = usage.reasoning_tokens.map(|tokens| Json::object([("reasoning_tokens", count(tokens))]));
    given([
        (input, count(usage.input_tokens)),
        (output, count(usage.output_tokens)),
        (cached, usage.cached_tokens.map(count).into()),
        (cost, usage.cost.into()),
        ("extra", reasoning.into()),
    ])
}

/// A deep value as its text, since with the levels around it the file would be too deep to record.
fn shallow(value: Json) -> Json {
    let text = value.canonical();
    if Json::parse(text.as_bytes(), MAX_DEPTH).is_ok() { value } else { text.into() }
}

fn text_at<'j>(value: &'j Json, keys: &[&str]) -> Option<&'j str> {
    keys.iter().try_fold(value, |holder, key| holder.get(key))?.as_str()
}

fn given<'a>(fields: impl IntoIterator<Item = (&'a str, Json<'a>)>) -> Json<'a> {
    Object::of_given(fields).into()
}
