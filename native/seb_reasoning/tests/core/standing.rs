//! Standing, against its definition. `store_model` checks the store against the same one.

use std::collections::HashSet;

use proptest::prelude::*;
use seb_reasoning::Standing::{self, Disputed, Unchallenged, Undermined, Upheld};
use seb_reasoning::standing::{all_standings, standing_of};
use seb_reasoning::{ParentKind, StartOptions};

use crate::graph_search::{Edges, naive_reach, sources, targets};
use crate::support::{by, new_store, record, seeded};

/// Edges go from the attacker to its target, and from a trace to what it rests on.
pub fn naive_standing(node: u32, attacks: &Edges, rests_on: &Edges) -> Standing {
    // The grounded extension: accept, round after round, whatever the accepted ones defend.
    let mut accepted = HashSet::new();
    let nodes: HashSet<u32> = attacks.iter().flat_map(|&(from, to)| [from, to]).collect();
    let attackers = |node| sources(attacks)(node).unwrap();
    for _ in 0..nodes.len() {
        let defeated = |attacker: &u32| attackers(*attacker).iter().any(|other| accepted.contains(other));
        accepted = nodes.iter().copied().filter(|&node| attackers(node).iter().all(defeated)).collect();
    }
    let disputed = |node: u32| nodes.contains(&node) && !accepted.contains(&node);
    if disputed(node) {
        Disputed
    } else if naive_reach(rests_on, node).into_iter().any(disputed) {
        Undermined
    } else if attackers(node).is_empty() {
        Unchallenged
    } else {
        Upheld
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn agrees_with_the_definition_even_in_cycles(
        attacks in prop::collection::vec((0..8u32, 0..8u32), 0..10),
        rests_on in prop::collection::vec((0..8u32, 0..8u32), 0..6),
    ) {
        let all = all_standings(attacks.iter().map(|edge| edge.1), sources(&attacks), sources(&rests_on)).unwrap();
        for node in 0..8 {
            let expected = naive_standing(node, &attacks, &rests_on);
            prop_assert_eq!(standing_of(node, sources(&attacks), targets(&rests_on)), Ok(expected));
            prop_assert_eq!(all.get(&node).copied().unwrap_or(Unchallenged), expected);
        }
    }
}

#[test]
fn a_long_exchange_goes_to_the_last_word() {
    for (last, expected) in [(100_000, Upheld), (100_001, Disputed)] {
        let attackers = |node: u32| Ok(Vec::from_iter((node < last).then_some(node + 1)));
        assert_eq!(standing_of(0, attackers, |_| Ok(vec![])), Ok(expected));
    }
}

#[test]
fn only_a_completed_attack_counts_and_a_rebuttal_restores_what_was_built_on_it() {
    let (_directory, store) = new_store();
    let claim = record(&store, "kernel", "it holds");
    let plan = store.compose(std::slice::from_ref(&claim), "so".into(), &by("policy")).unwrap().to_string();
    let standings = || [&claim, &plan].map(|id| store.standing(id).unwrap());
    let start =
        |kind| store.start_trace(&StartOptions { parents: vec![(kind, claim.clone())], ..by("auditor") });

    store.finalize(&start(ParentKind::Comments).unwrap()).unwrap();
    let challenge = start(ParentKind::Challenges).unwrap();
    assert_eq!(standings(), [Unchallenged, Unchallenged]);
    store.finalize(&challenge).unwrap();
    assert_eq!(standings(), [Disputed, Undermined]);
    store.rebut(&challenge, "it does".into(), &by("kernel")).unwrap();
    assert_eq!(standings(), [Upheld, Unchallenged]);
}
