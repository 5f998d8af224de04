//! The Merkle tree over the synced events, and where its nodes are found.

use std::collections::BTreeMap;

use crate::evidence::merkle::{Frontier, Nodes, TILE_LEAVES, TILE_LEVEL};
use crate::storage::index::{Overlay, schema};
use crate::storage::log::Parts;
use crate::store::read::view::View;
use crate::store::shared::Shared;
use crate::value::{Digest, Error, Result};

/// How many records are hashed at once by one who brings the tree up to the log.
const SLICE: u64 = 4096;

/// The writer keeps it up with the log, but for a big call and what follows until that is hashed.
#[derive(Debug, Default)]
pub(crate) struct Tree {
    frontier: Frontier,
    /// The nodes that each tile completes, until they are in the index.
    tiles: BTreeMap<u64, Vec<Digest>>,
}

impl Tree {
    pub fn at(frontier: Frontier) -> Self {
        Self { frontier, tiles: BTreeMap::new() }
    }

    pub fn frontier(&self) -> &Frontier {
        &self.frontier
    }

    pub fn push(&mut self, leaf_hash: Digest) {
        let tile = self.frontier.size() / TILE_LEAVES;
        let completed = self.frontier.push(leaf_hash);
        if !completed.is_empty() {
            self.tiles.insert(tile, completed);
        }
    }

    /// The index entries for the tiles that lie wholly below `offset`.
    pub fn tiles_below(&self, offset: u64) -> Result<Overlay> {
        let mut entries = Overlay::default();
        for (tile, nodes) in self.tiles.range(..offset / TILE_LEAVES) {
            for (tier, nodes) in (0..).zip(nodes.chunks(TILE_LEVEL.into())) {
                entries.put(schema::tile(tier, tile >> (tier * TILE_LEVEL)), &nodes, offset)?;
            }
        }
        Ok(entries)
    }

    pub fn forget_tiles_below(&mut self, offset: u64) {
        self.tiles = self.tiles.split_off(&(offset / TILE_LEAVES));
    }
}

impl<'a> View<'a> {
    /// The tree's edge, once it has `size` leaves or all that are synced.
    pub fn frontier(&self, size: u64) -> Result<Frontier> {
        let Shared { tree, log, hashing, .. } = self.shared;
        loop {
            // The writer publishes under this lock, and takes over once nothing is left.
            let (frontier, synced) = {
                let tree = tree.lock();
                (tree.frontier.clone(), log.durable())
            };
            let from = frontier.size();
            if from >= synced || (from >= size && synced - from > SLICE) {
                return Ok(frontier);
            }
            self.allow_disk()?;
            let _turn = hashing.lock();
            if tree.lock().frontier.size() == from {
                let records = log.read_slice(from, synced.min(from + SLICE), Parts::Front)?;
                let hashes =
                    Vec::from_iter(records.iter().map(|record| record.leaf_hash(self.shared.origin())));
                let mut tree = tree.lock();
                // A recovery may have put another tree in its place.
                self.call.require_current(self.shared)?;
                hashes.into_iter().for_each(|hash| tree.push(hash));
            }
        }
    }

    /// Gives nodes from the edge if they are on it, else from the tiles, else from the log.
    pub fn nodes(self, edge: &'a Frontier) -> impl Nodes + 'a {
        move |level, position| match edge.peak(level, position) {
            Some(peak) => Ok(peak),
            None if level >= TILE_LEVEL => self.stored_node(level - TILE_LEVEL, position),
            None => self.rehashed_node(level, position),
        }
    }

    fn stored_node(&self, height: u8, position: u64) -> Result<Digest> {
        let tile = ((position + 1) << height) - 1;
        let recent =
            self.shared.tree.lock().tiles.get(&tile).map(|nodes| nodes.get(usize::from(height)).copied());
        let node = match recent {
            Some(node) => node,
            None => {
                let tier = height / TILE_LEVEL;
                let nodes = self.get::<Vec<Digest>>(&schema::tile(tier, tile >> (tier * TILE_LEVEL)))?;
                nodes.and_then(|nodes| nodes.get(usize::from(height % TILE_LEVEL)).copied())
            }
        };
        node.ok_or_else(|| Error::internal("the index lacks a node of the Merkle tree"))
    }

    fn rehashed_node(&self, level: u8, position: u64) -> Result<Digest> {
        let mut subtree = Frontier::default();
        self.shared.log.for_each(position << level, (position + 1) << level, Parts::Front, |record| {
            subtree.push(record.leaf_hash(self.shared.origin()));
            Ok(())
        })?;
        Ok(subtree.root())
    }
}
