//! The stamp, which spares a restart the wait for a check of the whole index.
//!
//! It says: this file passed the check in the last run, only that run has changed it since, and the
//! kernel has stayed up. So the next run finds the file just as the last would have.

use std::fs;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Result;
use crate::disk::Disk;

/// A smaller file is checked in a few milliseconds, and gets no stamp.
const LARGE_BYTES: u64 = 4 << 20;
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
/// While pages are being written, it is renewed this often, and allows for this much more writing.
const RENEWAL: Duration = Duration::from_millis(5);
const ALLOWANCE: Duration = Duration::from_millis(30);

#[derive(Debug)]
pub struct Stamp {
    disk: Disk,
    index: PathBuf,
    path: PathBuf,
    /// None on a system that does not tell, where every start waits for the check.
    boot_id: Option<String>,
    is_earned: AtomicBool,
    /// When it was last renewed in the writing that is going on.
    renewed: Mutex<Option<Instant>>,
}

impl Stamp {
    pub fn new(disk: &Disk, index: &Path) -> Self {
        Self {
            disk: disk.clone(),
            index: index.to_owned(),
            path: index.with_added_extension("stamp"),
            boot_id: fs::read_to_string(BOOT_ID).ok(),
            is_earned: false.into(),
            renewed: Mutex::default(),
        }
    }

    /// Whether the last run left one that still holds. It serves once, so a start that goes wrong
    /// is followed by one that checks.
    pub fn redeem(&self) -> Result<bool> {
        let holds = || {
            let ((identity, changed), left) = (self.look()?, fs::read_to_string(&self.path).ok()?);
            let (earliest, latest) = left.strip_prefix(&identity)?.split_once(' ')?;
            Some((earliest.parse().ok()?..=latest.parse().ok()?).contains(&changed))
        };
        let holds = holds().unwrap_or(false);
        self.disk.remove(&self.path).map(|()| holds)
    }

    /// Says that the file is new or has passed the check.
    pub fn earn(&self) {
        self.is_earned.store(true, SeqCst);
        self.note_rest();
    }

    pub fn is_earned(&self) -> bool {
        self.is_earned.load(SeqCst)
    }

    /// Whether the file is one that gets a stamp.
    pub fn applies(&self) -> bool {
        self.look().is_some()
    }

    /// Follows a change of the file, when more are likely to follow at once.
    pub fn note_change(&self) {
        let mut renewed = self.renewed.lock();
        if renewed.is_none_or(|renewed| renewed.elapsed() >= RENEWAL) {
            *renewed = Some(Instant::now());
            self.write(ALLOWANCE);
        }
    }

    /// Follows the last of them.
    pub fn note_rest(&self) {
        let mut renewed = self.renewed.lock();
        *renewed = None;
        self.write(Duration::ZERO);
    }

    /// After a failed read or write, nothing is known of the file.
    pub fn forfeit(&self) {
        let _renewing = self.renewed.lock();
        self.is_earned.store(false, SeqCst);
        let _ = self.disk.remove(&self.path);
    }

    /// In place, so always of one length. If this fails the old stamp does not hold, which is safe.
    fn write(&self, allowance: Duration) {
        if let Some((identity, changed)) = self.look().filter(|_| self.is_earned()) {
            let text = format!("{identity}{changed:030} {:030}", changed + allowance.as_nanos() as i128);
            let file = self.disk.open(&self.path, true).or_else(|_| self.disk.create(&self.path));
            let _ = file.and_then(|file| file.write(0, text.as_bytes()));
        }
    }

    /// Which file this is in which boot, and its ctime in nanoseconds, which no program can set.
    fn look(&self) -> Option<(String, i128)> {
        let file = fs::metadata(&self.index).ok().filter(|file| file.len() >= LARGE_BYTES)?;
        let identity = format!("{}{:016x} {:016x} ", self.boot_id.as_ref()?, file.dev(), file.ino());
        Some((identity, i128::from(file.ctime()) * 1_000_000_000 + i128::from(file.ctime_nsec())))
    }
}
