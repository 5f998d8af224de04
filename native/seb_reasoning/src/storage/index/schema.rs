//! The keys and values of the index. Changing one needs a new [`VERSION`] and no migration.
//!
//! ```text
//! T node                      Row
//! O node                      ()                  the trace is open
//! S node chunk                step offsets        each full chunk; the rest are in the row
//! I trace_id                  node
//! R run_id FF origin?         node                no origin for this log's own
//! N agent_id FF               sequence number     the last one given
//! Z agent_id FF origin number ()                  a number that an imported trace has
//! L source target relation    (target, relation)  a link
//! B target source             source              the same, from the other side
//! V name                      text                named state
//! Y                           offset              how far retention has come
//! Q query_id                  offset
//! K offset                    (offset, key)       a key that the log took
//! X first_offset              ()                  a trace or query that is erased
//! E first_offset              first_offset        one whose erasure is not finished
//! F offset                    Unfinished          likewise for an erasure of single records
//! C hash(parent) attacks node kind                an edge, from the parent's side
//! P term from_offset          Posting*            in the order of sealing
//! U span                      (span, first, last) when the traces sealed in a span of the log began
//! W node                      Place               in a chain, of all but its head
//! D head position             node                the same, from the other side
//! J head way position         node                where a walk along the chain has to stop
//! s run chunk                 symbols' postings   encrypted
//! M tier tile                 Merkle nodes that the tile completes, on the tier's levels
//! ```

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Key;
use crate::model::{Header, Parent, ParentKind, Status, StepType, Target, TraceLevel};
use crate::storage::record::{Run, Sealed};
use crate::value::{Digest, Timestamp};

pub const VERSION: u32 = 3;

/// A trace's name inside one log: the offset of its first record.
pub type Node = u64;

pub const STEPS_PER_CHUNK: usize = 256;

/// Postings are cut at multiples of this, so that a page can seek to where the last one ended.
pub const POSTING_SPAN: u64 = 1 << 12;

/// A search by time passes over this many events at once.
pub const TIME_SPAN: u64 = 1 << 16;

/// Never part of UTF-8, so it ends a name.
const END: u8 = 0xFF;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Row {
    pub run: Arc<Run>,
    /// Only for a trace from another log.
    pub origin: Option<String>,
    pub created_at: Timestamp,
    pub implicit: bool,
    pub parents: Vec<Parent>,
    /// The offsets of its PARENT records, while it is open.
    pub parent_records: Vec<u64>,
    pub step_count: u32,
    /// The steps after the last full chunk, as distances from the node.
    pub last_steps: Vec<u64>,
    pub sealed: Option<SealedRow>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct SealedRow {
    pub offset: u64,
    pub trace_id: Digest,
    pub status: Status,
}

impl Row {
    /// The trace id, or the run id while it is open.
    pub fn id(&self) -> String {
        self.sealed.map_or_else(|| self.run.run_id.clone(), |sealed| sealed.trace_id.to_string())
    }

    /// What a record says of it, if it is sealed.
    pub fn names(&self) -> Option<Sealed> {
        let SealedRow { trace_id, status, .. } = self.sealed?;
        Some(Sealed { origin: self.origin.clone(), run: Arc::clone(&self.run), trace_id, status })
    }

    /// Its seal, if its agent finished it.
    pub fn completed(&self) -> Option<SealedRow> {
        self.sealed.filter(|sealed| sealed.status == Status::Completed)
    }

    /// The log it was recorded in.
    pub fn origin_or<'a>(&'a self, own: &'a str) -> &'a str {
        self.origin.as_deref().unwrap_or(own)
    }

    /// Its place in the results of a query.
    pub fn rank(&self, node: Node) -> u64 {
        self.sealed.map_or(node, |sealed| sealed.offset)
    }
}

/// A sealed trace under one term.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Posting {
    pub seal_offset: u64,
    /// Back from the seal to the node.
    pub distance: u64,
    /// The lowest level at which the trace has the term.
    pub level: TraceLevel,
}

impl Posting {
    pub fn node(self) -> Node {
        self.seal_offset.saturating_sub(self.distance)
    }
}

/// The first offset of a span, and the earliest and latest start of the traces sealed in it.
pub type SpanTimes = (u64, Timestamp, Timestamp);

/// Where a trace is in a chain: a row of traces that each rest on the one before.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Place {
    pub head: Node,
    /// The head's is 0.
    pub position: u64,
}

/// What a walk along a chain is after.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WalkGoal {
    Foundations,
    Ancestors,
    Descendants,
}

/// What traces are found by, besides symbols. Text is hashed, so it can be of any length.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Term([u8; 17]);

impl Term {
    /// Every sealed trace.
    pub const SEALED: Self = Self([b'*'; 17]);
    /// Likewise, but each posting is followed by the time that the trace began.
    pub const TIMED: Self = Self([b't'; 17]);
    /// Completed traces that attack another.
    pub const ATTACKER: Self = Self([b'!'; 17]);

    pub fn agent(agent_id: &str) -> Self {
        Self::hashed(b'a', &[agent_id.as_bytes()])
    }

    pub fn competency(competency: &str) -> Self {
        Self::hashed(b'c', &[competency.as_bytes()])
    }

    pub fn step_type(step_type: &StepType) -> Self {
        Self::hashed(b'y', &[step_type.as_str().as_bytes()])
    }

    fn hashed(tag: u8, parts: &[&[u8]]) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(part);
        }
        let mut term = [tag; 17];
        term[1..].copy_from_slice(&hasher.finalize().as_bytes()[..16]);
        Self(term)
    }

    pub fn prefix(self) -> Key {
        [b"P", &self.0[..]].concat()
    }

    /// The key for a posting at `offset`, in the overlay that starts at `base`.
    pub fn key(self, offset: u64, base: u64) -> Key {
        [b"P", &self.0[..], &base.max(offset - offset % POSTING_SPAN).to_be_bytes()].concat()
    }
}

pub const ROWS: &[u8] = b"T";
pub const RUNS: &[u8] = b"R";
pub const TIMES: &[u8] = b"U";
pub const OPEN: &[u8] = b"O";
pub const EXPIRED: &[u8] = b"Y";
pub const KEYS: &[u8] = b"K";
pub const ERASING: &[u8] = b"E";
pub const ERASING_PARTS: &[u8] = b"F";

/// The offset of an erasure, the trace that it is of, and the records that it erases.
pub type Unfinished = (u64, Option<Node>, Vec<u64>);

pub fn erasing_parts(offset: u64) -> Key {
    numbered(ERASING_PARTS, offset)
}

pub fn row(node: Node) -> Key {
    numbered(ROWS, node)
}

pub fn open(node: Node) -> Key {
    numbered(OPEN, node)
}

pub fn key(offset: u64) -> Key {
    numbered(KEYS, offset)
}

pub fn erased(first_offset: u64) -> Key {
    numbered(b"X", first_offset)
}

pub fn erasing(first_offset: u64) -> Key {
    numbered(ERASING, first_offset)
}

pub fn state(name: &str) -> Key {
    [b"V", name.as_bytes()].concat()
}

pub fn links_from(source: Node) -> Key {
    numbered(b"L", source)
}

pub fn links_to(target: Node) -> Key {
    numbered(b"B", target)
}

pub fn link(source: Node, target: Node, relation: &str) -> Key {
    [&numbered(&links_from(source), target), relation.as_bytes()].concat()
}

pub fn backlink(source: Node, target: Node) -> Key {
    numbered(&links_to(target), source)
}

pub fn query(query_id: &str) -> Key {
    [b"Q", query_id.as_bytes()].concat()
}

pub fn imported(header: &Header) -> Key {
    numbered(
        &[b"Z", header.agent_id.as_bytes(), &[END], header.origin.as_bytes()].concat(),
        header.sequence_no,
    )
}

/// For the span that holds `offset`.
pub fn times(offset: u64) -> Key {
    numbered(TIMES, offset - offset % TIME_SPAN)
}

pub fn place(node: Node) -> Key {
    numbered(b"W", node)
}

pub fn members(head: Node) -> Key {
    numbered(b"D", head)
}

pub fn member(place: Place) -> Key {
    numbered(&members(place.head), place.position)
}

pub fn stops(head: Node, way: WalkGoal) -> Key {
    [numbered(b"J", head), vec![way as u8]].concat()
}

/// They sort in the order that a walk comes to them.
pub fn stop(Place { head, position }: Place, way: WalkGoal) -> Key {
    numbered(&stops(head, way), if way == WalkGoal::Descendants { position } else { !position })
}

pub fn symbol_chunk(run: u64, chunk: u64) -> Key {
    numbered(&numbered(b"s", run), chunk)
}

/// A tile of tier 0 has leaves, and one of each higher tier has tiles of the tier below. So a proof reads few pages.
pub fn tile(tier: u8, tile: u64) -> Key {
    numbered(&[b'M', tier], tile)
}

pub fn step_chunk(node: Node, chunk: usize) -> Key {
    numbered(&numbered(b"S", node), chunk as u64)
}

pub fn trace_id(bytes: &[u8]) -> Key {
    [b"I", bytes].concat()
}

/// The prefix of the keys of the run ids that begin with `start`.
pub fn runs_from(start: &str) -> Key {
    [RUNS, start.as_bytes()].concat()
}

/// With no origin, this is also the prefix of the keys of every origin.
pub fn run(run_id: &str, origin: Option<&str>) -> Key {
    [&runs_from(run_id), &[END][..], origin.unwrap_or_default().as_bytes()].concat()
}

pub fn sequence(agent_id: &str) -> Key {
    [b"N", agent_id.as_bytes(), &[END]].concat()
}

/// The prefix of the edges to a trace that name it by its trace id.
pub fn children_of_sealed(trace_id: Digest) -> Key {
    [b"C", &trace_id.0[..17]].concat()
}

/// The prefix of the edges that were made to a trace while it was open.
pub fn children_of_open(origin: &str, run_id: &str) -> Key {
    [b"C", &Term::hashed(b'r', &[origin.as_bytes(), &[END], run_id.as_bytes()]).0[..]].concat()
}

/// Edges are kept under the parent's name, not its node, since an imported parent may come later.
pub fn edge(parent: &Parent, child: Node) -> Key {
    let prefix = match &parent.target {
        Target::Sealed(trace_id) => children_of_sealed(*trace_id),
        Target::Open { origin, run_id, .. } => children_of_open(origin, run_id),
    };
    [numbered(&edges_that(&prefix, parent.kind.attacks()), child), vec![parent.kind as u8]].concat()
}

/// Of the edges to a trace, those that attack it or the others. Standing reads the first alone.
pub fn edges_that(prefix: &[u8], attack: bool) -> Key {
    [prefix, &[attack.into()]].concat()
}

/// The value under an [`edge`] key.
pub type Edge = (Node, ParentKind);

fn numbered(prefix: &[u8], number: u64) -> Key {
    [prefix, &number.to_be_bytes()].concat()
}
