//! Long chains with branches, attacks and links, recorded or imported in any order, against a plain walk.

use std::thread;

use rand::prelude::*;
use seb_reasoning::ParentKind::{self, Challenges, Comments, Composes, Extends, Rebuts};
use seb_reasoning::Standing::{Disputed, Unchallenged, Undermined, Upheld};
use seb_reasoning::store::Effort;
use seb_reasoning::{Error, Page, Query, StartOptions, Store, graph};

use crate::graph_search::naive_reach;
use crate::logs::{Log, exported};
use crate::standing::naive_standing;
use crate::support::{assert_pages, by, record, thought_step};

const TRACES: u32 = 40;

/// Traces are numbered in the order of sealing.
#[derive(Default)]
struct Graph {
    ids: Vec<String>,
    edges: Vec<(u32, Option<ParentKind>, u32)>,
}

impl Graph {
    fn grow(&mut self, store: &Store, random: &mut StdRng) {
        let child = self.ids.len() as u32;
        let mut parents =
            Vec::from_iter((child > 0 && random.random_bool(0.8)).then(|| (Extends, child - 1)));
        if (20..30).contains(&child) {
            parents.push((Extends, 3));
        }
        while child > 0 && random.random_bool(0.25) {
            let kind = *[Extends, Composes, Challenges, Rebuts, Comments].choose(random).unwrap();
            parents.insert(random.random_range(0..=parents.len()), (kind, random.random_range(0..child)));
        }
        self.edges.extend(parents.iter().map(|&(kind, parent)| (child, Some(kind), parent)));
        let mut parents =
            Vec::from_iter(parents.iter().map(|&(kind, parent)| (kind, self.ids[parent as usize].clone())));
        let later = parents.split_off(random.random_range(0..=parents.len()));
        let agent = if random.random_bool(0.9) { "a" } else { "b" };
        let run_id = store.start_trace(&StartOptions { parents, ..by(agent) }).unwrap();
        later.iter().for_each(|(kind, id)| store.add_parent(&run_id, *kind, id).unwrap());
        self.ids.push(store.finalize(&run_id).unwrap().to_string());
    }

    fn link(&mut self, store: &Store, random: &mut StdRng) {
        let [source, target] = [(); 2].map(|()| random.random_range(0..TRACES));
        let closes = source == target || naive_reach(&self.edges_where(|_| true), target).contains(&source);
        let outcome = store.link_traces(&self.ids[source as usize], &self.ids[target as usize], "uses");
        assert_eq!(outcome.map_err(|error| error.kind()), if closes { Err("cycle") } else { Ok(()) });
        self.edges.extend((!closes).then_some((source, None, target)));
    }

    fn edges_where(&self, wanted: impl Fn(Option<ParentKind>) -> bool) -> Vec<(u32, u32)> {
        self.edges.iter().filter(|edge| wanted(edge.1)).map(|edge| (edge.0, edge.2)).collect()
    }

    /// `order` is that in which the store has the traces.
    fn check(&self, store: &Store, order: &[u32]) {
        let all = self.edges_where(|_| true);
        let reversed = Vec::from_iter(all.iter().map(|&(child, parent)| (parent, child)));
        let attacks = self.edges_where(|kind| kind.is_some_and(ParentKind::attacks));
        let rests_on = self.edges_where(|kind| kind.is_some_and(ParentKind::rests_on));
        for wanted in [Unchallenged, Upheld, Disputed, Undermined] {
            let expected = order.iter().filter(|&&it| naive_standing(it, &attacks, &rests_on) == wanted);
            let expected = Vec::from_iter(expected.map(|&it| self.ids[it as usize].clone()));
            assert_pages(store, &Query::Standing(wanted), 3, &expected);
        }
        for (number, id) in (0..).zip(&self.ids) {
            assert_eq!(store.standing(id), Ok(naive_standing(number, &attacks, &rests_on)), "{number}");
            for (query, edges) in
                [(Query::Ancestors(id.clone()), &all), (Query::Descendants(id.clone()), &reversed)]
            {
                let reached = naive_reach(edges, number);
                let expected =
                    order.iter().filter(|it| reached.contains(it)).map(|&it| self.ids[it as usize].clone());
                let expected = Vec::from_iter(expected);
                assert_eq!(store.find(&query, &Page::default()).unwrap(), expected, "{number}");
                if number % 13 == 0 {
                    assert_pages(store, &query, 4, &expected);
                }
            }
        }
    }
}

#[test]
fn standing_and_relatives_are_those_of_a_plain_walk() {
    for seed in 0..4 {
        let (mut log, mut graph, random) = (Log::new(), Graph::default(), &mut StdRng::seed_from_u64(seed));
        (0..TRACES).for_each(|_| graph.grow(&log, random));

        // Mostly in order, so that chains form, but some come after those that rest on them.
        let (copy, mut order) = (Log::trusting(&[&log]), Vec::from_iter(0..TRACES));
        (0..4).for_each(|_| order.swap(random.random_range(0..40), random.random_range(0..40)));
        for &number in &order {
            copy.import(&exported(&log, &graph.ids[number as usize], None)).unwrap();
        }
        graph.check(&copy, &order);

        (0..6).for_each(|_| graph.link(&log, random));
        order.sort_unstable();
        if seed == 0 { log.always(|log| graph.check(log, &order)) } else { graph.check(&log, &order) }
    }
}

#[test]
fn links_that_race_never_close_a_cycle() {
    let log = Log::new();
    let ids = Vec::from_iter((0..30).map(|_| record(&log, "a", "hm")));
    let link = |seed| {
        let (random, mut made) = (&mut StdRng::seed_from_u64(seed), Vec::new());
        for _ in 0..60 {
            let [source, target] = [(); 2].map(|()| random.random_range(0..ids.len()));
            match log
                .without_waiting(Effort::Full, |store| store.link_traces(&ids[source], &ids[target], "uses"))
            {
                Ok(_) => made.push((source, target)),
                Err(error) => assert!(matches!(error, Error::Cycle { .. }), "{error}"),
            }
        }
        made
    };
    let edges = thread::scope(|scope| {
        [0, 1, 2, 3].map(|seed| scope.spawn(move || link(seed))).map(|thread| thread.join().unwrap()).concat()
    });
    assert!(edges.len() > 60);
    assert_eq!(graph::find_cycle(&edges), None);
    log.emit_step_at("last", 0, &thought_step("it still writes"), None).unwrap();
}
