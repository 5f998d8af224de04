//! Every operation by which a store changes its files, in one place so that tests can fail each.

use std::fmt::Debug;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt as _, FileExt as _, MetadataExt as _, OpenOptionsExt as _};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::value::{Error, Result};

/// A change to a file or directory.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "each is the system call of that name")]
pub enum Change<'a> {
    CreateDir,
    Create,
    Write { position: u64, bytes: &'a [u8] },
    Truncate { len: u64 },
    Sync,
    SyncDir,
    Rename { to: &'a Path },
    Remove,
}

/// Sees each change before it is made, and can fail it.
pub trait DiskHook: Debug + Send + Sync {
    /// An error is what the system call returns, and the change is not made.
    fn before(&self, path: &Path, change: Change) -> io::Result<()>;
}

/// The file system.
#[derive(Debug, Clone, Default)]
pub(crate) struct Disk(pub Option<Arc<dyn DiskHook>>);

impl Disk {
    fn announce(&self, path: &Path, change: Change) -> io::Result<()> {
        self.0.as_ref().map_or(Ok(()), |hook| hook.before(path, change))
    }

    fn change<T>(&self, path: &Path, change: Change, make: impl FnOnce() -> io::Result<T>) -> Result<T> {
        let action = match change {
            Change::CreateDir | Change::Create => "create",
            Change::Write { .. } => "write",
            Change::Truncate { .. } => "truncate",
            Change::Sync | Change::SyncDir => "sync",
            Change::Rename { .. } => "rename",
            Change::Remove => "remove",
        };
        self.announce(path, change).and_then(|()| make()).map_err(Error::io(action, path))
    }

    /// Makes a directory and its missing parents, for the owner alone, and makes that durable.
    pub fn ensure_dir(&self, path: &Path) -> Result<()> {
        if path.is_dir() {
            return if may_be_unsynced(path) { self.sync_parent(path) } else { Ok(()) };
        }
        if parent(path) != path {
            self.ensure_dir(parent(path))?;
        }
        self.change(path, Change::CreateDir, || DirBuilder::new().recursive(true).mode(0o700).create(path))?;
        self.sync_parent(path)
    }

    /// An empty file for the owner alone, in place of any that is there.
    pub fn create(&self, path: &Path) -> Result<DiskFile> {
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(true).mode(0o600);
        self.change(path, Change::Create, || options.open(path)).map(|file| self.wrap(file, path))
    }

    /// An empty file in `dir` that has no name, so that nothing of it outlives its handle.
    pub fn scratch(&self, dir: &Path) -> Result<DiskFile> {
        let file = self.create(&draft_of(&dir.join(format!("{:016x}", rand::random::<u64>()))))?;
        self.change(&file.path, Change::Remove, || fs::remove_file(&file.path))?;
        Ok(file)
    }

    pub fn open(&self, path: &Path, writable: bool) -> Result<DiskFile> {
        let file = File::options().read(true).write(writable).open(path).map_err(Error::io("open", path))?;
        Ok(self.wrap(file, path))
    }

    /// Gives `path` these contents durably, or leaves it as it was.
    pub fn replace(&self, path: &Path, contents: &[u8]) -> Result<()> {
        let file = self.create(&draft_of(path))?;
        file.write(0, contents)?;
        file.sync()?;
        self.rename(&file.path, path)
    }

    /// Renames durably, within one directory.
    pub fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.change(from, Change::Rename { to }, || fs::rename(from, to))?;
        self.sync_parent(to)
    }

    /// Removes a file durably, if it is there.
    pub fn remove(&self, path: &Path) -> Result<()> {
        if path.exists() {
            self.change(path, Change::Remove, || fs::remove_file(path))?;
            self.sync_parent(path)?;
        }
        Ok(())
    }

    /// Makes the names in `path`'s directory durable.
    pub fn sync_parent(&self, path: &Path) -> Result<()> {
        self.change(parent(path), Change::SyncDir, || File::open(parent(path))?.sync_all())
    }

    fn wrap(&self, file: File, path: &Path) -> DiskFile {
        DiskFile { file, path: path.to_owned(), disk: self.clone() }
    }
}

/// Where the next contents of `path` are written before they take its place.
pub(crate) fn draft_of(path: &Path) -> PathBuf {
    path.with_added_extension("tmp")
}

pub(crate) fn is_draft(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "tmp")
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether an earlier start may have made this directory and been stopped before it synced the name.
/// It is then still empty, is no mount point, and has a parent that can be opened.
fn may_be_unsynced(dir: &Path) -> bool {
    let device = |path| File::open(path).and_then(|file| file.metadata()).map(|found| found.dev()).ok();
    dir.read_dir().is_ok_and(|mut entries| entries.next().is_none()) && device(dir) == device(parent(dir))
}

/// An open file that names itself in errors.
#[derive(Debug)]
pub(crate) struct DiskFile {
    file: File,
    pub path: PathBuf,
    disk: Disk,
}

impl DiskFile {
    pub fn len(&self) -> Result<u64> {
        Ok(self.file.metadata().map_err(Error::io("read", &self.path))?.len())
    }

    /// Whether the file has been replaced or removed since it was opened.
    pub fn is_unlinked(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
    }

    /// For a library, whose changes its caller then [announces](Self::announce).
    pub fn duplicate(&self) -> Result<File> {
        self.file.try_clone().map_err(Error::io("open", &self.path))
    }

    pub fn announce(&self, change: Change) -> io::Result<()> {
        self.disk.announce(&self.path, change)
    }

    /// Up to `len` bytes: fewer only where the file ends.
    pub fn read(&self, position: u64, len: usize) -> Result<Vec<u8>> {
        let (mut bytes, mut filled) = (vec![0; len], 0);
        while filled < len {
            match self.file.read_at(&mut bytes[filled..], position + filled as u64) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::io("read", &self.path)(error)),
            }
        }
        bytes.truncate(filled);
        Ok(bytes)
    }

    pub fn read_all(&self) -> Result<Vec<u8>> {
        self.read(0, self.len()? as usize)
    }

    pub fn write(&self, position: u64, bytes: &[u8]) -> Result<()> {
        self.disk
            .change(&self.path, Change::Write { position, bytes }, || self.file.write_all_at(bytes, position))
    }

    /// Has the kernel begin to write these bytes, so that a later sync has less to do. It promises nothing.
    pub fn begin_writeback(&self, bytes: Range<u64>) {
        // On Linux this starts the writing of dirty pages, and so cannot drop them.
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fadvise(
            &self.file,
            bytes.start,
            (bytes.end - bytes.start).try_into().ok(),
            rustix::fs::Advice::DontNeed,
        );
        #[cfg(not(target_os = "linux"))]
        let _ = bytes;
    }

    pub fn truncate(&self, len: u64) -> Result<()> {
        self.disk.change(&self.path, Change::Truncate { len }, || self.file.set_len(len))
    }

    pub fn sync(&self) -> Result<()> {
        self.disk.change(&self.path, Change::Sync, || self.file.sync_data())
    }
}
