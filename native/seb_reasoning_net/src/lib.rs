//! A store on the network. Nothing else in the project depends on an async runtime.

pub mod nats;

mod http;
mod signals;
mod viewer;

pub use http::{Access, HttpConfig, Server, ServerOptions};
pub use signals::StopSignals;
