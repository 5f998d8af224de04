//! Opening a data directory, to write or to read.

use std::fs::File;
use std::sync::Arc;

use parking_lot::Mutex;

use super::directory::Directory;
use super::saved_checkpoint::CheckpointSaver;
use super::{erasure, restore};
use crate::storage::Notice;
use crate::storage::disk::Disk;
use crate::storage::index::Snapshot;
use crate::storage::log::{Appender, Log};
use crate::store::Store;
use crate::store::config::{Config, RELAY};
use crate::store::ledger::Ledger;
use crate::store::ledger::waiters::Waiters;
use crate::store::shared::Shared;
use crate::store::stream::Dispatcher;
use crate::store::workers::threads::Threads;
use crate::store::workers::work_signal::WorkSignal;
use crate::value::{Error, Result};

/// The files of a data directory, as they were opened.
struct Opened {
    disk: Disk,
    directory: Directory,
    log: Log,
    stored: Snapshot,
    notices: Vec<Notice>,
}

impl Store {
    /// Opens a data directory for writing, making it or recovering it as needed.
    pub fn open(config: Config) -> Result<Self> {
        config.validate()?;
        let checked_bytes = if config.recovers { config.checked_index_bytes } else { u64::MAX };
        Self::open_checking(config, checked_bytes, Vec::new())
    }

    fn open_checking(config: Config, checked_bytes: u64, mut notices: Vec<Notice>) -> Result<Self> {
        let disk = Disk(config.disk_hook.clone());
        let lock = Directory::lock(&disk, &config.data_dir)?;
        Directory::ensure_log(&disk, &config)?;
        let directory = Directory::read(&config)?;

        let (log, appender) = Log::recover(&disk, &directory.log_dir(), config.full_segment(), &mut notices)?;
        let stored = restore::open_index(&disk, &directory, &log, checked_bytes, &mut notices)?;
        let (damage, opened) =
            (stored.damage_watch(), Opened { disk, directory, log, stored, notices: notices.clone() });
        match Self::start(config.clone(), opened, Some((lock, appender))) {
            // The start itself read a page that had not been checked.
            Err(_) if checked_bytes < u64::MAX && damage().is_some() => {
                Self::open_checking(config, u64::MAX, notices)
            }
            started => started,
        }
    }

    /// Like [`open`](Self::open), but where there is no log it fails and makes nothing.
    pub fn open_existing(config: Config) -> Result<Self> {
        Directory::read(&config)?;
        Self::open(config)
    }

    /// Opens a data directory without changing it, whether or not another process is writing it.
    /// The store follows what that process syncs, and refuses every write as `read_only`. Only
    /// [`checkpoint`](Self::checkpoint) needs the signing key.
    pub fn open_read_only(config: Config) -> Result<Self> {
        config.validate()?;
        let (disk, directory) = (Disk::default(), Directory::read(&config)?);
        // Opened before the log is, so that it covers no more than that.
        let index = Snapshot::open_read_only(&directory.index_path()).ok();
        let log = Log::open_read_only(&disk, &directory.log_dir())?;
        let index = index.filter(|index| restore::covers_a_prefix(index, &directory, &log));
        let stored = index.map_or_else(|| Snapshot::in_memory(&directory.index_path()), Ok)?;
        Self::start(config, Opened { disk, directory, log, stored, notices: Vec::new() }, None)
    }

    fn start(config: Config, opened: Opened, writer: Option<(File, Appender)>) -> Result<Self> {
        let Opened { disk, directory, log, stored, notices } = opened;
        let ((lock, appender), (dispatcher, dispatch_loop)) = (writer.unzip(), Dispatcher::new());
        let shared = Arc::new(Shared {
            ledger: Mutex::new(Ledger::new(stored, directory.first_key, config.idle_timeout)),
            read_only: lock.is_none(),
            needed_from: Mutex::new(config.is_relayed.then_some((RELAY, 0)).into_iter().collect()),
            interrupts: 0.into(),
            closing: false.into(),
            has_failed: Mutex::default(),
            last_failure: Mutex::default(),
            generation: 0.into(),
            health_watchers: Mutex::default(),
            hashing: Mutex::default(),
            inner_edge_turn: Mutex::default(),
            attachments: Mutex::default(),
            more_stats: Mutex::default(),
            config,
            directory,
            notices,
            disk,
            log,
            appender: Mutex::new(appender),
            index_writer: Mutex::default(),
            tree: Mutex::default(),
            waiters: Waiters::default(),
            writer_signal: WorkSignal::default(),
            indexer_signal: WorkSignal::default(),
            dispatcher,
        });
        restore::restore(&shared)?;
        if shared.read_only {
            shared.ledger.lock().refusal = Some(Error::ReadOnly { data_dir: shared.directory.root.clone() });
        } else {
            restore::take_signer(&shared)?;
            erasure::finish(&shared, None)?;
            CheckpointSaver::default().step(&shared);
        }
        let threads = Arc::new(Threads::start(&shared, lock, dispatch_loop)?);
        Ok(Self { shared, threads, deferral: None, author: None })
    }
}
