//! The crate's behaviour, through its public interface. One binary, so that it is linked once.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod big_calls;
mod bundle_changes;
mod bundle_text;
mod canonical_json;
mod chains;
mod chat_mapping;
mod checkpoints;
mod cluster;
mod consistency;
mod disclosure;
mod erasure;
#[path = "../common/files.rs"]
mod files;
mod following;
mod graph_search;
mod handler;
mod id_prefixes;
mod imports;
mod json_parsing;
mod key_rotation;
mod large_queries;
mod log_check;
mod logs;
mod marked_log;
mod markers;
mod merkle_tree;
mod mermaid;
mod narration;
mod narration_cases;
mod narration_programs;
mod packing;
mod racing_seals;
mod reasoning_events;
mod recovery;
mod released_formats;
mod renderings;
mod retention;
mod sexpr;
mod shortages;
mod stacked_diamonds;
mod standalone_traces;
mod standing;
mod step_validation;
mod store_model;
mod stream_manager;
mod subscriptions;
mod support;
mod timeline;
