//! The part of the index that is on disk.

use std::ops::Range;
use std::os::unix::fs::MetadataExt as _;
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
use super::keyring::Keyring;
use super::schema::{self, Posting};
use super::sums::{self, Pages, Sums};
use super::symbol_runs::SymbolRuns;
use super::symbol_set::{SealedSymbols, SymbolHash};
use super::{Key, Overlay};
use crate::storage::disk::Disk;
use crate::value::{Digest, Error, Result};

pub(super) type Bytes = &'static [u8];
pub(super) type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;
type Tables<'t> = [Table<'t, Bytes, Bytes>; 3];
/// redb fills a page only at the very end of a table, and half of one elsewhere. So rows and run
/// ids, which mostly come in order and are most of the index, each have a table.
const TABLES: [TableDefinition<Bytes, Bytes>; 3] =
    [TableDefinition::new("index"), TableDefinition::new("rows"), TableDefinition::new("runs")];
const MAIN: usize = 0;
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
    Writer(Arc<Database>, Pages),
    /// Beside the writer of another process, with the file's inode.
    Reader(Arc<ReadOnlyDatabase>, Option<u64>),
}

/// The file as it was at one commit.
pub struct Snapshot {
    // Declared first, so that they are dropped before the database is.
    tables: [ReadOnlyTable<Bytes, Bytes>; 3],
    handle: Handle,
    path: PathBuf,
    pub head: Head,
    symbols: SymbolRuns,
    keys: Keyring,
}

impl Snapshot {
    /// Opens the file, after checking every page unless it has more than `checked_bytes`. Any error means that it has
    /// to be rebuilt.
    pub fn open(disk: &Disk, path: &Path, checked_bytes: u64) -> Result<Self> {
        let file = disk.open(path, true)?;
        let sums = Arc::new(Mutex::new(Sums::of(disk, &file, checked_bytes)?));
        let needs_check = !sums.lock().is_sound();
        let backend = Backend::new(file, Arc::clone(&sums))?;
        let database = builder().set_check_integrity_on_open(needs_check).create_with_backend(backend);
        let database = Arc::new(database.map_err(failed("open", path))?);
        sums.lock().vouch();
        let handle = Handle::Writer(database, sums.lock().pages());
        let mut snapshot = Self::latest(handle, path, Keyring::load(path).saved_beside(disk, path))?;
        // An erasure may have been stopped just before it destroyed the old key.
        snapshot.keys.keep_only(&snapshot.symbols.keys())?;
        Ok(snapshot)
    }

    /// Likewise with every page checked, without changing it or keeping a writer out.
    pub fn open_read_only(path: &Path) -> Result<Self> {
        let inode = inode_of(path);
        let database = builder().set_check_integrity_on_open(true).open_read_only(path);
        let handle = Handle::Reader(Arc::new(database.map_err(failed("open", path))?), inode);
        let latest = || Self::latest(handle.clone(), path, Keyring::load(path));
        // The writer may change a key between the two reads.
        latest().or_else(|_| latest())
    }

    /// An empty index, in place of any that is there.
    pub fn create(disk: &Disk, path: &Path) -> Result<Self> {
        disk.remove(path)?;
        let sums = Sums::empty(disk, path);
        let (pages, backend) = (sums.pages(), Backend::new(disk.create(path)?, Arc::new(Mutex::new(sums)))?);
        Self::empty(
            builder().create_with_backend(backend),
            pages,
            path,
            Keyring::default().saved_beside(disk, path),
        )
    }

    /// An empty index for a reader who cannot use the file at `path`.
    pub fn in_memory(path: &Path) -> Result<Self> {
        let database =
            Database::builder().set_cache_size(CACHE_BYTES).create_with_backend(InMemoryBackend::new());
        Self::empty(database, Pages::default(), path, Keyring::default())
    }

    pub fn is_writable(&self) -> bool {
        matches!(self.handle, Handle::Writer(..))
    }

    /// Gives the error of a read that met a damaged page of this file, once one has. It does not keep the file open.
    pub fn damage_watch(&self) -> impl Fn() -> Option<Error> + use<> {
        let (path, pages) = (
            self.path.clone(),
            if let Handle::Writer(_, pages) = &self.handle { Some(pages.clone()) } else { None },
        );
        move || pages.as_ref()?.damage().map(failed("read", &path))
    }

    /// For a reader: the file as its writer last committed it.
    pub fn follow(&self) -> Result<Self> {
        let latest = |keys| Self::latest(self.handle.clone(), &self.path, keys);
        latest(self.keys.clone()).or_else(|_| latest(Keyring::load(&self.path)))
    }

    /// For a reader: whether the writer has made another file since this was opened.
    pub fn is_replaced(&self) -> bool {
        matches!(self.handle, Handle::Reader(_, inode) if inode != inode_of(&self.path))
    }

    /// Writes overlays durably, and returns the file as it then is.
    pub fn commit(&self, overlays: &[&Overlay], head: Head) -> Result<Self> {
        self.write(head, |tables, symbols, keys| {
            for overlay in overlays {
                for key in &overlay.removed {
                    tables[table_of(key)].remove(&key[..])?;
                }
                for (key, value) in overlay.scan(&[], &[]) {
                    tables[table_of(key)].insert(&key[..], &value.bytes[..])?;
                }
                symbols.add(
                    &mut tables[MAIN],
                    keys,
                    overlay.symbols.iter().flat_map(|trace| trace.postings()).collect(),
                )?;
            }
            Ok(())
        })
    }

    /// Removes `entries`, and for good all symbols of these traces but those that they are left with.
    pub fn erase(&self, entries: &[Key], left: &[SealedSymbols]) -> Result<Self> {
        let mut latest = self.write(self.head, |tables, symbols, keys| {
            for key in entries {
                tables[table_of(key)].remove(&key[..])?;
            }
            symbols.replace(&mut tables[MAIN], keys, left)
        })?;
        latest.keys.keep_only(&latest.symbols.keys())?;
        Ok(latest)
    }

    /// The first few postings of a symbol among `seals`, from either end. None means that there are none.
    pub fn symbol_postings(
        &self,
        hash: SymbolHash,
        seals: &Range<u64>,
        newest_first: bool,
    ) -> Result<Vec<Posting>> {
        self.symbols
            .find((&self.tables[MAIN], &self.keys), hash, seals, newest_first)
            .map_err(failed("read", &self.path))
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.tables[table_of(key)]
            .get(key)
            .map_err(failed("read", &self.path))?
            .map(|value| value.value().to_vec()))
    }

    /// Up to `most` entries from `from` on whose keys begin with `prefix`.
    pub fn scan(&self, prefix: &[u8], from: &[u8], most: usize) -> Result<Vec<(Key, Vec<u8>)>> {
        let mut found = Vec::new();
        for entry in
            self.tables[table_of(prefix)].range(from..).map_err(failed("read", &self.path))?.take(most)
        {
            let (key, value) = entry.map_err(failed("read", &self.path))?;
            if !key.value().starts_with(prefix) {
                break;
            }
            found.push((key.value().to_vec(), value.value().to_vec()));
        }
        Ok(found)
    }

    fn empty(
        database: Result<Database, redb::DatabaseError>,
        pages: Pages,
        path: &Path,
        mut keys: Keyring,
    ) -> Result<Self> {
        let database = Arc::new(database.map_err(failed("create", path))?);
        let symbols = SymbolRuns::new(keys.add()?);
        write(&database, Head::default(), false, |_| Ok(symbols)).map_err(failed("write", path))?;
        Self::latest(Handle::Writer(database, pages), path, keys)
    }

    fn write(
        &self,
        head: Head,
        change: impl FnOnce(&mut Tables, &mut SymbolRuns, &mut Keyring) -> Outcome,
    ) -> Result<Self> {
        let Handle::Writer(database, _) = &self.handle else {
            return Err(Error::internal("writing another's index"));
        };
        let is_large = self.path.metadata().is_ok_and(|file| file.len() >= sums::LARGE_BYTES);
        let (mut symbols, mut keys) = (self.symbols.clone(), self.keys.clone());
        write(database, head, is_large, |tables| change(tables, &mut symbols, &mut keys).map(|()| symbols))
            .map_err(failed("write", &self.path))?;
        Self::latest(self.handle.clone(), &self.path, keys)
    }

    fn latest(handle: Handle, path: &Path, keys: Keyring) -> Result<Self> {
        let read = match &handle {
            Handle::Writer(database, _) => database.begin_read(),
            Handle::Reader(database, _) => database.begin_read(),
        };
        let read = read.map_err(failed("read", path))?;
        let [main, rows, runs] = TABLES.map(|table| read.open_table(table));
        let main = main.map_err(failed("read", path))?;
        let stored =
            main.get(HEAD_KEY).map_err(failed("read", path))?.map(|bytes| super::decode(bytes.value()));
        let Some(Ok((schema::VERSION, head, symbols))): Option<Result<(_, _, SymbolRuns)>> = stored else {
            return Err(failed("use", path)("it is from another release"));
        };
        if !symbols.keys().into_iter().all(|id| keys.has(id)) {
            return Err(failed("use", path)("its keys are missing"));
        }
        let tables = [main, rows.map_err(failed("read", path))?, runs.map_err(failed("read", path))?];
        Ok(Self { tables, handle, path: path.to_owned(), head, symbols, keys })
    }
}

fn table_of(key: &[u8]) -> usize {
    [schema::ROWS, schema::RUNS].iter().position(|prefix| key.starts_with(prefix)).map_or(MAIN, |at| at + 1)
}

fn inode_of(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|file| file.ino())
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
    change: impl FnOnce(&mut Tables) -> Outcome<SymbolRuns>,
) -> Outcome {
    let mut transaction = database.begin_write()?;
    transaction.set_quick_repair(quick_repair);
    let [main, rows, runs] = TABLES.map(|table| transaction.open_table(table));
    let mut tables = [main?, rows?, runs?];
    let symbols = change(&mut tables)?;
    tables[MAIN].insert(HEAD_KEY, &postcard::to_stdvec(&(schema::VERSION, head, symbols))?[..])?;
    drop(tables);
    Ok(transaction.commit()?)
}

fn failed<E: ToString>(action: &'static str, path: &Path) -> impl FnOnce(E) -> Error {
    move |cause| Error::Storage { action, file: path.to_owned(), cause: cause.to_string() }
}
