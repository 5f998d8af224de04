//! The stamp, which spares a restart the wait for a check of the whole index.
//!
//! It says: this file passed the check in the last run, and since then only that run has changed it
//! and the kernel has stayed up. So the next run finds it exactly as the last would have.

use std::fs;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::Result;
use crate::disk::Disk;

/// A smaller file is checked in a few milliseconds, and gets no stamp.
const LARGE_BYTES: u64 = 4 << 20;
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

#[derive(Debug)]
pub struct Stamp {
    disk: Disk,
    index: PathBuf,
    path: PathBuf,
    /// None on a system that does not tell, where every start waits for the check.
    boot_id: Option<String>,
    is_earned: AtomicBool,
}

impl Stamp {
    pub fn new(disk: &Disk, index: &Path) -> Self {
        Self {
            disk: disk.clone(),
            index: index.to_owned(),
            path: index.with_added_extension("stamp"),
            boot_id: fs::read_to_string(BOOT_ID).ok(),
            is_earned: false.into(),
        }
    }

    /// Whether the last run left one that still holds. It serves once, so a start that goes wrong
    /// is followed by one that checks.
    pub fn redeem(&self) -> Result<bool> {
        let holds =
            self.text().is_some_and(|text| fs::read_to_string(&self.path).is_ok_and(|left| left == text));
        self.disk.remove(&self.path)?;
        Ok(holds)
    }

    /// Says that the file is new or has passed the check.
    pub fn earn(&self) {
        self.is_earned.store(true, SeqCst);
        self.renew();
    }

    pub fn is_earned(&self) -> bool {
        self.is_earned.load(SeqCst)
    }

    /// Whether the file is one that gets a stamp.
    pub fn applies(&self) -> bool {
        self.text().is_some()
    }

    /// Follows a change of the file. If it fails, the old stamp no longer matches, which is safe.
    pub fn renew(&self) {
        if let Some(text) = self.text().filter(|_| self.is_earned()) {
            let file = self.disk.open(&self.path, true).or_else(|_| self.disk.create(&self.path));
            let _ = file.and_then(|file| file.write(0, text.as_bytes()));
        }
    }

    /// After a failed read or write, nothing is known of the file.
    pub fn forfeit(&self) {
        self.is_earned.store(false, SeqCst);
        let _ = self.disk.remove(&self.path);
    }

    /// Always of one length, so that it can be written in place. No program can set a file's ctime.
    fn text(&self) -> Option<String> {
        let file = fs::metadata(&self.index).ok().filter(|file| file.len() >= LARGE_BYTES)?;
        let numbers = [file.dev(), file.ino(), file.len(), file.ctime() as u64, file.ctime_nsec() as u64];
        Some(format!(
            "{}{}",
            numbers.map(|number| format!("{number:016x} ")).concat(),
            self.boot_id.as_ref()?
        ))
    }
}
