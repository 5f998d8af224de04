//! Times the search of a long chain of links, and the kernel's hooks at both ends of a long chain.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use seb_reasoning::store::Effort;
use seb_reasoning::{Config, Error, KernelEvent, StartOptions, Store};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const HOOKS: usize = 100_000;
/// How many hooks at each end of the chain are compared.
const SAMPLE: usize = 5_000;

fn main() -> Result {
    in_new_store(kernel_chain)?;
    in_new_store(|store| link_chain(store, 100_000))?;
    in_new_store(|store| link_chain(store, 1_000_000))
}

fn kernel_chain(store: &Store) -> Result {
    let mut times = Vec::with_capacity(HOOKS);
    for number in 0..HOOKS as u64 {
        let (offset, hash) = (number / 2, &(number / 2).to_be_bytes());
        let event = match number % 2 {
            0 => KernelEvent::Append { offset, event_hash: hash },
            _ => KernelEvent::Commit { offset, tip_hash: hash },
        };
        let started = Instant::now();
        unsynced(store, |store| store.on_kernel(event))?;
        times.push(started.elapsed());
    }
    let (first, last) = (median(&times[..SAMPLE]), median(&times[HOOKS - SAMPLE..]));
    println!("{HOOKS} kernel hooks: median {first:.0?} in the first {SAMPLE}, {last:.0?} in the last");
    Ok(())
}

fn link_chain(store: &Store, links: usize) -> Result {
    let record = |_| {
        unsynced(store, |store| store.record_trace(&StartOptions::default(), "bench", &[]))
            .map(|id| id.to_string())
    };
    let ids = (0..=links).map(record).collect::<Result<Vec<_>>>()?;
    store.sync()?;

    let started = Instant::now();
    for pair in ids.windows(2) {
        unsynced(store, |store| store.link_traces(&pair[1], &pair[0], "follows"))?;
    }
    store.sync()?;
    let linking = started.elapsed();

    let started = Instant::now();
    let Err(Error::Cycle { path }) = store.link_traces(&ids[0], &ids[links], "follows") else {
        return Err("the closing link was not refused as a cycle".into());
    };
    let refusing = started.elapsed();
    if !path.iter().eq(ids.iter().take(1).chain(ids.iter().rev())) {
        return Err("the refusal does not give the whole path".into());
    }
    println!("{links} links: made in {linking:.1?}; the closing link refused in {refusing:.1?}");
    Ok(())
}

/// Waits for the disk only when the write queue is full.
fn unsynced<T>(store: &Store, call: impl Fn(&Store) -> seb_reasoning::Result<T>) -> Result<T> {
    loop {
        match store.without_waiting(Effort::Full, &call) {
            Err(Error::Retry(_)) => std::thread::sleep(Duration::from_millis(1)),
            outcome => return Ok(outcome?.0),
        }
    }
}

fn median(times: &[Duration]) -> Duration {
    let mut times = times.to_vec();
    times.sort_unstable();
    times[times.len() / 2]
}

/// In the build directory, because the system's temporary one may be in memory.
fn in_new_store(measure: impl FnOnce(&Store) -> Result) -> Result {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("graph-bench");
    match fs::remove_dir_all(&directory) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
        _ => {}
    }
    let store = Store::open(Config::new(&directory))?;
    measure(&store)?;
    store.close()?;
    Ok(fs::remove_dir_all(directory)?)
}
