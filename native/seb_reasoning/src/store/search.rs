//! Queries and standing.

use std::collections::HashMap;
use std::ops::Range;

use super::start::generate_id;
use super::txn::Txn;
use super::view::View;
use super::{Ack, Store};
use crate::hash::sha256;
use crate::index::schema::{self, Node, POSTING_SPAN, Posting, Row, Term};
use crate::json::Json;
use crate::query::{Page, Query};
use crate::record::Entry;
use crate::standing::{self, Standing};
use crate::step::TraceLevel;
use crate::trace::ParentKind;
use crate::{Body, Limits, Result, Timestamp, graph, index};

/// How many results a RESPONSE event holds.
const RESPONSE_RESULTS: usize = 1000;

impl Store {
    /// The ids that match, in log order. It records nothing.
    pub fn find(&self, query: &Query, page: &Page) -> Result<Vec<String>> {
        self.call(Ack::Synced, |view| Search::new(view, *query == Query::Open, page)?.run(query))
    }

    /// The ids of all sealed traces, in log order.
    pub fn list(&self, page: &Page) -> Result<Vec<String>> {
        self.call(Ack::Synced, |view| {
            let mut search = Search::new(view, false, page)?;
            search.by_term(Term::SEALED, |_| Ok(true)).map(|()| search.found)
        })
    }

    /// Searches as an agent's act: the query and its response are recorded.
    pub fn query(&self, query: &Query, agent_id: Option<&str>) -> Result<Vec<String>> {
        let agent_id = agent_id.unwrap_or(&self.shared.config.default_agent);
        self.limits().check_agent(agent_id)?;
        let (query_type, data) = query.describe();
        let data = Body::new("the query", &data, self.limits())?;
        self.call(Ack::Synced, |view| {
            let ids = Search::new(view, *query == Query::Open, &Page::default())?.run(query)?;
            let shown =
                Body::new("the results", &Json::array(ids.iter().take(RESPONSE_RESULTS)), &Limits::CEILING)?;
            let (count, results_hash) = (ids.len() as u64, sha256(Json::array(&ids).canonical()));
            let (query_id, agent_id, data_hash) = (generate_id(), agent_id.to_owned(), data.hash());
            let asked = Entry::Query {
                query_id: query_id.clone(),
                agent_id: agent_id.clone(),
                query_type,
                data_hash,
            };
            let answered =
                Entry::Response { query_id, agent_id, count, results_hash, body_hash: shown.hash() };
            let mut txn = Txn::begin(view)?;
            txn.append(asked, Vec::new(), Some(data.clone()))?;
            txn.append(answered, Vec::new(), Some(shown))?;
            Ok(ids)
        })
    }

    /// Where a trace, open or sealed, stands.
    pub fn standing(&self, id: &str) -> Result<Standing> {
        self.call(Ack::Synced, |view| standing_at(view, view.resolve(id)?))
    }
}

pub(super) fn standing_at(view: View, node: Node) -> Result<Standing> {
    // With no attack in the log, a long chain of foundations need not be walked.
    let (attacks, mut any) = (Term::ATTACKER.prefix(), false);
    view.scan(&attacks, &attacks, |_, _| {
        any = true;
        Ok(false)
    })?;
    if !any {
        return Ok(Standing::Unchallenged);
    }
    let foundations = |node| view.parents(node, ParentKind::rests_on);
    standing::standing_of(node, |node| attackers(view, node), foundations)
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

struct Search<'a> {
    view: View<'a>,
    /// The ranks that belong on this page.
    ranks: Range<u64>,
    newest_first: bool,
    limit: usize,
    level: TraceLevel,
    found: Vec<String>,
}

impl<'a> Search<'a> {
    /// Open traces are ranked `by_start`, and others by their seal.
    fn new(view: View<'a>, by_start: bool, page: &Page) -> Result<Self> {
        view.allow_disk()?;
        let mut search = Self {
            view,
            ranks: 0..view.ledger(|ledger| ledger.next_offset)?,
            newest_first: page.newest_first,
            limit: page.limit.unwrap_or(usize::MAX),
            level: page.max_trace_level.unwrap_or(TraceLevel::Restricted),
            found: Vec::new(),
        };
        if let Some(node) = page.after.as_deref().map(|id| view.resolve(id)).transpose()? {
            search.pass(if by_start { node } else { view.row(node)?.rank(node) });
        }
        Ok(search)
    }

    /// Leaves out what comes up to `rank`.
    fn pass(&mut self, rank: u64) {
        if self.newest_first { self.ranks.end = rank } else { self.ranks.start = rank + 1 }
    }

    fn in_order<T>(&self, mut items: Vec<T>, rank: impl Fn(&T) -> u64) -> Vec<T> {
        items.retain(|item| self.ranks.contains(&rank(item)));
        items.sort_unstable_by_key(|item| if self.newest_first { !rank(item) } else { rank(item) });
        // A reader's overlay can overlap the writer's index.
        items.dedup_by_key(|item| rank(item));
        items
    }

    fn run(mut self, query: &Query) -> Result<Vec<String>> {
        let view = self.view;
        let is_sealed = |row: &Row| row.sealed.is_some();
        match query {
            Query::Symbol(symbol) => self.by_term(Term::symbol(symbol), |node| Ok(!view.is_erased(node)?)),
            Query::Agent(agent_id) => self.by_term(Term::agent(agent_id), |_| Ok(true)),
            Query::Competency(competency) => self.by_term(Term::competency(competency), |_| Ok(true)),
            Query::StepType(step_type) => self.by_term(Term::step_type(step_type), |_| Ok(true)),
            Query::TimeRange(from, to) => self.by_time(*from, *to),
            Query::Challenges(id) => {
                self.among(view.children(view.resolve(id)?, ParentKind::attacks)?, is_sealed)
            }
            Query::Ancestors(id) => {
                self.among(graph::reachable([view.resolve(id)?], |node| view.above(node))?, |_| true)
            }
            Query::Descendants(id) => {
                self.among(graph::reachable([view.resolve(id)?], |node| view.below(node))?, is_sealed)
            }
            Query::Standing(Standing::Unchallenged) => {
                let others = self.standings()?;
                self.by_term(Term::SEALED, |node| Ok(!others.contains_key(&node)))
            }
            Query::Standing(wanted) => {
                let matching = self.standings()?.into_iter().filter(|(_, standing)| standing == wanted);
                self.among(matching.map(|(node, _)| node), is_sealed)
            }
            Query::Open => self.open(),
        }?;
        Ok(self.found)
    }

    fn has_room(&self) -> bool {
        self.found.len() < self.limit
    }

    fn by_term(&mut self, term: Term, wanted: impl Fn(Node) -> Result<bool>) -> Result<()> {
        let view = self.view;
        let take = |search: &mut Self, postings: Vec<Posting>| {
            for posting in search.in_order(postings, |posting| posting.seal_offset) {
                if search.has_room() && posting.level <= search.level && wanted(posting.node())? {
                    search.found.push(view.row(posting.node())?.id());
                }
                search.pass(posting.seal_offset);
            }
            Ok(search.has_room())
        };
        if !self.newest_first {
            return view.scan(&term.prefix(), &term.key(self.ranks.start, 0), |_, postings| {
                take(self, index::decode_all(postings)?)
            });
        }
        // The index is read forwards, so one span of the log at a time.
        for start in (0..self.ranks.end.div_ceil(POSTING_SPAN)).rev().map(|span| span * POSTING_SPAN) {
            let (end, mut postings) = (term.key(start + POSTING_SPAN, 0), Vec::new());
            view.scan(&term.prefix(), &term.key(start, 0), |key, bytes| {
                postings.extend(if key < &end[..] {
                    index::decode_all::<Posting>(bytes)?
                } else {
                    Vec::new()
                });
                Ok(key < &end[..])
            })?;
            if !take(self, postings)? {
                break;
            }
        }
        Ok(())
    }

    fn by_time(&mut self, from: Timestamp, to: Timestamp) -> Result<()> {
        let (last_bucket, mut postings) = (Term::time(to).key(u64::MAX, u64::MAX), Vec::<Posting>::new());
        self.view.scan(schema::TIMES, &Term::time(from).prefix(), |key, bytes| {
            let within = key <= &last_bucket[..];
            postings.extend(if within { index::decode_all::<Posting>(bytes)? } else { Vec::new() });
            Ok(within)
        })?;
        for posting in self.in_order(postings, |posting| posting.seal_offset) {
            if !self.has_room() {
                break;
            }
            let row = self.view.row(posting.node())?;
            self.found.extend((from..=to).contains(&row.created_at).then(|| row.id()));
        }
        Ok(())
    }

    fn among(&mut self, nodes: impl IntoIterator<Item = Node>, wanted: impl Fn(&Row) -> bool) -> Result<()> {
        let mut ranked = Vec::new();
        for node in nodes {
            let row = self.view.row(node)?;
            ranked.extend(wanted(&row).then(|| (row.rank(node), row.id())));
        }
        self.found =
            self.in_order(ranked, |(rank, _)| *rank).into_iter().take(self.limit).map(|(_, id)| id).collect();
        Ok(())
    }

    /// Copied a part at a time, so that writers are not kept from the lock.
    fn open(&mut self) -> Result<()> {
        while self.has_room() && !self.ranks.is_empty() {
            let most = (self.limit - self.found.len()).min(1000);
            let part: Vec<_> = self.view.ledger(|ledger| {
                let names = ledger
                    .open
                    .within(self.ranks.clone())
                    .map(|trace| (trace.node, trace.run.run_id.clone()));
                if self.newest_first { names.rev().take(most).collect() } else { names.take(most).collect() }
            })?;
            let (Some(&(first, _)), Some(&(last, _))) = (part.first(), part.last()) else { break };
            self.view.rely_on(first.max(last));
            self.pass(last);
            self.found.extend(part.into_iter().map(|(_, run_id)| run_id));
        }
        Ok(())
    }

    /// Of every trace that is not unchallenged.
    fn standings(&self) -> Result<HashMap<Node, Standing>> {
        let (view, mut attacked) = (self.view, Vec::new());
        view.scan(&Term::ATTACKER.prefix(), &Term::ATTACKER.prefix(), |_, postings| {
            for posting in index::decode_all::<Posting>(postings)? {
                attacked.extend(view.parents(posting.node(), ParentKind::attacks)?);
            }
            Ok(true)
        })?;
        let dependents = |node| view.children(node, ParentKind::rests_on);
        standing::all_standings(attacked, |node| attackers(view, node), dependents)
    }
}
