//! A flight recorder and debating floor for agents.
//!
//! An agent emits its reasoning step by step. The steps become signed, content-addressed traces in
//! a tamper-evident log, where other agents watch them live, challenge, rebut and compose them.
//!
//! ```
//! use seb_reasoning::{Config, Standing, StartOptions, Step, Store};
//!
//! # let dir = tempfile::tempdir()?;
//! let store = Store::open(Config::new(dir.path()))?;
//! let run_id = store.start_trace(&StartOptions::default())?;
//! let step = Step::parse(br#"{"type": "Thought", "content": "The offset is new."}"#, store.limits())?;
//! store.emit_step(&run_id, &step)?;
//! let trace_id = store.finalize(&run_id)?.to_string();
//!
//! store.challenge(&trace_id, "It was used before.".into(), Some(0), &StartOptions::default())?;
//! assert_eq!(store.standing(&trace_id)?, Standing::Disputed);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod chat;
pub mod checkpoint;
pub mod cluster;
pub mod critique;
pub mod disk;
pub mod error;
pub mod event;
pub mod file;
pub mod flow;
pub mod graph;
pub mod hash;
pub mod json;
pub mod keys;
pub mod merkle;
pub mod narration;
pub mod standing;
pub mod step_event;
pub mod store;
pub mod subscription;
pub mod trace;

mod api;
mod bell;
mod body;
mod bundle;
mod index;
mod kernel;
mod leaf;
mod limits;
mod log;
mod notice;
mod public_fields;
mod query;
mod record;
mod recordings;
mod render;
mod step;
mod text;
mod time;
mod trace_source;
mod word;

pub use api::*;
pub use body::Body;
pub use bundle::{Bundle, BundleText, Proof, Verified};
pub use error::{Error, Result};
pub use event::{Event, EventType, Partition};
pub use hash::Digest;
pub use json::Json;
pub use kernel::KernelEvent;
pub use limits::Limits;
pub use notice::Notice;
pub use query::{Page, Query, QueryType};
pub use recordings::Recordings;
pub use render::{Format, MermaidSequenceDiagram, TraceTimeline, step_summary};
pub use standing::Standing;
pub use step::{Notation, Step, StepType, TraceLevel};
pub use store::{Config, StartOptions, Store};
pub use subscription::{Closed, Delivery, Mode, SubscribeOptions, Subscription};
pub use text::{one_line, terminal_safe};
pub use time::Timestamp;
pub use trace::{Parent, ParentKind, Status, Trace};
pub use word::parse_word;

/// The version of the disk format that this release writes.
pub const FORMAT_VERSION: u32 = 1;

// The file is a link into docs/, which `cargo package` replaces with a copy.
#[cfg(doctest)]
#[doc = include_str!("../rust-api.md")]
struct Manual;
