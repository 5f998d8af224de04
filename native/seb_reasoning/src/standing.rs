//! Who is winning an argument, by grounded semantics.

use std::collections::HashMap;
use std::hash::Hash;

use crate::word::words;
use crate::{Result, graph};

words! {
    /// Where a trace stands.
    pub enum Standing in "snake_case" {
        /// Nothing attacks it.
        Unchallenged,
        /// It is attacked, and every attacker is disputed.
        Upheld,
        /// Some attacker is not itself disputed.
        Disputed,
        /// It is not disputed, but extends or composes, at some depth, a trace that is.
        Undermined,
    }
}

/// The standing of `node`. `attackers` gives the completed traces that challenge or rebut a trace,
/// and `foundations` those that it extends or composes.
pub fn standing_of<N: Hash + Eq + Copy>(
    node: N,
    attackers: impl FnMut(N) -> Result<Vec<N>>,
    foundations: impl FnMut(N) -> Result<Vec<N>>,
) -> Result<Standing> {
    let below = graph::reachable([node], foundations)?;
    let verdicts = judge_attacks(below.iter().copied().chain([node]), attackers)?;
    let own = verdicts.get(&node).copied().unwrap_or(Standing::Unchallenged);
    let undermined = below.iter().any(|foundation| verdicts.get(foundation) == Some(&Standing::Disputed));
    Ok(if own != Standing::Disputed && undermined { Standing::Undermined } else { own })
}

/// The standing of every trace that is not unchallenged, given all that are `attacked`.
/// `dependents` gives the traces that extend or compose a trace.
pub fn all_standings<N: Hash + Eq + Copy>(
    attacked: impl IntoIterator<Item = N>,
    attackers: impl FnMut(N) -> Result<Vec<N>>,
    dependents: impl FnMut(N) -> Result<Vec<N>>,
) -> Result<HashMap<N, Standing>> {
    let mut verdicts = judge_attacks(attacked, attackers)?;
    let disputed =
        verdicts.iter().filter(|(_, verdict)| **verdict == Standing::Disputed).map(|(node, _)| *node);
    for node in graph::reachable(disputed, dependents)? {
        if verdicts.get(&node) != Some(&Standing::Disputed) {
            verdicts.insert(node, Standing::Undermined);
        }
    }
    Ok(verdicts)
}

/// Upheld or disputed, for each attacked trace among `roots` and their attackers at any depth.
fn judge_attacks<N: Hash + Eq + Copy>(
    roots: impl IntoIterator<Item = N>,
    mut attackers: impl FnMut(N) -> Result<Vec<N>>,
) -> Result<HashMap<N, Standing>> {
    let mut undefeated_attackers: HashMap<N, usize> = HashMap::new();
    let mut victims: HashMap<N, Vec<N>> = HashMap::new();
    let (mut pending, mut winners) = (Vec::from_iter(roots), Vec::new());
    while let Some(node) = pending.pop() {
        if undefeated_attackers.contains_key(&node) {
            continue;
        }
        let found = attackers(node)?;
        undefeated_attackers.insert(node, found.len());
        if found.is_empty() {
            winners.push(node);
        }
        for attacker in found {
            victims.entry(attacker).or_default().push(node);
            pending.push(attacker);
        }
    }
    // All that is attacked starts as disputed, so what a cycle leaves undecided stays so.
    let attacked = undefeated_attackers.iter().filter(|(_, count)| **count > 0);
    let mut verdicts: HashMap<N, Standing> = attacked.map(|(node, _)| (*node, Standing::Disputed)).collect();
    while let Some(winner) = winners.pop() {
        for loser in victims.remove(&winner).unwrap_or_default() {
            for relieved in victims.remove(&loser).unwrap_or_default() {
                let remaining =
                    undefeated_attackers.entry(relieved).and_modify(|count| *count -= 1).or_default();
                if *remaining == 0 {
                    verdicts.insert(relieved, Standing::Upheld);
                    winners.push(relieved);
                }
            }
        }
    }
    Ok(verdicts)
}
