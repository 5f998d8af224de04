//! Chains: rows of traces that each rest on the one before, which a walk crosses in one step.
//!
//! A trace joins the chain of its latest foundation if that is the chain's last, and is otherwise the
//! head of its own. Every other edge leaves a stop at each member that it touches. A walk looks at
//! heads and stops alone, so it costs what branches or is attacked, however long the chains are.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::ledger::Ledger;
use super::view::View;
use crate::index::schema::{self, Node, Place, Way};
use crate::index::{self, Key};
use crate::record::{Entry, Record};
use crate::trace::{Parent, ParentKind, Target};
use crate::{Result, graph};

/// What a record's edges add to the index.
#[derive(Default)]
pub(super) struct ChainEntries {
    joined: Option<(Node, Place)>,
    stops: Vec<(Key, Node)>,
}

/// A trace that takes parents.
pub(super) struct Child<'a> {
    pub node: Node,
    pub agent_id: &'a str,
    /// Whether it may have had edges before these, which left no stop unless it was in a chain.
    pub has_parents: bool,
    pub has_children: bool,
}

impl ChainEntries {
    /// For a record that adds edges and is about to be applied.
    pub fn of(view: View, ledger: &Ledger, record: &Record) -> Result<Self> {
        let (node, parents) = match &record.entry {
            Entry::Start(start) => (Some(record.offset), &start.parents[..]),
            Entry::Step(step) => (ledger.open.find(&step.run.run_id), &step.parents[..]),
            Entry::Parent { run, parent } => (ledger.open.find(&run.run_id), std::slice::from_ref(parent)),
            Entry::Import { seal, .. } => (ledger.importing_node(), &seal.header.parents[..]),
            Entry::Link(link) => {
                let mut entries = Self::default();
                entries.stop(link.source_offset, view.place(link.source_offset)?, &[Way::Ancestors]);
                entries.stop(link.target_offset, view.place(link.target_offset)?, &[Way::Descendants]);
                return Ok(entries);
            }
            _ => return Ok(Self::default()),
        };
        let (Some(node), Some((run_id, agent_id))) = (node, record.run()) else { return Ok(Self::default()) };
        let (has_parents, has_children) = match &record.entry {
            Entry::Start(_) => (false, false),
            Entry::Import { seal, .. } => {
                let open = schema::children_of_open(&seal.header.origin, run_id);
                (false, view.has_any(&open)? || view.has_any(&schema::children_of_sealed(seal.trace_id))?)
            }
            _ => (
                ledger.open.get(node).is_some_and(|trace| !trace.parents.is_empty()),
                view.has_any_below(node)?,
            ),
        };
        Self::for_parents(view, &Child { node, agent_id, has_parents, has_children }, parents)
    }

    pub fn for_parents(view: View, child: &Child, parents: &[Parent]) -> Result<Self> {
        let (mut entries, mut place) = (Self::default(), view.place(child.node)?);
        let (mut continued, mut inherited) = (None, HashSet::new());
        if place.position == 0
            && let Some((node, parent)) = latest_foundation(view, parents)?
            && let Some(next) = place_after(view, node, child.agent_id)?
        {
            (entries.joined, place, continued) = (Some((child.node, next)), next, Some(parent));
            inherited.extend(view.row(node)?.parents);
            if child.has_parents {
                entries.stop(child.node, place, &[Way::Foundations, Way::Ancestors]);
            }
            if child.has_children {
                entries.stop(child.node, place, &[Way::Foundations, Way::Descendants]);
            }
        }
        for parent in parents.iter().filter(|parent| Some(*parent) != continued) {
            let ways =
                |way, is_foundation: bool| if is_foundation { [way, Way::Foundations] } else { [way; 2] };
            // A walk finds a parent that the trace before it has too, such as one that all of a chain share.
            if !inherited.contains(parent) {
                entries.stop(child.node, place, &ways(Way::Ancestors, parent.kind.rests_on()));
            }
            if let Some(node) = view.find_target(&parent.target)? {
                entries.stop(node, view.place(node)?, &ways(Way::Descendants, parent.kind.attacks()));
            }
        }
        Ok(entries)
    }

    /// They follow from the event at `offset`.
    pub fn put(self, overlay: &mut index::Overlay, offset: u64) -> Result<()> {
        if let Some((node, place)) = self.joined {
            overlay.put(schema::place(node), &place, offset)?;
            overlay.put(schema::member(place), &node, offset)?;
        }
        self.stops.into_iter().try_for_each(|(key, node)| overlay.put(key, &node, offset))
    }

    /// A head needs none, since no walk passes one.
    fn stop(&mut self, node: Node, place: Place, ways: &[Way]) {
        self.stops
            .extend(ways.iter().filter(|_| place.position > 0).map(|&way| (schema::stop(place, way), node)));
    }
}

/// Among the first few, since the lock is held.
fn latest_foundation<'p>(view: View, parents: &'p [Parent]) -> Result<Option<(Node, &'p Parent)>> {
    const CONSIDERED: usize = 8;
    let mut found = Vec::new();
    let is_foundation =
        |parent: &&Parent| parent.kind.rests_on() && matches!(parent.target, Target::Sealed(_));
    for parent in parents.iter().filter(is_foundation).take(CONSIDERED) {
        found.extend(view.find_target(&parent.target)?.map(|node| (node, parent)));
    }
    Ok(found.into_iter().max_by_key(|(node, _)| *node))
}

/// The place that a trace of this agent can take by resting on `node`.
fn place_after(view: View, node: Node, agent_id: &str) -> Result<Option<Place>> {
    let Place { head, position } = view.place(node)?;
    let next = Place { head, position: position + 1 };
    if view.get::<Node>(&schema::member(next))?.is_some() {
        return Ok(None);
    }
    // An agent that builds on itself keeps the place, or those who branch off would cut its chain at each trace.
    let builder = view.row(node)?.run;
    if builder.agent_id != agent_id
        && let Some(&before) = view.parents(node, ParentKind::rests_on)?.first()
        && view.row(before)?.run.agent_id == builder.agent_id
    {
        return Ok(None);
    }
    Ok(Some(next))
}

/// The ancestors or the descendants of a trace. Some may be given twice.
#[derive(Default)]
pub(super) struct Relatives {
    pub singles: Vec<Node>,
    /// Sealed members of chains, by the head. Their positions are in the order of sealing.
    pub stretches: HashMap<Node, Range<u64>>,
}

impl View<'_> {
    /// Of the foundations of `node`, each the nearest in its chain that is attacked or has others.
    pub fn notable_foundations(&self, node: Node) -> Result<Vec<Node>> {
        let stop = |parent| self.next_stop(self.place(parent)?, Way::Foundations);
        self.parents(node, ParentKind::rests_on)?
            .into_iter()
            .filter_map(|parent| stop(parent).transpose())
            .collect()
    }

    pub fn relatives(&self, start: Node, way: Way) -> Result<Relatives> {
        let (mut singles, mut nearest) = (Vec::new(), HashMap::<Node, u64>::new());
        let is_down = way == Way::Descendants;
        graph::reachable([start], |node| {
            let mut stops = Vec::new();
            for next in if is_down { self.below(node)? } else { self.above(node)? } {
                let place = self.place(next)?;
                let known = nearest.entry(place.head).or_insert(place.position);
                *known = if is_down { place.position.min(*known) } else { place.position.max(*known) };
                singles.push(next);
                stops.extend(self.next_stop(place, way)?);
            }
            Ok(stops)
        })?;
        let mut stretches = HashMap::new();
        for (head, position) in nearest {
            let positions =
                if is_down { position + 1..self.sealed_end(head, position + 1)? } else { 0..position };
            stretches.extend((!positions.is_empty()).then_some((head, positions)));
        }
        Ok(Relatives { singles, stretches })
    }

    /// The offset at which a member of a chain was sealed, if there is such a member and it was.
    pub fn member_seal(&self, head: Node, position: u64) -> Result<Option<u64>> {
        let node =
            if position == 0 { Some(head) } else { self.get(&schema::member(Place { head, position }))? };
        Ok(node.map(|node| self.row(node)).transpose()?.and_then(|row| Some(row.sealed?.offset)))
    }

    pub fn members(&self, head: Node, positions: Range<u64>) -> Result<Vec<Node>> {
        let count = positions.end.saturating_sub(positions.start) as usize;
        let mut nodes = Vec::from_iter(positions.contains(&0).then_some(head));
        let first = schema::member(Place { head, position: positions.start });
        self.scan(&schema::members(head), &first, |_, node| {
            nodes.push(index::decode(node)?);
            Ok(nodes.len() < count)
        })?;
        nodes.truncate(count);
        Ok(nodes)
    }

    fn place(&self, node: Node) -> Result<Place> {
        Ok(self.get(&schema::place(node))?.unwrap_or(Place { head: node, position: 0 }))
    }

    /// The first stop from `place` on, itself included.
    fn next_stop(&self, place: Place, way: Way) -> Result<Option<Node>> {
        let mut found = (place.position == 0 || way != Way::Descendants).then_some(place.head);
        if place.position > 0 {
            self.scan(&schema::stops(place.head, way), &schema::stop(place, way), |_, node| {
                found = Some(index::decode(node)?);
                Ok(false)
            })?;
        }
        Ok(found)
    }

    /// The first position from `from` on that has no sealed member.
    fn sealed_end(&self, head: Node, from: u64) -> Result<u64> {
        let is_sealed = |position| Ok(self.member_seal(head, position)?.is_some());
        let mut span = 0;
        while is_sealed(from + span)? {
            span = 2 * span + 1;
        }
        index::partition_point(from + span / 2..from + span, is_sealed)
    }
}
