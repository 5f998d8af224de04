//! The part of the index that is on disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use redb::backends::InMemoryBackend;
use redb::{
    ConcurrencyMode, Database, ReadOnlyDatabase, ReadOnlyTable, ReadableDatabase, ReadableTable, Table,
    TableDefinition,
};
use serde::{Deserialize, Serialize};

use super::backend::Backend;
use super::sums::{self, Sums};
use super::{Key, Overlay, schema};
use crate::disk::{Disk, draft_of};
use crate::hash::Digest;
use crate::{Error, Result};

type Bytes = &'static [u8];
type Outcome = Result<(), Box<dyn std::error::Error>>;
const TABLE: TableDefinition<Bytes, Bytes> = TableDefinition::new("index");
const HEAD_KEY: &[u8] = b"H";
/// Enough for the branches of a large tree. The kernel's cache serves the leaves nearly as fast.
const CACHE_BYTES: usize = 4 << 20;

/// How much of which log the file covers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub next_offset: u64,
    /// The hash of the last leaf covered, which no other history shares.
    pub last_leaf: Option<Digest>,
}

#[derive(Clone)]
enum Handle {
    Writer(Arc<Database>),
    /// Beside the writer of another process.
    Reader(Arc<ReadOnlyDatabase>),
}

/// The file as it was at one commit.
pub struct Snapshot {
    // Declared first, so that it is dropped before the database is.
    table: ReadOnlyTable<Bytes, Bytes>,
    handle: Handle,
    path: PathBuf,
    pub head: Head,
}

impl Snapshot {
    /// Opens the file after checking every page. Any error means that it has to be rebuilt.
    pub fn open(disk: &Disk, path: &Path) -> Result<Self> {
        let file = disk.open(path, true)?;
        let sums = Arc::new(Mutex::new(Sums::of(disk, &file)?));
        let needs_check = !sums.lock().is_sound();
        let backend = Backend::new(file, Arc::clone(&sums))?;
        let database = builder().set_check_integrity_on_open(needs_check).create_with_backend(backend);
        let database = Arc::new(database.map_err(failed("open", path))?);
        sums.lock().vouch();
        Self::latest(Handle::Writer(database), path)
    }

    /// Likewise, without changing it or keeping a writer out.
    pub fn open_read_only(path: &Path) -> Result<Self> {
        let database = builder().set_check_integrity_on_open(true).open_read_only(path);
        Self::latest(Handle::Reader(Arc::new(database.map_err(failed("open", path))?)), path)
    }

    /// An empty index, in place of any that is there.
    pub fn create(disk: &Disk, path: &Path) -> Result<Self> {
        Self::create_for(disk, path, path)
    }

    /// An empty index for a reader who cannot use the file at `path`.
    pub fn in_memory(path: &Path) -> Result<Self> {
        Self::empty(
            Database::builder().set_cache_size(CACHE_BYTES).create_with_backend(InMemoryBackend::new()),
            path,
        )
    }

    pub fn is_writable(&self) -> bool {
        matches!(self.handle, Handle::Writer(_))
    }

    /// Writes overlays durably, and returns the file as it then is.
    pub fn commit(&self, overlays: &[&Overlay], head: Head) -> Result<Self> {
        self.write(head, |table| {
            for overlay in overlays {
                for key in &overlay.removed {
                    table.remove(&key[..])?;
                }
                for (key, value) in &overlay.entries {
                    table.insert(&key[..], &value.bytes[..])?;
                }
            }
            Ok(())
        })
    }

    /// Replaces the file by a copy with the values that `keep` gives. Removing entries in place
    /// would leave their bytes in free pages.
    pub fn filtered(
        &self,
        disk: &Disk,
        keep: impl Fn(&[u8], &[u8]) -> Result<Option<Vec<u8>>>,
    ) -> Result<Self> {
        let draft = draft_of(&self.path);
        let copy = Self::create_for(disk, &draft, &self.path)?.write(self.head, |table| {
            for entry in self.table.iter()? {
                let (key, value) = entry?;
                if let Some(value) = keep(key.value(), value.value())? {
                    table.insert(key.value(), &value[..])?;
                }
            }
            Ok(())
        })?;
        disk.rename(&draft, &self.path)?;
        Ok(Self { path: self.path.clone(), ..copy })
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.table.get(key).map_err(failed("read", &self.path))?.map(|value| value.value().to_vec()))
    }

    /// Up to `most` entries from `from` on whose keys begin with `prefix`.
    pub fn scan(&self, prefix: &[u8], from: &[u8], most: usize) -> Result<Vec<(Key, Vec<u8>)>> {
        let mut found = Vec::new();
        for entry in self.table.range(from..).map_err(failed("read", &self.path))?.take(most) {
            let (key, value) = entry.map_err(failed("read", &self.path))?;
            if !key.value().starts_with(prefix) {
                break;
            }
            found.push((key.value().to_vec(), value.value().to_vec()));
        }
        Ok(found)
    }

    /// Makes the file at `path`, which will end up at `index`.
    fn create_for(disk: &Disk, path: &Path, index: &Path) -> Result<Self> {
        disk.remove(path)?;
        let backend = Backend::new(disk.create(path)?, Arc::new(Mutex::new(Sums::empty(disk, index))))?;
        Self::empty(builder().create_with_backend(backend), path)
    }

    fn empty(database: Result<Database, redb::DatabaseError>, path: &Path) -> Result<Self> {
        let database = Arc::new(database.map_err(failed("create", path))?);
        write(&database, Head::default(), false, |_| Ok(())).map_err(failed("write", path))?;
        Self::latest(Handle::Writer(database), path)
    }

    fn write(&self, head: Head, change: impl FnOnce(&mut Table<Bytes, Bytes>) -> Outcome) -> Result<Self> {
        let Handle::Writer(database) = &self.handle else {
            return Err(Error::internal("writing another's index"));
        };
        let is_large = self.path.metadata().is_ok_and(|file| file.len() >= sums::LARGE_BYTES);
        write(database, head, is_large, change).map_err(failed("write", &self.path))?;
        Self::latest(self.handle.clone(), &self.path)
    }

    fn latest(handle: Handle, path: &Path) -> Result<Self> {
        let read = match &handle {
            Handle::Writer(database) => database.begin_read(),
            Handle::Reader(database) => database.begin_read(),
        };
        let table = read.map_err(failed("read", path))?.open_table(TABLE).map_err(failed("read", path))?;
        let mut snapshot = Self { table, handle, path: path.to_owned(), head: Head::default() };
        match super::decode(&snapshot.get(HEAD_KEY)?.unwrap_or_default()) {
            Ok((schema::VERSION, head)) => snapshot.head = head,
            _ => return Err(failed("use", path)("it is from another release")),
        }
        Ok(snapshot)
    }
}

fn builder() -> redb::Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_BYTES).set_concurrency_mode(ConcurrencyMode::SingleWriter);
    builder
}

/// Without `quick_repair`, redb walks the whole file after a crash, whatever the sums say.
fn write(
    database: &Database,
    head: Head,
    quick_repair: bool,
    change: impl FnOnce(&mut Table<Bytes, Bytes>) -> Outcome,
) -> Outcome {
    let mut transaction = database.begin_write()?;
    transaction.set_quick_repair(quick_repair);
    let mut table = transaction.open_table(TABLE)?;
    change(&mut table)?;
    table.insert(HEAD_KEY, &postcard::to_stdvec(&(schema::VERSION, head))?[..])?;
    drop(table);
    Ok(transaction.commit()?)
}

fn failed<E: ToString>(action: &'static str, path: &Path) -> impl FnOnce(E) -> Error {
    move |cause| Error::Storage { action, file: path.to_owned(), cause: cause.to_string() }
}
