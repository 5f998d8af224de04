//! The one store of this VM.

use std::sync::Arc;

use arc_swap::{ArcSwapOption, Guard};
use rustler::{Encoder, Term};
use seb_reasoning::store::Effort;
use seb_reasoning::{Error, Limits, Result, Store};

use crate::reader::Reader;
use crate::sink::Address;
use crate::{atoms, cluster, health, http, options};

/// Every call reads this, and a lock or a count would pass from core to core each time.
static STORE: ArcSwapOption<Store> = ArcSwapOption::const_empty();

pub fn current() -> Guard<Option<Arc<Store>>> {
    STORE.load()
}

/// Gives `{ok, [{LogLevel | print, Text}]}`. `owner` is told of failures and recoveries.
pub fn open<'a>(settings: Term<'a>, owner: Address) -> Result<Term<'a>> {
    // One is left if the process that opened it was killed. Its outcome has nobody to go to.
    let _ = close();
    let reader = Reader::new(Effort::Full, Limits::default());
    let mut given = options::Options::new(&reader, settings)?;
    let http = given.take("http", |_, map| http::config(&reader, map))?;
    let nats = given.take("nats", |_, map| cluster::config(&reader, map))?;
    let (mut config, unknown) = options::config(&reader, given)?;
    config.is_relayed = nats.is_some();
    config.recovers = true;
    let store = Store::open(config)?;
    store.watch_health(health::watcher(owner.clone()));
    let found = store.notices().iter();
    let mut notices: Vec<_> = found
        .map(|notice| (if notice.is_loss() { atoms::error() } else { atoms::notice() }, notice.to_string()))
        .chain(unknown.iter().map(|name| (atoms::warning(), format!("ignored the unknown setting {name:?}"))))
        .collect();
    STORE.store(Some(Arc::new(store.clone())));
    let link = nats
        .map_or(Ok(()), |config| cluster::start(&store, config, owner))
        .and_then(|()| http.map_or(Ok(None), |config| http::start(&store, config)))
        .inspect_err(|_| drop(close()))?;
    notices.extend(link.map(|link| (atoms::print(), format!("open {link}"))));
    Ok((atoms::ok(), notices).encode(settings.get_env()))
}

pub fn close() -> Result<()> {
    http::stop();
    let Some(store) = STORE.swap(None) else { return Ok(()) };
    // Closing sends messages, in a way that only a thread outside the VM may.
    let closing = std::thread::Builder::new().spawn(move || {
        cluster::stop();
        store.close()
    });
    let internal = || Error::internal("the thread that closes the store failed");
    closing.map_err(|_| internal())?.join().map_err(|_| internal())?
}
