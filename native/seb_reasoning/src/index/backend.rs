//! The index's file, with each change announced as the log's are.

use std::ops::Bound;
use std::path::PathBuf;
use std::sync::Arc;

use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};

use super::stamp::Stamp;
use crate::disk::{Change, Disk, DiskFile};

#[derive(Debug)]
pub struct Backend {
    file: FileBackend,
    path: PathBuf,
    disk: Disk,
    stamp: Arc<Stamp>,
}

impl Backend {
    pub fn new(disk: &Disk, file: DiskFile, stamp: &Arc<Stamp>) -> Self {
        let (disk, stamp) = (disk.clone(), Arc::clone(stamp));
        Self { path: file.path.clone(), file: FileBackend::new(file.into_file()), disk, stamp }
    }

    fn change(&self, change: Change, make: impl FnOnce() -> Outcome) -> Outcome {
        let announced = self.disk.announce(&self.path, change).map_err(BackendError::from);
        announced.and_then(|()| make()).inspect_err(|_| self.stamp.forfeit())
    }
}

type Outcome = Result<(), BackendError>;

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, $($argument: $type),*) -> Result<$result, BackendError> {
            self.file.$name($($argument),*)
        })*
    };
}

impl StorageBackend for Backend {
    fn write(&self, position: u64, bytes: &[u8]) -> Outcome {
        self.change(Change::Write { position, bytes }, || self.file.write(position, bytes))
            .inspect(|()| self.stamp.note_change())
    }

    fn set_len(&self, len: u64) -> Outcome {
        self.change(Change::Truncate { len }, || self.file.set_len(len)).inspect(|()| self.stamp.note_rest())
    }

    fn sync_data(&self) -> Outcome {
        // First, since the kernel keeps what was written even if this process is killed in the sync.
        self.stamp.note_rest();
        self.change(Change::Sync, || self.file.sync_data())
    }

    fn read(&self, position: u64, out: &mut [u8]) -> Outcome {
        self.file.read(position, out).inspect_err(|_| self.stamp.forfeit())
    }

    forward! {
        len() -> u64;
        close() -> ();
        try_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        try_lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        lock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> ();
        unlock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        query_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
    }
}
