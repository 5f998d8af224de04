//! A real server on a free loopback port, and plain clients.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "tests")]

mod access;
mod api;
mod arcp;
mod closing;
mod crowding;
mod limits;
mod shortages;
mod streams;
mod support;
