//! A graph with 2^200 paths from top to bottom: whatever walks paths instead of edges never ends.

use std::collections::HashSet;

use seb_reasoning::store::Effort;
use seb_reasoning::{Error, Page, ParentKind, Query, Standing, StartOptions, Store};

use crate::support::{new_store, thought_step};

const DEPTH: usize = 200;

/// Gives the ids from the bottom up. `add` makes a trace above the given ones.
fn stack(store: &Store, add: fn(&Store, &[String]) -> String) -> Vec<String> {
    // Waiting for each fsync would take most of the test's time.
    let add =
        |below: &[String]| store.without_waiting(Effort::Full, |store| Ok(add(store, below))).unwrap().0;
    let mut ids = vec![add(&[])];
    for _ in 0..DEPTH {
        let base = &ids[ids.len() - 1..];
        let sides = [add(base), add(base)];
        let top = add(&sides);
        ids.extend(sides.into_iter().chain([top]));
    }
    ids
}

fn extending(store: &Store, parents: &[String]) -> String {
    let parents = parents.iter().map(|id| (ParentKind::Extends, id.clone())).collect();
    let options = StartOptions { parents, ..StartOptions::default() };
    store.record_trace(&options, "test", &[thought_step("hm")]).unwrap().to_string()
}

fn linking(store: &Store, targets: &[String]) -> String {
    let id = extending(store, &[]);
    targets.iter().for_each(|target| store.link_traces(&id, target, "uses").unwrap());
    id
}

fn find(store: &Store, query: Query) -> Vec<String> {
    store.find(&query, &Page::default()).unwrap()
}

fn assert_searched(store: &Store, ids: &[String]) {
    let (bottom, top) = (&ids[0], &ids[ids.len() - 1]);
    assert_eq!(find(store, Query::Ancestors(top.clone())), ids[..ids.len() - 1]);
    assert_eq!(find(store, Query::Descendants(bottom.clone())), ids[1..]);

    let Err(Error::Cycle { path }) = store.link_traces(bottom, top, "closes") else { panic!("no cycle") };
    assert_eq!((&path[0], &path[1], path.last().unwrap()), (bottom, top, bottom));
    assert_eq!((path.len(), HashSet::<&String>::from_iter(&path).len()), (2 * DEPTH + 2, 2 * DEPTH + 1));
}

#[test]
fn diamonds_of_parents_are_searched_and_judged() {
    let (_directory, store) = new_store();
    let ids = stack(&store, extending);
    assert_searched(&store, &ids);
    assert_eq!(store.standing(&ids[3 * DEPTH]).unwrap(), Standing::Unchallenged);

    store.challenge(&ids[0], "no".into(), None, &StartOptions::default()).unwrap();
    assert_eq!(store.standing(&ids[3 * DEPTH]).unwrap(), Standing::Undermined);
    assert_eq!(find(&store, Query::Standing(Standing::Undermined)), ids[1..]);
}

#[test]
fn diamonds_of_links_are_searched_and_joined() {
    let (_directory, store) = new_store();
    let (lower, upper) = (stack(&store, linking), stack(&store, linking));
    assert_searched(&store, &lower);

    // With no cycle to find, the search cannot stop before it has been through a whole stack.
    store.link_traces(&upper[0], &lower[3 * DEPTH], "uses").unwrap();
    assert_eq!(find(&store, Query::Descendants(lower[0].clone())), [&lower[1..], &upper].concat());
}
