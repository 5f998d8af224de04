//! In place of `cluster.rs`, in a library built without the network.

use std::convert::Infallible;

use rustler::Term;
use seb_reasoning::subscription::{Sink, SubscriptionId};
use seb_reasoning::{Error, Partition, Result, Store, SubscribeOptions};

use crate::reader::Reader;
use crate::sink::Address;

pub fn config(_: &Reader, _: Term) -> Result<Infallible> {
    Err(Error::argument("nats", "needs a library built with the feature net"))
}

pub fn start(_: &Store, config: Infallible, _: Address) -> Result<()> {
    match config {}
}

pub fn subscribe(
    store: &Store,
    id: SubscriptionId,
    partition: Partition<'static>,
    options: SubscribeOptions,
    _: Option<u64>,
    sink: Box<dyn Sink>,
) -> Result<()> {
    store.subscribe_with(id, partition, options, sink)
}

pub fn stop() {}
