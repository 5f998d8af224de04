//! A TCP connection that holds its place among the allowed ones, fails if a write stalls, and
//! closes so that the peer gets the last that was written.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt as _, AsyncWrite, AsyncWriteExt as _, ReadBuf};
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Sleep, sleep, timeout};

use super::App;

/// A closing connection waits this long for the peer's next bytes, and this long in all.
const LINGER_PAUSE: Duration = Duration::from_secs(5);
const LINGER: Duration = Duration::from_secs(30);

/// All of that holds after an upgrade too, since a WebSocket takes this over.
pub(super) struct Connection {
    app: App,
    /// None once it is dropped, or has stalled.
    open: Option<(TcpStream, OwnedSemaphorePermit)>,
    /// Runs while a write makes no progress.
    stall: Option<Pin<Box<Sleep>>>,
}

impl Connection {
    pub fn new(app: App, stream: TcpStream, place: OwnedSemaphorePermit) -> Self {
        // Events are flushed in batches, and none should wait for the next.
        let _ = stream.set_nodelay(true);
        Self { app, open: Some((stream, place)), stall: None }
    }

    fn stream(&mut self) -> io::Result<Pin<&mut TcpStream>> {
        self.open.as_mut().map(|(stream, _)| Pin::new(stream)).ok_or(io::ErrorKind::TimedOut.into())
    }
}

impl Drop for Connection {
    /// Closing with input unread resets the connection. A peer that is still sending a refused body
    /// or message would then never read why, so the rest is taken and thrown away (RFC 9112, 9.6).
    fn drop(&mut self) {
        let (Some((stream, place)), Ok(runtime)) = (self.open.take(), Handle::try_current()) else { return };
        let app = self.app.clone();
        runtime.spawn(async move {
            tokio::select! {
                _ = timeout(LINGER, discard_input(stream)) => {}
                () = app.stopped() => {}
            }
            drop(place);
        });
    }
}

async fn discard_input(mut stream: TcpStream) {
    let _ = stream.shutdown().await;
    let mut discarded = vec![0; 16 << 10];
    while let Ok(Ok(1..)) = timeout(LINGER_PAUSE, stream.read(&mut discarded)).await {}
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.stream()?.poll_read(cx, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    /// Otherwise hyper would copy each reply into a buffer that the connection keeps.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        if let Poll::Ready(written) = self.stream()?.poll_write_vectored(cx, slices) {
            self.stall = None;
            return Poll::Ready(written);
        }
        let timeout = self.app.config.stall_timeout;
        ready!(self.stall.get_or_insert_with(|| Box::pin(sleep(timeout))).as_mut().poll(cx));
        self.app.counters.stalled_connections.fetch_add(1, Relaxed);
        self.open = None;
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.stream()?.poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.stream()?.poll_shutdown(cx)
    }
}
