//! The store under failing writes, kills and power loss. `--nocapture` shows how many cases ran.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

#[path = "../common/files.rs"]
mod files;
mod fsyncs;
mod index;
mod journal;
mod large_index;
mod machine;
mod model;
mod support;
mod sweep;
mod verdict;
mod workload;
