//! Taking a request's body and working on it, within the server's memory.

use axum::body::{Body, HttpBody as _};
use axum::http::StatusCode;
use futures_util::StreamExt as _;
use seb_reasoning::{Error, Store};

use super::footprint::Footprint;
use super::memory::{FREE_BYTES, Held, Patience};
use super::{App, Failure, Lane, Reply};

/// Bodies are kept in blocks of one size, which the allocator can give to the next body as they are.
const BLOCK_BYTES: usize = FREE_BYTES;

/// Calls `work` with the whole body, on a thread that may block, once there is memory for both.
pub(super) async fn handle(
    app: &App,
    body: Body,
    work: impl FnOnce(&Store, &[u8]) -> Reply + Send + 'static,
) -> Reply {
    let mut patience = Patience::new(app.config.stall_timeout);
    let upload = Upload::receive(app, body, &mut patience).await?;
    let needed = upload.footprint.bytes();
    let held = app.memory.for_work(needed, &mut patience).await?;
    let lane = if app.memory.is_small_work(needed) { Lane::SmallWrites } else { Lane::LargeWrites };
    // The work keeps its memory, since it goes on if the client leaves.
    let work = move |store: &Store| {
        let _held = held;
        let bytes = upload.blocks.concat();
        drop(upload);
        work(store, &bytes)
    };
    app.on(lane).call(work).await
}

#[derive(Default)]
struct Upload {
    blocks: Vec<Vec<u8>>,
    size: usize,
    footprint: Footprint,
    held: Vec<Held>,
}

impl Upload {
    async fn receive(app: &App, body: Body, patience: &mut Patience) -> Result<Self, Failure> {
        let stalled =
            |_| Failure::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the rest of the body did not come");
        let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        check_size(app, declared)?;
        let (mut chunks, mut upload) = (body.into_data_stream(), Self::default());
        while let Some(chunk) =
            tokio::time::timeout(app.config.stall_timeout, chunks.next()).await.map_err(stalled)?
        {
            let chunk = chunk.map_err(|_| Error::argument("the body", "is cut short or malformed"))?;
            check_size(app, upload.size + chunk.len())?;
            upload.footprint.add(&chunk);
            app.memory.check_work(upload.footprint.bytes())?;
            let mut rest = &chunk[..];
            while !rest.is_empty() {
                if upload.needs_room() {
                    let size = declared.max(upload.size + 1);
                    upload.held.push(app.memory.for_body(size, BLOCK_BYTES, patience).await?);
                }
                rest = upload.fill_a_block(rest);
            }
        }
        Ok(upload)
    }

    fn needs_room(&self) -> bool {
        self.size > 0
            && self.size.is_multiple_of(BLOCK_BYTES)
            && !matches!(self.held.last(), Some(Held::RestOfBody { .. }))
    }

    /// Gives the bytes that did not fit.
    fn fill_a_block<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let (taken, rest) = bytes.split_at(bytes.len().min(BLOCK_BYTES - self.size % BLOCK_BYTES));
        match self.blocks.last_mut().filter(|block| block.len() < BLOCK_BYTES) {
            Some(block) => {
                block.reserve_exact(BLOCK_BYTES - block.len());
                block.extend_from_slice(taken);
            }
            None => self.blocks.push(taken.to_vec()),
        }
        self.size += taken.len();
        rest
    }
}

fn check_size(app: &App, size: usize) -> Result<(), Error> {
    let limit = app.config.max_body_bytes;
    if size > limit { Err(Error::TooLarge { what: "the body", limit }) } else { Ok(()) }
}
