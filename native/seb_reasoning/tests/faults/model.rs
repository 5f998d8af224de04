//! What a file system shows, and how much of that would outlast a power loss.

use std::collections::BTreeMap;
use std::fs;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rand::prelude::*;

/// Smaller than any real one, so that even a short write is torn in several places.
const SECTOR: usize = 64;

/// What a power loss does to all that was not synced.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Loss {
    Everything,
    /// The names are kept.
    Data,
    /// The names are kept, and some sectors of each write.
    Sectors,
    /// The names of some directories are kept, and a prefix of each file's writes.
    Suffix,
}

#[derive(Debug, Clone)]
pub enum Edit {
    Write(usize, Arc<Vec<u8>>),
    Resize(usize),
}

#[derive(Debug, Clone, Default)]
struct Inode {
    shown: Arc<Vec<u8>>,
    durable: Arc<Vec<u8>>,
    /// What the next sync makes durable.
    dirty: Vec<Edit>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Entry {
    Directory,
    File(usize),
}

/// Paths are relative to a root that always exists.
#[derive(Debug, Clone, Default)]
pub struct Model {
    inodes: Vec<Inode>,
    shown: BTreeMap<PathBuf, Entry>,
    durable: BTreeMap<PathBuf, Entry>,
}

impl Model {
    pub fn create_dir(&mut self, path: &Path) {
        self.shown.insert(path.to_owned(), Entry::Directory);
    }

    pub fn create(&mut self, path: &Path) {
        if self.has(path) {
            return self.edit(path, Edit::Resize(0));
        }
        self.shown.insert(path.to_owned(), Entry::File(self.inodes.len()));
        self.inodes.push(Inode::default());
    }

    pub fn has(&self, path: &Path) -> bool {
        self.shown.contains_key(path)
    }

    pub fn edit(&mut self, path: &Path, edit: Edit) {
        let inode = self.inode(path);
        edit.apply(Arc::make_mut(&mut inode.shown));
        inode.dirty.push(edit);
    }

    /// Takes the contents of a file whose single writes are not followed.
    pub fn overwrite(&mut self, path: &Path, contents: Vec<u8>) {
        let inode = self.inode(path);
        if *inode.shown != contents {
            inode.shown = Arc::new(contents);
            inode.dirty = vec![Edit::Resize(inode.shown.len()), Edit::Write(0, Arc::clone(&inode.shown))];
        }
    }

    pub fn sync(&mut self, path: &Path) {
        let Inode { durable, dirty, .. } = self.inode(path);
        dirty.drain(..).for_each(|edit| edit.apply(Arc::make_mut(durable)));
    }

    /// As on Linux, the data is still shown, but no later sync writes it.
    pub fn fail_sync(&mut self, path: &Path) {
        self.inode(path).dirty.retain(|edit| matches!(edit, Edit::Resize(_)));
    }

    pub fn sync_dir(&mut self, directory: &Path) {
        let is_inside = |path: &Path| path.parent() == Some(directory);
        self.durable.retain(|path, _| !is_inside(path));
        let inside = self.shown.iter().filter(|(path, _)| is_inside(path));
        self.durable.extend(inside.map(|(path, &entry)| (path.clone(), entry)));
    }

    pub fn rename(&mut self, from: &Path, to: &Path) {
        let entry = self.shown.remove(from).unwrap();
        self.shown.insert(to.to_owned(), entry);
    }

    pub fn remove(&mut self, path: &Path) {
        self.shown.remove(path);
    }

    /// The file system as it is found when the power is back.
    pub fn after(&self, loss: Loss, seed: u64) -> Self {
        let (mut next, mut random) = (self.clone(), StdRng::seed_from_u64(seed));
        let directories = self.shown.iter().filter(|(_, entry)| **entry == Entry::Directory);
        for directory in directories.map(|(path, _)| path.as_path()).chain([Path::new("")]) {
            if matches!(loss, Loss::Data | Loss::Sectors) || (loss == Loss::Suffix && random.random()) {
                next.sync_dir(directory);
            }
        }
        let names = next.durable.clone();
        let is_reachable = |path: &Path| path.ancestors().all(|up| up == "" || names.contains_key(up));
        next.durable.retain(|path, _| is_reachable(path));
        next.shown = next.durable.clone();
        for inode in &mut next.inodes {
            // One generator each, so that the index's random size does not change how others are torn.
            inode.suffer(loss, &mut StdRng::seed_from_u64(random.random()));
        }
        next
    }

    /// Each file that is shown, with its contents.
    pub fn files(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.shown.iter().filter_map(|(path, entry)| match *entry {
            Entry::File(inode) => Some((path.as_path(), &self.inodes[inode].shown[..])),
            Entry::Directory => None,
        })
    }

    /// All but the bytes themselves, which have other salts and times in each run.
    pub fn shape(&self, include: impl Fn(&Path) -> bool) -> impl Hash {
        let describe = |(path, entry): (&PathBuf, &Entry)| {
            let file = match *entry {
                Entry::File(inode) => Some(&self.inodes[inode]),
                Entry::Directory => None,
            };
            let sizes =
                file.map(|it| (it.shown.len(), it.durable.len(), it.shown == it.durable, it.dirty.len()));
            (path.clone(), self.shown.get(path) == self.durable.get(path), sizes)
        };
        [&self.shown, &self.durable]
            .map(|names| names.iter().filter(|(path, _)| include(path)).map(describe).collect::<Vec<_>>())
    }

    /// Makes what is shown real, below `root`.
    pub fn materialise(&self, root: &Path) {
        for (path, entry) in &self.shown {
            match *entry {
                Entry::Directory => fs::create_dir(root.join(path)).unwrap(),
                Entry::File(inode) => fs::write(root.join(path), &*self.inodes[inode].shown).unwrap(),
            }
        }
    }

    fn inode(&mut self, path: &Path) -> &mut Inode {
        let Some(&Entry::File(inode)) = self.shown.get(path) else { panic!("no file {path:?}") };
        &mut self.inodes[inode]
    }
}

impl Inode {
    fn suffer(&mut self, loss: Loss, random: &mut StdRng) {
        let dirty = std::mem::take(&mut self.dirty);
        if matches!(loss, Loss::Sectors | Loss::Suffix) && !dirty.is_empty() {
            let contents = Arc::make_mut(&mut self.durable);
            let torn = random.random_range(0..dirty.len());
            for (position, edit) in dirty.iter().enumerate() {
                match (loss, edit) {
                    (Loss::Sectors, Edit::Write(at, bytes)) => write_sectors(contents, *at, bytes, random),
                    (Loss::Sectors, Edit::Resize(_)) if random.random() => edit.apply(contents),
                    (Loss::Suffix, _) if position < torn => edit.apply(contents),
                    (Loss::Suffix, Edit::Write(at, bytes)) if position == torn => {
                        write(contents, *at, &bytes[..random.random_range(0..=bytes.len())]);
                    }
                    _ => {}
                }
            }
        }
        self.shown = Arc::clone(&self.durable);
    }
}

impl Edit {
    fn apply(&self, contents: &mut Vec<u8>) {
        match self {
            Self::Write(at, bytes) => write(contents, *at, bytes),
            Self::Resize(len) => resize(contents, *len),
        }
    }
}

/// Faster than `Vec::resize` in a debug build.
fn resize(contents: &mut Vec<u8>, len: usize) {
    contents.extend_from_slice(&vec![0; len.saturating_sub(contents.len())]);
    contents.truncate(len);
}

fn write(contents: &mut Vec<u8>, at: usize, bytes: &[u8]) {
    resize(contents, contents.len().max(at + bytes.len()));
    contents[at..at + bytes.len()].copy_from_slice(bytes);
}

fn write_sectors(contents: &mut Vec<u8>, at: usize, bytes: &[u8], random: &mut StdRng) {
    let sector = SECTOR.max(bytes.len() / 512);
    resize(contents, contents.len().max(at + bytes.len()));
    for (number, piece) in bytes.chunks(sector).enumerate() {
        if random.random() {
            write(contents, at + number * sector, piece);
        }
    }
}
