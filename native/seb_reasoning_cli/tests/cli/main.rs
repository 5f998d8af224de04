//! The real binary, run as people run it.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "tests")]

mod auditing;
mod beside_a_writer;
mod bundles;
mod conventions;
mod manual;
#[path = "../../../seb_reasoning/tests/core/marked_log.rs"]
mod marked_log;
mod markers;
mod memory;
mod narration;
mod reading;
mod recording;
mod serving;
mod support;
mod terminal;
