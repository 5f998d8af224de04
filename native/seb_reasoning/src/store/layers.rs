//! The hooks for the other layers of the bus: the kernel and the knowledge graph.

use super::txn::Txn;
use super::{Ack, StartOptions, Store};
use crate::hash::{Digest, sha256};
use crate::index::schema;
use crate::json::Json;
use crate::kernel::{KernelEvent, Position};
use crate::log::Parts;
use crate::record::Entry;
use crate::step::{Notation, Step};
use crate::trace::ParentKind;
use crate::{Error, Result};

const KERNEL_AGENT: &str = "kernel";
const TIP: &str = "kernel/tip";
const POSITION: &str = "kernel/position";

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
    /// Records what the kernel did, and the checks that could be made of it, as a sealed trace
    /// that extends the kernel's previous one. A failed check is recorded, and is no error.
    pub fn on_kernel(&self, event: KernelEvent) -> Result<Digest> {
        let append_at = |offset| format!("kernel/append/{offset}");
        self.call(Ack::Synced, |view| {
            let mut txn = Txn::begin(view)?;
            let state = |name: &str| txn.view().get::<String>(&schema::state(name));
            let position = state(POSITION)?.map(|text| serde_json::from_str::<Position>(&text)).transpose();
            let appended_hash = match event {
                KernelEvent::Commit { offset, .. } => {
                    state(&append_at(offset))?.and_then(|hex| Digest::parse(&hex))
                }
                _ => None,
            };
            let (steps, next) =
                event.judge(position.map_err(Error::internal)?.unwrap_or_default(), appended_hash);
            let steps = steps
                .into_iter()
                .map(|step| Step::new(step, Notation::Json, self.limits()))
                .collect::<Result<Vec<_>>>()?;
            let parents = Vec::from_iter(state(TIP)?.map(|tip| (ParentKind::Extends, tip)));
            let options =
                StartOptions { agent_id: Some(KERNEL_AGENT.to_owned()), parents, ..StartOptions::default() };
            let mut changes = Vec::new();
            if let Some(next) = next {
                changes.push((POSITION.to_owned(), serde_json::to_string(&next).map_err(Error::internal)?));
                if let KernelEvent::Append { offset, event_hash } = event {
                    changes.push((append_at(offset), sha256(event_hash).to_string()));
                }
            }
            let trace_id = self.opening(&options, event.competency())?.record(&mut txn, &steps)?;
            changes.push((TIP.to_owned(), trace_id.to_string()));
            txn.append(Entry::State(changes), Vec::new(), None).map(|_| trace_id)
        })
    }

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
