//! The index's file, with each change announced as the log's are.

use std::ops::Bound;
use std::path::PathBuf;

use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};

use crate::disk::{Change, Disk, DiskFile};

#[derive(Debug)]
pub struct Backend {
    file: FileBackend,
    path: PathBuf,
    disk: Disk,
}

impl Backend {
    pub fn new(disk: &Disk, file: DiskFile) -> Self {
        Self { path: file.path.clone(), file: FileBackend::new(file.into_file()), disk: disk.clone() }
    }
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty $(, announcing $change:expr)?;)*) => {
        $(fn $name(&self, $($argument: $type),*) -> Result<$result, BackendError> {
            $(self.disk.announce(&self.path, $change)?;)?
            self.file.$name($($argument),*)
        })*
    };
}

impl StorageBackend for Backend {
    forward! {
        write(position: u64, bytes: &[u8]) -> (), announcing Change::Write { position, bytes };
        set_len(len: u64) -> (), announcing Change::Truncate { len };
        sync_data() -> (), announcing Change::Sync;
        len() -> u64;
        read(position: u64, out: &mut [u8]) -> ();
        close() -> ();
        try_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        try_lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        lock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> ();
        unlock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        query_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
    }
}
