//! The thread that keeps time: it abandons traces and turns away callers who waited too long.

use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use super::Shared;
use super::call::CallState;
use super::open_set::Owner;
use super::txn::Txn;
use crate::Result;

const TICK: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(super) enum Chore {
    OwnerGone(Owner),
    Stop,
}

pub(super) fn run(shared: &Shared, chores: &Receiver<Chore>) -> Result<()> {
    loop {
        match chores.recv_timeout(TICK) {
            Ok(Chore::OwnerGone(owner)) => shared.ledger.lock().open.orphan(&owner),
            Ok(Chore::Stop) => return Ok(()),
            Err(_) => {}
        }
        shared.waiters.expire(shared.config.queue_timeout);
        abandon_due(shared)?;
    }
}

fn abandon_due(shared: &Shared) -> Result<()> {
    let (now, call) = (Instant::now(), CallState::default());
    // With a full queue or a failed store there is no transaction, and the traces stay due.
    while let Ok(mut txn) = Txn::begin(shared.view(&call))
        && let Some(node) = txn.ledger.open.next_due(now)
    {
        txn.abandon(node)?;
    }
    Ok(())
}
