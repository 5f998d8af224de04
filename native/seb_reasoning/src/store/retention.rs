//! Dropping the oldest bodies, a segment at a time. Leaves and symbols stay.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::txn::Txn;
use super::view::View;
use super::{Ack, Shared};
use crate::index::schema::{self, Node};
use crate::log::{Parts, Strip};
use crate::record::Entry;
use crate::{Result, Timestamp};

/// How long, and how many, bodies are kept. Past either bound the oldest go.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Retention {
    /// Since they were recorded.
    pub max_age: Option<Duration>,
    /// As canonical JSON.
    pub max_bytes: Option<u64>,
}

/// What is known of the full segments, by their first offset. It is found again after a restart.
#[derive(Default)]
pub(super) struct Expirer {
    /// Segments below this have been looked at.
    surveyed: u64,
    /// The body bytes of those that have not expired.
    fresh: BTreeMap<u64, u64>,
    /// Those that have expired but still have bodies, with the traces that they were kept for.
    spared: BTreeMap<u64, BTreeSet<Node>>,
}

impl Expirer {
    /// Does one segment's worth of work, and says whether there may be more.
    pub fn step(&mut self, shared: &Shared) -> Result<bool> {
        let Retention { max_age, max_bytes } = shared.config.retention;
        if max_age.is_none() && max_bytes.is_none() {
            return Ok(false);
        }
        let (needs, log) = (Cell::new(0), &shared.log);
        let view = shared.view(&needs);
        let expired: u64 = view.get(schema::EXPIRED)?.unwrap_or(0);
        if let Some(span) = log.span_of(self.surveyed) {
            self.surveyed = span.end;
            match log.body_bytes(span.start)? {
                bytes if span.start >= expired => drop(self.fresh.insert(span.start, bytes)),
                0 => {}
                _ => self.expire(view, span)?,
            }
            return Ok(true);
        }
        for (&base, nodes) in &self.spared {
            if let Some(span) = log.span_of(base)
                && !nodes
                    .iter()
                    .try_fold(true, |all, &node| is_needed(view, node).map(|needed| all && needed))?
            {
                return self.expire(view, span).map(|()| true);
            }
        }
        let is_old = |offset| -> Result<bool> {
            let Some(max_age) = max_age else { return Ok(false) };
            Ok(u128::from(Timestamp::now().millis_since(log.read(offset, Parts::Front)?.time))
                >= max_age.as_millis())
        };
        let Some(span) = self.fresh.first_key_value().and_then(|(&base, _)| log.span_of(base)) else {
            // A quiet log would never fill its last segment.
            let base = log.active_base();
            let is_due = base < log.durable() && is_old(base)? && log.body_bytes(base)? > 0;
            return if is_due {
                shared.with_appender(|appender| appender.roll(log)).map(|()| true)
            } else {
                Ok(false)
            };
        };
        let kept = self.fresh.values().sum::<u64>() + log.active_len();
        let is_due = max_bytes.is_some_and(|most| kept > most) || is_old(span.end - 1)?;
        if !is_due || span.end > shared.relayed.load(SeqCst) {
            return Ok(false);
        }
        // Recorded first, so that a check never finds a body gone for no reason.
        shared.call(Ack::Synced, |view| {
            Txn::begin(view)?.append(Entry::Expiry { below: span.end }, Vec::new(), None)
        })?;
        self.fresh.remove(&span.start);
        self.expire(view, span).map(|()| true)
    }

    fn expire(&mut self, view: View, span: Range<u64>) -> Result<()> {
        let (mut verdicts, mut kept) = (HashMap::<String, Option<Node>>::new(), BTreeMap::new());
        self.spared.remove(&span.start);
        view.shared.log.for_each(span.start, span.end, Parts::Front, |record| {
            if let (Entry::Start(_) | Entry::Step(_), Some((run_id, _))) = (&record.entry, record.run()) {
                if !verdicts.contains_key(run_id) {
                    let node = view.find_own(run_id)?;
                    verdicts.insert(
                        run_id.to_owned(),
                        node.filter(|&node| is_needed(view, node).unwrap_or(true)),
                    );
                }
                kept.extend(verdicts[run_id].map(|node| (record.offset, node)));
            }
            Ok(())
        })?;
        view.shared.log.rewrite(span.clone(), |offset| {
            if kept.contains_key(&offset) { Strip::Nothing } else { Strip::Body }
        })?;
        if !kept.is_empty() {
            self.spared.insert(span.start, kept.into_values().collect());
        }
        Ok(())
    }
}

/// Whether a trace is open, or sealed with its bundle still to be relayed. A seal counts only once
/// it is synced, since a crash could open the trace again.
fn is_needed(view: View, node: Node) -> Result<bool> {
    let settled = view.shared.relayed.load(SeqCst).min(view.shared.log.durable());
    Ok(view.row(node)?.sealed.is_none_or(|sealed| sealed.offset >= settled))
}
