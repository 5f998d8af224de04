//! Cycles, paths and reachability, on small random graphs and on ones that would overflow a stack.

use std::cell::Cell;
use std::collections::HashSet;

use proptest::prelude::*;
use seb_reasoning::Result;
use seb_reasoning::graph::{find_cycle, find_path, reachable};

use crate::support::seeded;

const CHAIN: u32 = 1_000_000;

pub type Edges = [(u32, u32)];

pub fn targets(edges: &Edges) -> impl Fn(u32) -> Result<Vec<u32>> {
    move |node| Ok(edges.iter().filter(|edge| edge.0 == node).map(|edge| edge.1).collect())
}

pub fn sources(edges: &Edges) -> impl Fn(u32) -> Result<Vec<u32>> {
    move |node| Ok(edges.iter().filter(|edge| edge.1 == node).map(|edge| edge.0).collect())
}

/// All that `start` reaches by at least one edge.
pub fn naive_reach(edges: &Edges, start: u32) -> HashSet<u32> {
    let mut reached = HashSet::new();
    while let Some(&(_, new)) =
        edges.iter().find(|(from, to)| (*from == start || reached.contains(from)) && !reached.contains(to))
    {
        reached.insert(new);
    }
    reached
}

fn follows(edges: &Edges, path: &[u32]) -> bool {
    path.windows(2).all(|pair| edges.contains(&(pair[0], pair[1])))
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn searches_agree_with_a_naive_closure(
        edges in prop::collection::vec((0..9u32, 0..9u32), 0..12), from in 0..9u32, to in 0..9u32
    ) {
        let reached = naive_reach(&edges, from);
        prop_assert_eq!(&reachable([from], targets(&edges)).unwrap(), &reached);

        let path = find_path(from, to, targets(&edges), sources(&edges)).unwrap();
        prop_assert_eq!(path.is_some(), from == to || reached.contains(&to));
        prop_assert!(path.is_none_or(|path| path[0] == from && path.ends_with(&[to]) && follows(&edges, &path)));

        let cycle = find_cycle(&edges);
        prop_assert_eq!(cycle.is_some(), (0..9).any(|node| naive_reach(&edges, node).contains(&node)));
        prop_assert!(cycle.is_none_or(|path| path.len() > 1 && path.ends_with(&path[..1]) && follows(&edges, &path)));
    }
}

#[test]
fn a_diamond_is_no_cycle_but_a_link_back_is() {
    assert_eq!(find_cycle(&[("A", "C"), ("B", "C"), ("D", "A"), ("D", "B")]), None);
    assert_eq!(find_cycle(&[("A", "B"), ("B", "A")]), Some(vec!["A", "B", "A"]));
}

#[test]
fn a_cycle_of_a_million_links_is_found_with_its_path() {
    let ring: Vec<_> = (0..CHAIN).map(|node| (node, (node + 1) % CHAIN)).collect();
    assert!(find_cycle(&ring).unwrap().into_iter().eq((0..CHAIN).chain([0])));
}

#[test]
fn a_chain_of_a_million_links_is_walked_end_to_end() {
    let next = |node: u32| Ok(Vec::from_iter((node < CHAIN).then_some(node + 1)));
    let previous = |node: u32| Ok(Vec::from_iter(node.checked_sub(1)));
    assert!(find_path(0, CHAIN, next, previous).unwrap().unwrap().into_iter().eq(0..=CHAIN));
}

#[test]
fn checking_a_new_link_at_either_end_of_a_chain_does_not_walk_it() {
    const NEW: u32 = u32::MAX;
    let visits = Cell::new(0);
    let along = |step: i32| {
        let visits = &visits;
        move |node: u32| {
            visits.set(visits.get() + 1);
            Ok(Vec::from_iter(node.checked_add_signed(step).filter(|next| *next <= CHAIN)))
        }
    };
    for (from, to) in [(0, NEW), (NEW, CHAIN)] {
        assert_eq!(find_path(from, to, along(1), along(-1)).unwrap(), None);
    }
    assert!(visits.get() <= 4, "{visits:?}");
}

/// There are 2^1000 paths through them, so only a search that visits each node once ends.
#[test]
fn stacked_diamonds_are_searched_once() {
    let diamond = |top: u32| [(top, top + 1), (top, top + 2), (top + 1, top + 3), (top + 2, top + 3)];
    let mut edges: Vec<_> = (0..3000).step_by(3).flat_map(diamond).collect();
    assert_eq!(find_cycle(&edges), None);
    assert_eq!(reachable([0], targets(&edges)).unwrap().len(), 3000);
    edges.push((3000, 0));
    assert_eq!(find_cycle(&edges).unwrap().len(), 2002);
}
