//! Waking a thread.

use std::time::Instant;

use parking_lot::{Condvar, Mutex};

/// Rings that the thread has not heard yet count as one.
///
/// A channel would do, but its receiver yields before it sleeps. On a busy machine that gives away
/// a whole time slice, which a sleeping thread does not have to wait for.
#[derive(Debug, Default)]
pub(crate) struct Bell {
    has_rung: Mutex<bool>,
    sleeper: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        *self.has_rung.lock() = true;
        self.sleeper.notify_one();
    }

    pub fn wait(&self) {
        let mut has_rung = self.has_rung.lock();
        self.sleeper.wait_while(&mut has_rung, |has_rung| !*has_rung);
        *has_rung = false;
    }

    /// Whether it rang before the deadline.
    pub fn wait_until(&self, deadline: Instant) -> bool {
        let mut has_rung = self.has_rung.lock();
        self.sleeper.wait_while_until(&mut has_rung, |has_rung| !*has_rung, deadline);
        std::mem::take(&mut has_rung)
    }
}
