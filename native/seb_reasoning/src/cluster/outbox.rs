//! A node's own events as messages: one more cursor over its log.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::wire::{self, Content, Head, Item, Mark, PART_OVERHEAD, Route};
use crate::event::Partition;
use crate::hash::Hex;
use crate::keys::{Rotation, Signer};
use crate::record::{Entry, Record, Subject};
use crate::step::TraceLevel;
use crate::{Error, Format, Result, Store};

const WINDOW_EVENTS: u64 = 512;
const WINDOW_BYTES: usize = 4 << 20;

/// How far the broker has acknowledged a log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sent {
    /// Nothing below this offset is left to send.
    pub next_offset: u64,
    /// Where the last mark ended. Events of other logs may lie between.
    pub marked: u64,
}

/// A message to publish.
#[derive(Debug, Clone)]
pub struct Outgoing {
    /// Where it belongs.
    pub route: Route,
    /// All of it.
    pub bytes: Vec<u8>,
}

/// Reads a store's own events.
#[derive(Debug, Clone)]
pub struct Outbox {
    /// The store.
    pub store: Store,
    /// Bodies above this level are withheld.
    pub max_trace_level: TraceLevel,
}

/// The next events, to be sent in the order of these fields and methods.
#[derive(Debug)]
pub struct Window {
    /// A topic whose messages must be removed from the broker first.
    pub purge: Option<String>,
    /// The events, in parts no larger than was asked. They may arrive in any order.
    pub parts: Vec<Outgoing>,
    /// Records that cannot be read, and so are never sent.
    pub damage: Vec<Error>,
    /// Where the log stands once the mark is acknowledged.
    pub then: Sent,
    origin: String,
    signer: Signer,
    mark: Mark,
}

impl Outbox {
    /// The synced events from `sent` on.
    pub fn window(&self, sent: Sent, max_payload: usize) -> Result<Window> {
        let (mut next, mut bytes) = (sent.next_offset, 0);
        let end = self.store.synced_offset().min(next + WINDOW_EVENTS);
        let (mut items, mut purge, mut damage) = (Vec::new(), None, Vec::new());
        'reading: while next < end {
            let records = match self.store.records(next..end) {
                Err(error @ Error::Corrupt { .. }) => {
                    damage.push(error);
                    next += 1;
                    continue;
                }
                records => records?,
            };
            for record in records {
                let erased = erased_topic(&record);
                // What an erasure removes must be with the broker by then.
                if bytes >= WINDOW_BYTES || (erased.is_some() && !items.is_empty()) {
                    break 'reading;
                }
                next += 1;
                if record.origin(self.store.origin()) == self.store.origin() {
                    let item =
                        postcard::to_stdvec(&self.item(&record, &mut damage)?).map_err(Error::internal)?;
                    bytes += item.len();
                    items.push((record.offset, self.route(&record), item));
                    purge = purge.or(erased);
                }
            }
        }
        // Taken last, so that the chain has every key that a bundle names.
        let (signer, rotations) = self.store.credentials()?;
        let then = Sent { next_offset: next, marked: if items.is_empty() { sent.marked } else { next } };
        let mut window = Window::new(self.store.origin(), signer, rotations, sent.marked, then);
        (window.purge, window.damage) = (purge, damage);
        window.fill(items, max_payload.saturating_sub(PART_OVERHEAD).max(1))?;
        Ok(window)
    }

    fn item(&self, record: &Record, damage: &mut Vec<Error>) -> Result<Item> {
        let trace_id = match &record.entry {
            Entry::Complete { seal, .. } => Some(seal.trace_id),
            // The purge takes the first bundle away, and nodes that have not read it still need the trace.
            Entry::Erasure { subject: Subject::Trace(trace), .. } if trace.origin.is_none() => {
                Some(trace.trace_id)
            }
            _ => None,
        };
        let bundle = match trace_id
            .map(|id| self.store.export(&[id.to_string()], Format::Json, Some(self.max_trace_level)))
        {
            Some(Err(error @ Error::Corrupt { .. })) => {
                damage.push(error);
                None
            }
            bundle => bundle.transpose()?,
        };
        let (event, level) = self.store.event_of(record, self.max_trace_level)?;
        Ok(Item { event: event.into_json().canonical(), level, bundle })
    }

    fn route(&self, record: &Record) -> Route {
        let (topic, agent) = match &record.entry {
            Entry::Query { query_id, agent_id, .. } | Entry::Response { query_id, agent_id, .. } => {
                Some((&**query_id, &**agent_id))
            }
            _ => record.run(),
        }
        .unzip();
        // An erasure that is sent again purges again, and readers would not take the second copy.
        let topic = topic.filter(|_| !matches!(record.entry, Entry::Erasure { .. }));
        let partition = match record.partition() {
            Partition::Agent(_) => "agent",
            Partition::Queries => "queries",
            Partition::Challenges => "challenges",
            Partition::Compositions => "compositions",
            Partition::All => "other",
        };
        let token = |name: Option<&str>| name.map_or(Route::NONE.to_owned(), Route::token);
        Route {
            origin: Route::token(self.store.origin()),
            agent: token(agent),
            partition,
            topic: token(topic),
        }
    }
}

fn erased_topic(record: &Record) -> Option<String> {
    match &record.entry {
        Entry::Erasure { subject: Subject::Query(query_id), .. } => Some(Route::token(query_id)),
        Entry::Erasure { subject: Subject::Trace(trace), .. } if trace.origin.is_none() => {
            Some(Route::token(&trace.run.run_id))
        }
        _ => None,
    }
}

impl Window {
    fn new(origin: &str, signer: Signer, rotations: Vec<Rotation>, from: u64, then: Sent) -> Self {
        let mark = Mark { from, through: then.marked, rotations, ..Mark::default() };
        Self {
            purge: None,
            parts: Vec::new(),
            damage: Vec::new(),
            then,
            origin: origin.to_owned(),
            signer,
            mark,
        }
    }

    fn fill(&mut self, items: Vec<(u64, Route, Vec<u8>)>, part_bytes: usize) -> Result<()> {
        let mut counts = BTreeMap::<String, u32>::new();
        for (offset, route, item) in items {
            *counts.entry(route.agent.clone()).or_default() += 1;
            let (item_hash, count) =
                (Hex(blake3::hash(&item).into()), item.len().div_ceil(part_bytes) as u32);
            for (index, part) in (0..).zip(item.chunks(part_bytes)) {
                let head = Head {
                    origin: self.origin.clone(),
                    content: Content::Part { offset, item_hash, index, count },
                };
                self.parts
                    .push(Outgoing { route: route.clone(), bytes: wire::encode(&head, part, &self.signer)? });
            }
        }
        self.mark.counts = counts.into_iter().collect();
        Ok(())
    }

    /// How many changes of key lead to the one that signs this window.
    pub fn key_number(&self) -> usize {
        self.mark.rotations.len()
    }

    /// A mark of no events. It must go before the first parts that a new key signs.
    pub fn introduction(&self) -> Result<Outgoing> {
        self.encode(Mark { through: self.mark.from, counts: Vec::new(), ..self.mark.clone() })
    }

    /// To be sent once every part is acknowledged, the first of them at `first_sequence`.
    pub fn mark(&self, first_sequence: u64) -> Result<Outgoing> {
        self.encode(Mark { first_sequence, ..self.mark.clone() })
    }

    fn encode(&self, mark: Mark) -> Result<Outgoing> {
        let route = Route {
            origin: Route::token(&self.origin),
            agent: Route::NONE.into(),
            partition: Route::MARK,
            topic: Route::NONE.into(),
        };
        let head = Head { origin: self.origin.clone(), content: Content::Mark(mark) };
        Ok(Outgoing { route, bytes: wire::encode(&head, &[], &self.signer)? })
    }
}
