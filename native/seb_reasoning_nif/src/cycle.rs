//! A cycle among edges between any terms.

use foldhash::HashMap;
use rustler::{Encoder, Term};
use seb_reasoning::{Error, Limits, Result, graph};

use crate::atoms;
use crate::options::{count, optional};
use crate::reader::Reader;

/// Hashing is far cheaper by the byte than by the term. `seb_reasoning_term_size` counts alike.
const BYTES_PER_NODE: usize = 16;

/// Gives `none` or `{cycle, Path}`. Nodes are hashed, which takes as long as writing them out, so
/// their size must be known. If it cannot be found here, this gives `{measure, Limit}`, and Erlang
/// calls again with the size.
pub fn find<'a>(reader: &Reader, edges: Term<'a>, size: Term) -> Result<Term<'a>> {
    let (env, what, limit) = (edges.get_env(), "the graph", Limits::MAX_CALL_BYTES);
    let size = match optional(size, |size| count("the size", size))? {
        Some(size) if size > limit => return Err(Error::TooLarge { what, limit }),
        Some(size) => size,
        None => match reader.measure(what, [edges], limit, BYTES_PER_NODE)? {
            Some(size) => size,
            None => return Ok((atoms::measure(), limit).encode(env)),
        },
    };
    reader.charge_nodes(size)?;

    let (mut numbers, mut nodes) = (HashMap::default(), Vec::new());
    let mut number = |node: Term<'a>| {
        *numbers.entry(node).or_insert_with(|| {
            nodes.push(node);
            nodes.len() - 1
        })
    };
    let malformed = || Error::argument("the edges", "must be a list of {From, To}");
    let (mut numbered, mut rest) = (Vec::new(), edges);
    while !rest.is_empty_list() {
        let (edge, tail) = rest.list_get_cell().map_err(|_| malformed())?;
        let (from, to) = edge.decode().map_err(|_| malformed())?;
        numbered.push((number(from), number(to)));
        rest = tail;
    }
    Ok(match graph::find_cycle(&numbered) {
        Some(path) => (atoms::cycle(), Vec::from_iter(path.into_iter().map(|at| nodes[at]))).encode(env),
        None => atoms::none().encode(env),
    })
}
