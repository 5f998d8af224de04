//! Random calls and restarts, with every answer compared to a simple model's.

use std::collections::BTreeSet;
use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use seb_reasoning::ParentKind::{self, Challenges, Comments, Composes, Extends, Rebuts};
use seb_reasoning::Standing::{Disputed, Unchallenged, Undermined, Upheld};
use seb_reasoning::{
    Config, Delivery, Mode, Page, Partition, Query, Standing, StartOptions, Status, StepType, Store,
    SubscribeOptions, Timestamp,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::graph_search::naive_reach;
use crate::standing::naive_standing;
use crate::support::{by, field, next, replay, seeded, try_step, value_of};

const NAMES: &[&str] = &["a", "ab", "b"];

#[derive(Debug, Clone)]
enum Call {
    Start {
        agent: &'static str,
        competency: &'static str,
    },
    Emit {
        trace: Index,
        step_type: &'static str,
        symbol: &'static str,
    },
    AddParent {
        trace: Index,
        kind: ParentKind,
        parent: Index,
    },
    Finalize(Index),
    Abandon(Index),
    /// `challenge`, `rebut` or `compose`.
    Answer {
        kind: ParentKind,
        target: Index,
    },
    Restart(IndexFate),
}

#[derive(Debug, Clone, Copy)]
enum IndexFate {
    Kept,
    Deleted,
    /// Put back as it was at an earlier restart.
    Stale,
    Garbled,
}

fn calls() -> impl Strategy<Value = Call> {
    let index = any::<Index>;
    let fates =
        select(&[IndexFate::Kept, IndexFate::Kept, IndexFate::Deleted, IndexFate::Stale, IndexFate::Garbled]);
    prop_oneof![
        5 => (select(NAMES), select(NAMES)).prop_map(|(agent, competency)| Call::Start { agent, competency }),
        10 => (index(), select(&["Thought", "my.own"]), select(NAMES))
            .prop_map(|(trace, step_type, symbol)| Call::Emit { trace, step_type, symbol }),
        8 => (index(), select(&[Extends, Challenges, Rebuts, Composes, Comments]), index())
            .prop_map(|(trace, kind, parent)| Call::AddParent { trace, kind, parent }),
        4 => index().prop_map(Call::Finalize),
        1 => index().prop_map(Call::Abandon),
        4 => (select(&[Challenges, Rebuts, Composes]), index()).prop_map(|(kind, target)| Call::Answer { kind, target }),
        2 => fates.prop_map(Call::Restart),
    ]
}

/// What the model knows of a trace. Traces are numbered in the order they were started.
struct Known {
    run_id: String,
    /// The run id until it is sealed.
    id: String,
    agent: &'static str,
    competency: &'static str,
    created_at: Timestamp,
    steps: Vec<Value>,
    parents: BTreeSet<(ParentKind, u32)>,
    status: Option<Status>,
    /// When it was sealed, or else started, counted in calls.
    rank: usize,
}

struct World {
    store: Store,
    config: Config,
    traces: Vec<Known>,
    clock: usize,
    old_index: Option<Vec<u8>>,
}

impl World {
    fn apply(&mut self, call: Call) {
        self.clock += 1;
        let count = self.traces.len();
        match call {
            Call::Start { agent, competency } => {
                let options = StartOptions { competency: Some(competency.into()), ..by(agent) };
                self.learn(&self.store.start_trace(&options).unwrap(), agent, competency);
            }
            Call::Restart(fate) => self.restart(fate),
            _ if count == 0 => {}
            Call::Emit { trace, step_type, symbol } => {
                let step = json!({"type": step_type, "content": self.clock, "symbols": [symbol]});
                let trace = &mut self.traces[trace.index(count)];
                let outcome = self.store.emit_step(&trace.id, &try_step(&step).unwrap());
                let expected =
                    if trace.status.is_some() { Err("sealed") } else { Ok(trace.steps.len() as u32) };
                assert_eq!(outcome.map_err(|error| error.kind()), expected);
                trace.steps.extend(expected.ok().map(|_| step));
            }
            Call::AddParent { trace, kind, parent } => {
                self.add_parent(trace.index(count), kind, parent.index(count))
            }
            Call::Finalize(trace) => {
                let id = self.store.finalize(&trace.get(&self.traces).run_id).unwrap();
                self.seal(trace.index(count), id.to_string(), Status::Completed);
            }
            Call::Abandon(trace) => self.abandon(trace.index(count)),
            Call::Answer { kind, target } => self.answer(kind, target.index(count)),
        }
    }

    fn learn(&mut self, id: &str, agent: &'static str, competency: &'static str) {
        let seb_reasoning::Trace { run_id, created_at, .. } = self.store.get_trace(id).unwrap();
        let (id, rank, steps, parents) = (run_id.clone(), self.clock, Vec::new(), BTreeSet::new());
        self.traces.push(Known {
            run_id,
            id,
            agent,
            competency,
            created_at,
            steps,
            parents,
            status: None,
            rank,
        });
    }

    fn seal(&mut self, trace: usize, id: String, status: Status) {
        let trace = &mut self.traces[trace];
        match trace.status {
            None => (trace.id, trace.status, trace.rank) = (id, Some(status), self.clock),
            Some(_) => assert_eq!(id, trace.id),
        }
    }

    fn may_be_parent(&self, kind: ParentKind, parent: usize) -> bool {
        self.traces[parent].status.is_some() || matches!(kind, Challenges | Comments)
    }

    fn add_parent(&mut self, trace: usize, kind: ParentKind, parent: usize) {
        let expected = if self.traces[trace].status.is_some() {
            Err("sealed")
        } else if trace == parent || self.is_ancestor(trace, parent) {
            Err("cycle")
        } else if self.may_be_parent(kind, parent) {
            Ok(())
        } else {
            Err("not_sealed")
        };
        let outcome = self.store.add_parent(&self.traces[trace].id, kind, &self.traces[parent].run_id);
        assert_eq!(outcome.map_err(|error| error.kind()), expected);
        self.traces[trace].parents.extend(expected.ok().map(|()| (kind, parent as u32)));
    }

    fn abandon(&mut self, number: usize) {
        let Known { run_id, agent, competency, status: None, .. } = &self.traces[number] else { return };
        let (run_id, competency, owner) = (Some(run_id.clone()), Some(competency.to_string()), vec![1]);
        self.store
            .start_trace(&StartOptions { run_id, competency, owner: Some(owner.clone()), ..by(agent) })
            .unwrap();
        let summaries = SubscribeOptions { mode: Mode::Summary, ..SubscribeOptions::default() };
        let mut summaries = self.store.subscribe(Partition::All, summaries).unwrap();
        self.store.owner_gone(owner);
        let Delivery::Event(summary) = next(&mut summaries) else { panic!("the subscription ended") };
        self.seal(number, field(&summary, "trace_id").as_str().unwrap().into(), Status::Abandoned);
    }

    fn answer(&mut self, kind: ParentKind, target: usize) {
        let (store, id, options) = (&self.store, &self.traces[target].id, by("b"));
        let (competency, outcome, step) = match kind {
            Challenges => (
                "challenge",
                store.challenge(id, "x".into(), None, &options),
                json!({"type": "Challenge", "target_trace_id": id, "counter_evidence": "x"}),
            ),
            Rebuts => (
                "rebut",
                store.rebut(id, "x".into(), &options),
                json!({"type": "Rebuttal", "challenge_trace_id": id, "response": "x"}),
            ),
            _ => (
                "compose",
                store.compose(std::slice::from_ref(id), "x".into(), &options),
                json!({"type": "Compose", "sub_trace_ids": [id], "composition_rule": "x"}),
            ),
        };
        if !self.may_be_parent(kind, target) {
            return assert_eq!(outcome.unwrap_err().kind(), "not_sealed");
        }
        let (id, number) = (outcome.unwrap().to_string(), self.traces.len());
        self.learn(&id, "b", competency);
        self.traces[number].steps.push(step);
        self.traces[number].parents.insert((kind, target as u32));
        self.seal(number, id, Status::Completed);
    }

    fn restart(&mut self, fate: IndexFate) {
        self.check();
        let before = (replay(&self.store), self.store.checkpoint().unwrap());
        self.store.close().unwrap();
        let index = self.config.data_dir.join("index.redb");
        let older = self.old_index.replace(fs::read(&index).unwrap());
        match (fate, older) {
            (IndexFate::Deleted, _) => fs::remove_file(&index).unwrap(),
            (IndexFate::Garbled, _) => fs::write(&index, "not a database").unwrap(),
            (IndexFate::Stale, Some(older)) => fs::write(&index, older).unwrap(),
            _ => {}
        }
        self.store = Store::open(self.config.clone()).unwrap();
        assert!(!self.store.notices().iter().any(|notice| notice.is_loss()), "{:?}", self.store.notices());
        assert_eq!((replay(&self.store), self.store.checkpoint().unwrap()), before);
        self.check();
    }

    fn edges(&self, wanted: impl Fn(&Known, ParentKind) -> bool) -> Vec<(u32, u32)> {
        let all = (0..)
            .zip(&self.traces)
            .flat_map(|(from, trace)| trace.parents.iter().map(move |edge| (from, trace, edge)));
        all.filter(|(_, trace, edge)| wanted(trace, edge.0)).map(|(from, _, edge)| (from, edge.1)).collect()
    }

    fn is_ancestor(&self, ancestor: usize, of: usize) -> bool {
        naive_reach(&self.edges(|_, _| true), of as u32).contains(&(ancestor as u32))
    }

    fn standings(&self) -> Vec<Standing> {
        let attacks = self.edges(|trace, kind| {
            trace.status == Some(Status::Completed) && matches!(kind, Challenges | Rebuts)
        });
        let rests_on = self.edges(|_, kind| matches!(kind, Extends | Composes));
        (0..self.traces.len() as u32).map(|trace| naive_standing(trace, &attacks, &rests_on)).collect()
    }

    fn number_of(&self, id: &str) -> usize {
        self.traces.iter().position(|trace| trace.id == id || trace.run_id == id).unwrap()
    }

    fn expected(&self, query: &Query, standings: &[Standing]) -> Vec<String> {
        let matches = |(number, trace): &(usize, &Known)| match query {
            Query::Open => trace.status.is_none(),
            Query::Ancestors(id) => self.is_ancestor(*number, self.number_of(id)),
            _ if trace.status.is_none() => false,
            Query::Symbol(symbol) => trace.steps.iter().any(|step| step["symbols"][0] == *symbol),
            Query::Agent(agent) => trace.agent == agent,
            Query::Competency(competency) => trace.competency == competency,
            Query::StepType(step_type) => trace.steps.iter().any(|step| step["type"] == step_type.as_str()),
            Query::TimeRange(from, to) => (*from..=*to).contains(&trace.created_at),
            Query::Challenges(id) => [Challenges, Rebuts]
                .iter()
                .any(|&kind| trace.parents.contains(&(kind, self.number_of(id) as u32))),
            Query::Descendants(id) => self.is_ancestor(self.number_of(id), *number),
            Query::Standing(standing) => standings[*number] == *standing,
        };
        let mut found: Vec<_> = self.traces.iter().enumerate().filter(matches).collect();
        found.sort_by_key(|(_, trace)| trace.rank);
        found.into_iter().map(|(_, trace)| trace.id.clone()).collect()
    }

    fn queries(&self) -> Vec<Query> {
        let mut queries = vec![Query::Open];
        queries.extend([Unchallenged, Upheld, Disputed, Undermined].map(Query::Standing));
        queries.extend(
            [StepType::Thought, StepType::Challenge, StepType::Extension("my.own".into())]
                .map(Query::StepType),
        );
        for name in NAMES {
            queries.extend(
                [Query::Symbol, Query::Agent, Query::Competency].map(|query| query(name.to_string())),
            );
        }
        for (trace, other) in self.traces.iter().zip(self.traces.iter().rev()) {
            queries.extend(
                [Query::Challenges, Query::Ancestors, Query::Descendants]
                    .map(|query| query(trace.id.clone())),
            );
            let times = [trace.created_at, other.created_at];
            queries.push(Query::TimeRange(times[0].min(times[1]), times[0].max(times[1])));
        }
        queries
    }

    fn check(&self) {
        let standings = self.standings();
        for (known, standing) in self.traces.iter().zip(&standings) {
            let trace = self.store.get_trace(&known.run_id).unwrap();
            let steps = trace.steps.iter().map(|step| value_of(step.body.as_ref().unwrap().json()));
            assert_eq!((trace.id(), Vec::from_iter(steps)), (known.id.clone(), known.steps.clone()));
            let parents =
                trace.parents.iter().map(|parent| (parent.kind, self.number_of(&parent.target.id()) as u32));
            assert_eq!(BTreeSet::from_iter(parents), known.parents);
            let is_earlier = |other: &&Known| {
                other.agent == known.agent && other.status.is_some() && other.rank <= known.rank
            };
            let sealed =
                known.status.map(|status| (status, self.traces.iter().filter(is_earlier).count() as u64));
            assert_eq!(trace.seal.map(|seal| (seal.header.status, seal.header.sequence_no)), sealed);
            assert_eq!(self.store.standing(&known.id), Ok(*standing));
        }
        for query in self.queries() {
            let expected = self.expected(&query, &standings);
            assert_eq!(self.store.find(&query, &Page::default()).unwrap(), expected, "{query:?}");
            let mut page = Page { limit: Some(2), ..Page::default() };
            for ids in expected.chunks(2).chain([&[][..]]) {
                assert_eq!(self.store.find(&query, &page).unwrap(), ids, "{query:?}, {page:?}");
                page.after = ids.last().cloned();
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 200, ..seeded(32) })]

    #[test]
    fn the_store_answers_as_the_model_does(calls in prop::collection::vec(calls(), 20..70)) {
        let directory = TempDir::new().unwrap();
        let mut config = Config::new(directory.path());
        config.segment_bytes = 1500;
        let store = Store::open(config.clone()).unwrap();
        let mut world = World { store, config, traces: Vec::new(), clock: 0, old_index: None };
        for call in calls.into_iter().chain([Call::Restart(IndexFate::Kept)]) {
            world.apply(call);
        }
    }
}
