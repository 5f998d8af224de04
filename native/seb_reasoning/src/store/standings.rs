//! Standing, from the edges in the index.

use std::collections::HashMap;

use super::view::View;
use super::{Ack, Store};
use crate::index::schema::{Node, Posting, Term};
use crate::standing::{self, Standing};
use crate::trace::ParentKind;
use crate::{Result, index};

impl Store {
    /// Where a trace, open or sealed, stands.
    pub fn standing(&self, id: &str) -> Result<Standing> {
        self.call(Ack::Synced, |view| standing_at(view, view.resolve(id)?))
    }
}

pub(super) fn standing_at(view: View, node: Node) -> Result<Standing> {
    // With no attack in the log, no foundation need be looked at.
    if !view.has_any(&Term::ATTACKER.prefix())? {
        return Ok(Standing::Unchallenged);
    }
    standing_within(view, node, || Ok(()))
}

/// `spend` is called before each look at a trace, and can end the search with an error.
pub(super) fn standing_within(view: View, node: Node, spend: impl Fn() -> Result<()>) -> Result<Standing> {
    let attackers = |node| spend().and_then(|()| attackers(view, node));
    standing::standing_of(node, attackers, |node| spend().and_then(|()| view.notable_foundations(node)))
}

/// Of every trace that is not unchallenged.
pub(super) fn all_standings(view: View) -> Result<HashMap<Node, Standing>> {
    let mut attacked = Vec::new();
    view.scan(&Term::ATTACKER.prefix(), &Term::ATTACKER.prefix(), |_, postings| {
        for posting in index::decode_all::<Posting>(postings)? {
            attacked.extend(view.parents(posting.node(), ParentKind::attacks)?);
        }
        Ok(true)
    })?;
    let dependents = |node| view.children(node, ParentKind::rests_on);
    standing::all_standings(attacked, |node| attackers(view, node), dependents)
}

fn attackers(view: View, node: Node) -> Result<Vec<Node>> {
    let mut attackers = Vec::new();
    for child in view.children(node, ParentKind::attacks)? {
        if view.row(child)?.completed().is_some() {
            attackers.push(child);
        }
    }
    Ok(attackers)
}
