//! Waiting for the signals that stop a program.

use std::io;

use seb_reasoning::{Error, Result};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// SIGINT and SIGTERM, which no longer end the process. Not for use inside an Erlang VM.
pub struct StopSignals {
    interrupt: Signal,
    terminate: Signal,
    runtime: Runtime,
}

impl StopSignals {
    /// Catches them from now on.
    pub fn catch() -> Result<Self> {
        let catch = || -> io::Result<Self> {
            let runtime = Builder::new_current_thread().enable_io().build()?;
            let (interrupt, terminate) = {
                let _context = runtime.enter();
                (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
            };
            Ok(Self { interrupt, terminate, runtime })
        };
        catch().map_err(|cause| Error::internal(format!("cannot catch signals: {cause}")))
    }

    /// Returns once either has come.
    pub fn wait(mut self) {
        self.runtime.block_on(async {
            tokio::select! {
                _ = self.interrupt.recv() => {}
                _ = self.terminate.recv() => {}
            }
        });
    }
}
