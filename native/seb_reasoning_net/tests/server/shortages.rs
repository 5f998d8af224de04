//! A server whose store fails, and then recovers.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use seb_reasoning::disk::{Change, DiskHook};
use serde_json::json;

use crate::support::*;

/// A disk that is full once segments have been synced this many more times.
#[derive(Debug)]
struct Filling(AtomicUsize);

impl DiskHook for Filling {
    fn before(&self, path: &Path, change: Change) -> io::Result<()> {
        let is_segment = path.extension().is_some_and(|extension| extension == "seg");
        match change {
            Change::Write { .. } if self.0.load(SeqCst) == 0 && !path.ends_with("synced") => {
                return Err(io::ErrorKind::StorageFull.into());
            }
            Change::Sync if is_segment => {
                let _ = self.0.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1));
            }
            _ => {}
        }
        Ok(())
    }
}

#[test]
fn health_and_writes_follow_the_store() {
    let disk = Arc::new(Filling(usize::MAX.into()));
    let site =
        Site::on(config(), |config| (config.recovers, config.disk_hook) = (true, Some(disk.clone() as _)));
    let chat = json!([{"role": "user", "content": "Hi"}]);
    let first = site.post("/api/chats", chat.clone()).json()["trace_id"].take();
    let client = site.socket(READ, "/reasoning/*");

    disk.0.store(1, SeqCst);
    let error = site.post("/api/chats", json!([chat, chat, chat])).is_refused(503, "storage_failed");
    let [second] = &error["trace_ids"].as_array().unwrap()[..] else { panic!("{error}") };
    site.get(READ, "/health").is_refused(503, "storage_failed");
    client.until_closed(1011);

    disk.0.store(usize::MAX, SeqCst);
    eventually(|| site.get(READ, "/health").status == 200);
    let last = site.post("/api/chats", chat).json()["trace_id"].take();
    assert_eq!(
        each(&site.get(READ, "/api/traces").json()["traces"], "trace_id"),
        json!([first, second, last])
    );
}
