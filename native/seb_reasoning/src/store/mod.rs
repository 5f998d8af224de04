//! The durable store.
//!
//! A caller validates and hashes on its own thread, then takes one lock to give its records their
//! offsets. The writer syncs them in batches; the dispatcher and the indexer follow the writer.

mod argument;
mod bulk;
mod call;
mod chains;
mod check;
mod config;
mod contents;
mod critiques;
mod directory;
mod edges;
mod erasure;
mod follower;
mod import;
mod indexer;
mod janitor;
mod keeper;
mod kernel_hooks;
mod knowledge;
mod ledger;
mod open_set;
mod open_trace;
mod opening;
mod overview;
mod packing;
mod parents;
mod proving;
mod reading;
mod recording;
mod recovery;
mod remarks;
mod restore;
mod retention;
mod rotation;
mod salvage;
mod search;
mod shared;
mod sharing;
mod standings;
mod start;
mod state;
mod threads;
mod tree;
mod txn;
mod view;
mod waiters;
mod writer;

use std::sync::Arc;

pub use crate::error::Retry;
pub use argument::Argument;
pub use call::Effort;
use call::{Ack, Deferral};
pub use check::{Report, check};
pub use config::Config;
pub use knowledge::{KnowledgeObject, Relation};
pub use open_set::Owner;
pub use overview::{Overview, StepPage};
pub use recovery::{Generation, Health, HealthWatcher, OwnedTrace, Recovery};
pub use remarks::Remark;
pub use retention::Retention;
use shared::{Shared, is_failure};
pub use sharing::Counters;
pub use start::{DEFAULT_COMPETENCY, StartOptions};
pub use state::StateChange;
use threads::Threads;
pub use waiters::Wake;

use crate::event::Partition;
use crate::json::Json;
use crate::notice::Notice;
use crate::subscription::{Dispatcher, Sink, SubscribeOptions, Subscription, SubscriptionId};
use crate::{Limits, Result};

/// A handle to a data directory. Clones share it, and the last to be dropped closes it.
pub struct Store {
    shared: Arc<Shared>,
    threads: Arc<Threads>,
    deferral: Option<Deferral>,
}

impl Store {
    /// Syncs what is queued, ends the subscriptions and frees the directory. Open traces stay open.
    /// It fails if writing had failed.
    pub fn close(&self) -> Result<()> {
        self.threads.stop()
    }

    /// The name of the log.
    pub fn origin(&self) -> &str {
        self.shared.origin()
    }

    /// Whether it was [opened for reading](Self::open_read_only).
    pub fn is_read_only(&self) -> bool {
        self.shared.read_only
    }

    /// The limits that steps for this store must be made with.
    pub fn limits(&self) -> &Limits {
        &self.shared.config.limits
    }

    /// What was repaired or found damaged when the store was opened.
    pub fn notices(&self) -> &[Notice] {
        &self.shared.notices
    }

    /// How many events are on disk.
    pub fn synced_offset(&self) -> u64 {
        self.shared.log.durable()
    }

    /// Returns once everything emitted before the call is on disk.
    pub fn sync(&self) -> Result<()> {
        self.call(Ack::Synced, |view| view.rely_on_all())
    }

    /// Has the open traces that were started with this owner sealed as abandoned.
    pub fn owner_gone(&self, owner: Owner) {
        let _ = self.threads.chores.send(janitor::Chore::OwnerGone(owner));
    }

    /// Follows a partition as an iterator of events.
    pub fn subscribe(
        &self,
        partition: Partition<'static>,
        options: SubscribeOptions,
    ) -> Result<Subscription> {
        Subscription::start(self.shared.dispatcher.clone(), options, |id, options, sink| {
            self.subscribe_with(id, partition, options, sink)
        })
    }

    /// Follows a partition, handing its events to `sink` on the store's dispatcher thread.
    /// `id` must be [fresh](SubscriptionId::fresh).
    pub fn subscribe_with(
        &self,
        id: SubscriptionId,
        partition: Partition<'static>,
        mut options: SubscribeOptions,
        sink: Box<dyn Sink>,
    ) -> Result<()> {
        options.validate()?;
        let (next_offset, run) = self.call(Ack::Queued, |view| {
            let node = options.run_id.as_deref().map(|id| view.find_own(id)).transpose()?.flatten();
            let run = node.map(|node| view.row(node)).transpose()?.map(|row| row.run);
            Ok((view.ledger(|ledger| ledger.next_offset)?, run))
        })?;
        if let Some(run) = run {
            options.run_id = Some(run.run_id.clone());
        }
        self.shared.dispatcher.subscribe(id, partition, options, next_offset, sink)
    }

    /// Steers the subscriptions made with [`subscribe_with`](Self::subscribe_with).
    pub fn dispatcher(&self) -> &Dispatcher {
        &self.shared.dispatcher
    }

    /// Counters for monitoring, as an object.
    pub fn stats(&self) -> Json<'static> {
        let shared = &self.shared;
        let (segments, synced) = (shared.log.segments_from(0), shared.log.durable());
        let more: Vec<_> =
            shared.more_stats.lock().iter().map(|(name, counters)| (*name, counters(self))).collect();
        let ledger = shared.ledger.lock();
        Json::object(more.into_iter().chain([
            ("origin", shared.origin().to_owned().into()),
            ("data_dir", shared.directory.root.display().to_string().into()),
            ("next_offset", ledger.next_offset.into()),
            ("synced_offset", synced.into()),
            ("indexed_offset", ledger.stored.as_ref().map(|stored| stored.head.next_offset).into()),
            ("queued_bytes", ledger.queue_bytes.into()),
            ("open_traces", ledger.open.len().into()),
            ("subscriptions", shared.dispatcher.subscription_count().into()),
            ("segments", segments.into()),
            ("failure", shared.failure(&ledger).map(|error| error.to_string()).into()),
        ]))
    }
}

impl Clone for Store {
    fn clone(&self) -> Self {
        Self { shared: Arc::clone(&self.shared), threads: Arc::clone(&self.threads), deferral: None }
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").field("directory", &self.shared.directory).finish_non_exhaustive()
    }
}
