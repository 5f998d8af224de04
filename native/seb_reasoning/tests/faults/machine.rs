//! A real directory with a hook that follows each change in a [`Model`], and can fail one.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use seb_reasoning::disk::{Change, DiskHook};
use seb_reasoning::{Config, Result, Store};
use tempfile::TempDir;

use crate::model::{Edit, Model};
use crate::support::{files_in, scratch};
use crate::verdict::Promise;

pub const DATA_DIR: &str = "var/data";
/// Outside the data directory, so that no sync of that covers for a missing one here.
pub const KEY_FILE: &str = "keys/signing.pem";
pub const INDEX: &str = "var/data/index.redb";
const MARK_LEN: usize = 21;

/// A disk, and what the store has said about it.
#[derive(Debug, Clone)]
pub struct Scene {
    pub model: Model,
    pub promises: Vec<Promise>,
    /// A sync that the disk takes no notice of, by its [`Moment::what`].
    pub ignored: Option<&'static str>,
    pub segment_bytes: usize,
}

impl Scene {
    pub fn empty() -> Self {
        let mut model = Model::default();
        model.create_dir(Path::new(KEY_FILE).parent().unwrap());
        model.sync_dir(Path::new(""));
        Self { model, promises: Vec::new(), ignored: None, segment_bytes: 900 }
    }
}

/// Names a change. The index's are counted apart, since it has a thread of its own.
#[derive(Debug, Clone, Copy, PartialEq, Hash)]
pub struct Point {
    pub in_index: bool,
    pub number: usize,
}

/// The scene just before a change.
#[derive(Debug, Clone)]
pub struct Moment {
    pub point: Point,
    pub what: String,
    pub scene: Scene,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Failure {
    NoSpace,
    Io,
    ShortWrite,
}

#[derive(Debug)]
pub struct State {
    pub scene: Scene,
    /// Filled in only if it is given.
    pub moments: Option<Vec<Moment>>,
    /// Taken when it happens.
    pub failure: Option<(Point, Failure)>,
    /// Whether a change has failed after which the store must refuse writes.
    pub is_broken: bool,
    is_opening: bool,
    counts: [usize; 2],
    last: String,
}

#[derive(Debug)]
pub struct Machine {
    root: TempDir,
    state: Mutex<State>,
}

impl Machine {
    pub fn boot(scene: Scene) -> Arc<Self> {
        let root = scratch();
        scene.model.materialise(root.path());
        let state = Mutex::new(State {
            scene,
            moments: None,
            failure: None,
            is_broken: false,
            is_opening: false,
            counts: [0, 0],
            last: String::new(),
        });
        Arc::new(Self { root, state })
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn promise(&self, promise: Promise) {
        self.state().scene.promises.push(promise);
    }

    pub fn open(self: &Arc<Self>) -> Result<Store> {
        let mut config = Config::new(self.path(DATA_DIR));
        config.signing_key_file = Some(self.path(KEY_FILE));
        config.segment_bytes = self.state().scene.segment_bytes;
        config.disk_hook = Some(Arc::clone(self) as _);
        let mut state = self.state();
        (state.is_opening, state.last) = (true, "the start".to_owned());
        drop(state);
        let store = Store::open(config);
        self.state().is_opening = false;
        store
    }

    /// The scene once the store is closed. A change that bypassed the hook is caught here.
    pub fn scene(&self) -> Scene {
        let mut state = self.state();
        self.read_index(&mut state.scene.model);
        let real = files_in(self.root.path()).into_iter().filter(|file| !file.ends_with("lock"));
        let modelled =
            state.scene.model.files().map(|(path, bytes)| (self.root.path().join(path), bytes.to_vec()));
        assert!(real.map(|file| (file.clone(), fs::read(file).unwrap())).eq(modelled), "the model is wrong");
        state.scene.clone()
    }

    /// The index's writes are many, so its file is read instead.
    fn read_index(&self, model: &mut Model) {
        if let (true, Ok(contents)) = (model.has(Path::new(INDEX)), fs::read(self.path(INDEX))) {
            model.overwrite(Path::new(INDEX), contents);
        }
    }

    fn fail(&self, state: &mut State, path: &Path, change: Change, failure: Failure) -> io::Error {
        let is_making_a_journal = state.last.ends_with(" journal") && !state.last.contains("remove");
        let (in_index, model) = (is_in_index(path, change), &mut state.scene.model);
        // An index that cannot be opened is rebuilt.
        // A journal that cannot be made is done without.
        state.is_broken = !(is_making_a_journal || (in_index && state.is_opening));
        match (change, failure) {
            (Change::Write { position, bytes }, Failure::ShortWrite) => {
                let prefix = &bytes[..bytes.len() / 2];
                let file = File::options().write(true).open(self.root.path().join(path)).unwrap();
                file.write_all_at(prefix, position).unwrap();
                model.edit(path, Edit::Write(position as usize, Arc::new(prefix.to_vec())));
            }
            (Change::Sync, _) => model.fail_sync(path),
            _ => {}
        }
        const EIO: i32 = 5;
        const ENOSPC: i32 = 28;
        io::Error::from_raw_os_error(if failure == Failure::Io { EIO } else { ENOSPC })
    }

    fn follow(&self, model: &mut Model, path: &Path, change: Change) {
        match change {
            Change::Write { .. } | Change::Truncate { .. } if is_in_index(path, change) => {}
            Change::CreateDir => model.create_dir(path),
            Change::Create => model.create(path),
            Change::Write { position, bytes } => {
                model.edit(path, Edit::Write(position as usize, Arc::new(bytes.to_vec())));
            }
            Change::Truncate { len } => model.edit(path, Edit::Resize(len as usize)),
            Change::Sync => model.sync(path),
            Change::SyncDir => model.sync_dir(path),
            Change::Rename { to } => model.rename(path, self.relative(to)),
            Change::Remove => model.remove(path),
        }
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(self.root.path()).unwrap()
    }
}

impl DiskHook for Machine {
    fn before(&self, path: &Path, change: Change) -> io::Result<()> {
        if !path.starts_with(self.root.path()) {
            return Ok(());
        }
        let (state, path) = (&mut *self.state(), self.relative(path));
        let in_index = is_in_index(path, change);
        let point = Point { in_index, number: state.counts[usize::from(in_index)] };
        state.counts[usize::from(in_index)] += 1;
        let what = describe(path, change, state);
        if state.moments.is_some() || (in_index && matches!(change, Change::Sync)) {
            self.read_index(&mut state.scene.model);
        }
        if let Some(moments) = &mut state.moments {
            moments.push(Moment { point, what: what.clone(), scene: state.scene.clone() });
        }
        if !in_index {
            state.last.clone_from(&what);
        }
        if let Some((_, failure)) = state.failure.take_if(|(at, _)| *at == point) {
            return Err(self.fail(state, path, change, failure));
        }
        if state.scene.ignored != Some(&what) {
            self.follow(&mut state.scene.model, path, change);
        }
        Ok(())
    }
}

fn is_in_index(path: &Path, change: Change) -> bool {
    path == INDEX && matches!(change, Change::Write { .. } | Change::Truncate { .. } | Change::Sync)
}

/// Words that tell each place in the code where the store syncs from every other.
fn describe(path: &Path, change: Change, state: &State) -> String {
    let name = path.file_name().unwrap_or_default().to_str().unwrap();
    let (name, draft) = name.strip_suffix(".tmp").map_or((name, ""), |name| (name, " draft"));
    let file = match name.rsplit('.').next().unwrap() {
        "seg" => "segment",
        "json" => "manifest",
        "pem" => "key",
        "next" => "next key",
        "redb" => "index",
        "keys" if name != "keys" => "keyring",
        other => other,
    };
    let last = &state.last;
    match change {
        Change::Write { bytes, .. } if (file, draft) == ("segment", "") => match bytes.get(MARK_LEN) {
            _ if last == "create segment" => "write header".to_owned(),
            _ if state.is_opening => "write tail again".to_owned(),
            None => "write closing mark".to_owned(),
            Some(b'P') => "write table".to_owned(),
            Some(_) => "write records".to_owned(),
        },
        Change::Write { bytes, .. } if file == "journal" && bytes.iter().any(|byte| *byte != 0) => {
            "write entry".to_owned()
        }
        Change::Sync if last == "write entry" => "sync entry".to_owned(),
        Change::Sync if (file, draft) == ("segment", "") => last.replace("write", "sync"),
        Change::Sync if file == "index" => "sync index".to_owned(),
        Change::Sync => format!("sync {file}{draft}"),
        Change::SyncDir => format!("sync {file}/ after {}", last.split(" after ").next().unwrap()),
        Change::CreateDir | Change::Create => format!("create {file}{draft}"),
        Change::Write { .. } => format!("write {file}{draft}"),
        Change::Truncate { .. } => format!("truncate {file}{draft}"),
        Change::Rename { .. } => format!("rename {file}{draft}"),
        Change::Remove => format!("remove {file}{draft}"),
    }
}
