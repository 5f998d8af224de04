//! The real binary, run as people run it.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "tests")]

mod auditing;
mod beside_a_writer;
mod bundles;
mod conventions;
mod manual;
mod narration;
mod reading;
mod recording;
mod serving;
mod support;
mod terminal;
