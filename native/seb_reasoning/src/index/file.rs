//! The part of the index that is on disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use redb::{ConcurrencyMode, Database, ReadOnlyTable, ReadableDatabase, ReadableTable, TableDefinition};
use serde::{Deserialize, Serialize};

use super::{Key, Overlay, schema};
use crate::disk::Disk;
use crate::hash::Digest;
use crate::{Error, Result};

type Bytes = &'static [u8];
const TABLE: TableDefinition<Bytes, Bytes> = TableDefinition::new("index");
const HEAD_KEY: &[u8] = b"H";
const CACHE_BYTES: usize = 32 << 20;

/// How much of which log the file covers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub next_offset: u64,
    /// The hash of the last leaf covered, which no other history shares.
    pub last_leaf: Option<Digest>,
}

/// The file as it was at one commit.
pub struct Snapshot {
    // Declared first, so that it is dropped before the database is.
    table: ReadOnlyTable<Bytes, Bytes>,
    database: Arc<Database>,
    path: PathBuf,
    pub head: Head,
}

impl Snapshot {
    /// Opens the file after checking every page. Any error means that it has to be rebuilt.
    pub fn open(path: &Path) -> Result<Self> {
        let database =
            builder().set_check_integrity_on_open(true).open(path).map_err(failed("open", path))?;
        Self::latest(Arc::new(database), path)
    }

    /// An empty index, in place of any that is there.
    pub fn create(disk: &Disk, path: &Path) -> Result<Self> {
        disk.remove(path)?;
        // Made here, so that it is for the owner alone.
        disk.create(path)?;
        let database = builder().create(path).map_err(failed("create", path))?;
        write(&database, &[], Head::default()).map_err(failed("write", path))?;
        Self::latest(Arc::new(database), path)
    }

    /// Writes an overlay durably, and returns the file as it then is.
    pub fn commit(&self, overlay: &Overlay, tiles: &Overlay, head: Head) -> Result<Self> {
        write(&self.database, &[overlay, tiles], head).map_err(failed("write", &self.path))?;
        Self::latest(Arc::clone(&self.database), &self.path)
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

    fn latest(database: Arc<Database>, path: &Path) -> Result<Self> {
        let read = database.begin_read().map_err(failed("read", path))?;
        let table = read.open_table(TABLE).map_err(failed("read", path))?;
        let mut snapshot = Self { table, database, path: path.to_owned(), head: Head::default() };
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

fn write(database: &Database, overlays: &[&Overlay], head: Head) -> Result<(), Box<dyn std::error::Error>> {
    let transaction = database.begin_write()?;
    let mut table = transaction.open_table(TABLE)?;
    for overlay in overlays {
        for key in &overlay.removed {
            table.remove(&key[..])?;
        }
        for (key, value) in &overlay.entries {
            table.insert(&key[..], &value.bytes[..])?;
        }
    }
    table.insert(HEAD_KEY, &postcard::to_stdvec(&(schema::VERSION, head))?[..])?;
    drop(table);
    Ok(transaction.commit()?)
}

fn failed<E: ToString>(action: &'static str, path: &Path) -> impl FnOnce(E) -> Error {
    move |cause| Error::Storage { action, file: path.to_owned(), cause: cause.to_string() }
}
