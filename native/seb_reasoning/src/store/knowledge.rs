//! A trace as a node of a knowledge graph.

use super::{Ack, Store};
use crate::hash::Digest;
use crate::json::Json;
use crate::log::Parts;
use crate::{Error, Result};

/// A sealed trace as a node of a knowledge graph.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KnowledgeObject {
    /// The trace id, which is also the hash of its content.
    pub id: Digest,
    /// Sorted, each once.
    pub symbols: Vec<String>,
    /// Its parents, then its links.
    pub relations: Vec<Relation>,
}

/// An edge from a [`KnowledgeObject`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Relation {
    /// The parent's kind, or the link's relation.
    pub relation: String,
    /// The other trace's id.
    pub target: String,
    /// Whether it is a link, and so not part of the signed trace.
    pub is_link: bool,
}

impl KnowledgeObject {
    /// What Erlang's `store_reasoning_trace/1` gives.
    pub fn to_json(&self) -> Json<'_> {
        let relations = self.relations.iter().map(|Relation { relation, target, is_link }| {
            Json::object([
                ("relation", relation.into()),
                ("target", target.into()),
                ("link", (*is_link).into()),
            ])
        });
        Json::object([
            ("id", self.id.into()),
            ("content_hash", self.id.into()),
            ("symbols", Json::array(&self.symbols)),
            ("relations", Json::array(relations)),
        ])
    }
}

impl Store {
    /// A sealed trace's id, symbols and relations.
    pub fn knowledge_object(&self, id: &str) -> Result<KnowledgeObject> {
        self.call(Ack::Synced, |view| {
            let node = view.resolve(id)?;
            let row = view.row(node)?;
            let sealed = row.sealed.ok_or_else(|| Error::NotSealed { id: id.to_owned() })?;
            let (mut symbols, mut relations) = (std::collections::BTreeSet::new(), Vec::new());
            if !view.is_erased(node)? {
                view.each_record(&view.step_offsets(node, &row)?, Parts::Front, |record| {
                    symbols.extend(record.symbols);
                    Ok(())
                })?;
            }
            for parent in &row.parents {
                let target = view.target_id(&parent.target)?;
                relations.push(Relation { relation: parent.kind.to_string(), target, is_link: false });
            }
            for (target, relation) in view.links(node)? {
                relations.push(Relation { relation, target: view.row(target)?.id(), is_link: true });
            }
            Ok(KnowledgeObject { id: sealed.trace_id, symbols: symbols.into_iter().collect(), relations })
        })
    }
}
