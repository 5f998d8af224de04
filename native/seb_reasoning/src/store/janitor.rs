//! The thread that keeps time: it abandons traces and turns away callers who waited too long.

use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use super::Shared;
use super::call::CallState;
use super::open_set::Owner;
use crate::Result;

const TICK: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(super) enum Chore {
    OwnerGone(Owner),
    Stop,
}

pub(super) fn run(shared: &Shared, chores: &Receiver<Chore>) -> Result<()> {
    let mut gone = Vec::new();
    loop {
        match chores.recv_timeout(TICK) {
            Ok(Chore::OwnerGone(owner)) => gone.push(owner),
            Ok(Chore::Stop) => return Ok(()),
            Err(_) => {}
        }
        shared.waiters.expire(shared.config.queue_timeout);
        let mut ledger = shared.ledger.lock();
        // Otherwise they wait for the ledger that a recovery makes.
        if shared.failure(&ledger).is_none() {
            gone.drain(..).for_each(|owner| ledger.open.orphan(&owner));
            drop(ledger);
            abandon_due(shared)?;
        } else if !shared.config.recovers {
            gone.clear();
        }
    }
}

fn abandon_due(shared: &Shared) -> Result<()> {
    let (now, call) = (Instant::now(), CallState::during(shared.generation()));
    loop {
        let mut outcome = Ok(false);
        // With a full queue or a failed store there is no transaction, and the traces stay due.
        let _ = shared.view(&call).transact(|txn| {
            outcome =
                txn.ledger.open.next_due(now).map_or(Ok(false), |node| txn.abandon(node).map(|()| true));
            outcome.clone()
        });
        if !outcome? {
            return Ok(());
        }
    }
}
