//! The narration verifier on random programs, whose interpreter knows what each span really is.

use std::collections::{HashMap, HashSet};

use rand::prelude::*;
use seb_reasoning::narration::{AnomalyKind, Narration, Verdict};
use serde_json::{Value, json};

use crate::logs::Log;
use crate::narration::{about, branch, call, event, join, judged, sealed, spawn};

const GUARDED: [&str; 5] = ["IF", "IF_ELSE", "SWITCH", "WHILE", "DO_WHILE"];
const OTHERS: [&str; 3] = ["SEQ", "SPAWN_JOIN", "SPAWN_DETACHED"];
/// Past this many events, no loop goes round again.
const FUEL: usize = 120;

enum Statement {
    Call(String),
    /// `if guard { break }`
    Break(String),
    Construct {
        primitive: &'static str,
        site: String,
        blocks: Vec<Vec<Statement>>,
    },
}

#[derive(Debug)]
struct Instance {
    primitive: &'static str,
    site: String,
    covers: [usize; 2],
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Structured,
    ReusedSites,
    Breaks,
}

struct Program {
    random: StdRng,
    style: Style,
    sites: usize,
    events: Vec<Value>,
    instances: Vec<Instance>,
    ways: HashMap<String, HashSet<String>>,
    /// The loops that went round at least once.
    repeated: HashSet<String>,
}

impl Program {
    fn run(seed: u64, style: Style) -> Self {
        let (random, events, instances) = (StdRng::seed_from_u64(seed), Vec::new(), Vec::new());
        let mut program = Self {
            random,
            style,
            sites: 0,
            events,
            instances,
            ways: HashMap::new(),
            repeated: HashSet::new(),
        };
        let depth = program.random.random_range(1..=8);
        let block = program.block(depth, false);
        program.execute(&block);
        if program.random.random() {
            program.events.push(event("run.completed", json!({"site": "end"})));
        }
        program
    }

    fn site(&mut self) -> String {
        self.sites += 1;
        format!("s{}", self.sites)
    }

    /// Its first-made statement is as deep as asked; the rest are shallow.
    fn block(&mut self, depth: usize, is_in_loop: bool) -> Vec<Statement> {
        let mut block = vec![self.statement(depth)];
        while self.random.random_bool(0.35) {
            let depth = self.random.random_range(0..=depth.min(2));
            block.push(self.statement(depth));
        }
        if self.style == Style::Breaks && is_in_loop && self.random.random() {
            block.push(Statement::Break(self.site()));
        }
        block.shuffle(&mut self.random);
        block
    }

    fn statement(&mut self, depth: usize) -> Statement {
        if depth == 0 && self.style == Style::ReusedSites && self.random.random_bool(0.4) {
            return Statement::Call(format!("tool{}", self.random.random_range(0..2)));
        } else if depth == 0 {
            return Statement::Call(self.site());
        }
        let kinds = [&GUARDED[..], &GUARDED[3..], &OTHERS[1..]].concat();
        let primitive = *kinds.choose(&mut self.random).unwrap();
        let count = match primitive {
            "IF_ELSE" => 2,
            "SWITCH" => self.random.random_range(2..=4),
            _ => 1,
        };
        let blocks = (0..count).map(|_| self.block(depth - 1, primitive.ends_with("WHILE"))).collect();
        Statement::Construct { primitive, site: self.site(), blocks }
    }

    /// Whether it ended in a break.
    fn execute(&mut self, block: &[Statement]) -> bool {
        block.iter().any(|statement| {
            let first = self.events.len();
            let (primitive, site) = match statement {
                Statement::Break(site) => return self.test(site, 0.3),
                Statement::Call(site) => {
                    self.events.push(call(site));
                    ("SEQ", site)
                }
                Statement::Construct { primitive, site, blocks } => {
                    self.construct(primitive, site, blocks);
                    (*primitive, site)
                }
            };
            self.instances.push(Instance {
                primitive,
                site: site.clone(),
                covers: [first, self.events.len() - 1],
            });
            false
        })
    }

    fn construct(&mut self, primitive: &str, site: &str, blocks: &[Vec<Statement>]) {
        match primitive {
            "WHILE" => {
                while self.test(site, 0.7) && !self.execute(&blocks[0]) {
                    self.repeated.insert(site.to_owned());
                }
            }
            "DO_WHILE" => {
                while !self.execute(&blocks[0]) && self.test(site, 0.6) {
                    self.repeated.insert(site.to_owned());
                }
            }
            "IF" | "IF_ELSE" => {
                if let Some(arm) = blocks.get(usize::from(!self.test(site, 0.6))) {
                    self.execute(arm);
                }
            }
            "SWITCH" => {
                let case = self.random.random_range(0..blocks.len());
                self.decide(site, format!("case:{case}"));
                self.execute(&blocks[case]);
            }
            _ => {
                let sidechain = format!("c{}", self.events.len());
                self.events.push(spawn(site, &sidechain));
                if primitive == "SPAWN_JOIN" {
                    self.execute(&blocks[0]);
                    self.events.push(join(site, &sidechain));
                }
            }
        }
    }

    fn test(&mut self, site: &str, chance: f64) -> bool {
        let holds = self.events.len() < FUEL && self.random.random_bool(chance);
        self.decide(site, holds.to_string());
        holds
    }

    fn decide(&mut self, site: &str, way: String) {
        let mut event = branch(site, &way);
        if let Some(position) = ["pre", "post"].get(self.random.random_range(0..4)) {
            event["controlFlow"]["guardPosition"] = json!(position);
        }
        self.events.push(event);
        self.ways.entry(site.to_owned()).or_default().insert(way);
    }

    fn is_decidable(&self, instance: &Instance) -> bool {
        !GUARDED.contains(&instance.primitive)
            || self.ways.get(&instance.site).is_some_and(|ways| ways.len() > 1)
    }

    /// Claims about some of the instances, each with whether it is true and what it is about.
    fn claims(&mut self) -> Vec<(Value, (bool, &Instance))> {
        let mut claims = Vec::new();
        self.instances.shuffle(&mut self.random);
        self.instances.sort_by_key(|instance| instance.primitive == "SEQ");
        // A loop that always breaks in its first round emits the very events of a branch.
        let is_a_branch = |it: &Instance| {
            self.style == Style::Breaks
                && it.primitive.ends_with("WHILE")
                && !self.repeated.contains(&it.site)
        };
        for instance in self.instances.iter().filter(|it| !is_a_branch(it)).take(12) {
            for primitive in GUARDED.into_iter().chain(OTHERS) {
                let claim = |guard| about(primitive, guard, instance.covers);
                claims.push((claim(Some(&instance.site)), (primitive == instance.primitive, instance)));
                if primitive == instance.primitive && primitive != "SEQ" {
                    claims.push((claim(Some("elsewhere")), (false, instance)));
                }
            }
        }
        claims
    }

    fn judge(&self, log: &Log, claims: impl IntoIterator<Item = Value>) -> Narration {
        judged(log, &sealed(log, &self.events), claims)
    }

    fn show(&self) -> String {
        let flows = self.events.iter().map(|event| &event["controlFlow"]).enumerate();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        flows
            .map(|(at, flow)| format!("{at}:{}({}) ", text(&flow["site"]), text(&flow["branchTaken"])))
            .collect()
    }
}

/// Gives how often each primitive was confirmed.
fn assert_sound(style: Style, programs: u64) -> HashMap<&'static str, usize> {
    let (log, mut confirmed, mut wrong) = (Log::new(), HashMap::new(), Vec::new());
    for seed in 0..programs {
        let (program, mut same) = (Program::run(seed, style), Program::run(seed, style));
        let (claims, truths): (Vec<_>, Vec<_>) = same.claims().into_iter().unzip();
        let narration = program.judge(&log, claims.clone());
        let has_constructs = program.instances.iter().any(|instance| instance.primitive != "SEQ");
        for ((judgement, claim), (is_true, instance)) in narration.verdicts.iter().zip(claims).zip(truths) {
            let right = if is_true { Verdict::Pos } else { Verdict::Neg };
            let must_tell = style == Style::Structured && has_constructs && program.is_decidable(instance);
            if judgement.verdict != right && (must_tell || judgement.verdict != Verdict::Zero) {
                wrong.push(format!("seed {seed}: {instance:?}\n{claim}\n{judgement:?}\n{}", program.show()));
            }
            *confirmed.entry(instance.primitive).or_default() +=
                usize::from(judgement.verdict == Verdict::Pos);
        }
        let mut kinds = narration.anomalies.iter().map(|anomaly| anomaly.kind);
        assert!(
            style != Style::Structured || kinds.all(|kind| kind == AnomalyKind::GuardPositionContradicted)
        );
    }
    wrong.sort_by_key(String::len);
    assert!(
        wrong.is_empty(),
        "{} wrong; the shortest:\n{}",
        wrong.len(),
        wrong[..wrong.len().min(8)].join("\n\n")
    );
    confirmed
}

#[test]
fn every_construct_whose_guard_goes_two_ways_is_told() {
    let confirmed = assert_sound(Style::Structured, 300);
    assert!(GUARDED.iter().chain(&OTHERS).all(|primitive| confirmed[primitive] > 20), "{confirmed:?}");
}

#[test]
fn reused_tool_sites_lead_to_no_wrong_verdict() {
    assert!(assert_sound(Style::ReusedSites, 200)["WHILE"] > 5);
}

#[test]
fn breaks_lead_to_no_wrong_verdict() {
    assert!(assert_sound(Style::Breaks, 600)["WHILE"] > 5);
}

#[test]
fn a_span_that_is_no_instance_is_not_judged() {
    let (log, mut count) = (Log::new(), 0);
    for seed in 0..100 {
        let program = Program::run(seed, Style::Structured);
        let is = |at: usize, kind| program.events[at]["eventType"].as_str().unwrap().ends_with(kind);
        let near = program.instances.iter().filter(|it| it.primitive != "SEQ").take(6).flat_map(|instance| {
            let [first, last] = instance.covers;
            [
                [first + 1, last],
                [first, last + 1],
                [first.saturating_sub(1), last],
                [first, last.saturating_sub(1)],
            ]
        });
        let spans = near.filter(|&[first, last]| {
            (first..program.events.len()).contains(&last)
                && program.instances.iter().all(|instance| instance.covers != [first, last])
                && !(first..=last).all(|at| is(at, "called") || is(at, "completed"))
        });
        // A span that begins at a spawn can show whether that is joined, wherever it ends.
        let claims = spans.flat_map(|span| {
            // And SEQ looks past the run's last event.
            let others =
                &OTHERS[usize::from(is(span[1], "completed"))..if is(span[0], "spawned") { 1 } else { 3 }];
            GUARDED.iter().chain(others).map(move |primitive| about(primitive, None, span))
        });
        let claims = Vec::from_iter(claims);
        for (judgement, claim) in program.judge(&log, claims.clone()).verdicts.iter().zip(claims) {
            assert_eq!(judgement.verdict, Verdict::Zero, "{claim} {judgement:?} {}", program.show());
            count += 1;
        }
    }
    assert!(count > 1000);
}

#[test]
fn loops_nested_twenty_thousand_deep_need_no_deep_stack() {
    const DEPTH: usize = 20_000;
    let tests = |way| (0..DEPTH).map(move |level| branch(&format!("g{level}"), way));
    let events = Vec::from_iter(tests("true").chain([call("a")]).chain(tests("false").rev()));
    let claims = [0, DEPTH / 2, DEPTH - 1].into_iter().flat_map(|level| {
        ["WHILE", "DO_WHILE"].map(|it| about(it, Some(&format!("g{level}")), [level, 2 * DEPTH - level]))
    });
    let log = Log::new();
    let id = sealed(&log, &events);
    let narration = std::thread::scope(|scope| {
        let small = std::thread::Builder::new().stack_size(256 << 10);
        small.spawn_scoped(scope, || judged(&log, &id, claims)).unwrap().join().unwrap()
    });
    assert_eq!(crate::narration::verdicts(&narration), "pos neg pos neg pos neg");
}
