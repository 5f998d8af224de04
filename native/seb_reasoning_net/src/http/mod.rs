//! The HTTP server: the API, event streams, ARCP and the viewer.

mod access;
mod arcp;
mod config;
mod connection;
mod failure;
mod monitoring;
mod reading;
mod request;
mod server;
mod socket;
mod stream;
mod writing;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use seb_reasoning::{Error, Json, Store};
use tokio::sync::{Semaphore, watch};

pub use access::Access;
pub use config::HttpConfig;
use failure::Failure;
pub use server::Server;

/// What every request shares.
struct Service {
    store: Store,
    config: HttpConfig,
    tokens: access::Tokens,
    counters: monitoring::Counters,
    /// A permit for each connection that may still be opened.
    room: Arc<Semaphore>,
    stopping: watch::Receiver<bool>,
}

type App = Arc<Service>;
type Reply = Result<Response, Failure>;

impl Service {
    /// Makes calls to the store on a thread that may block.
    async fn call<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        calls: impl FnOnce(&Store) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let store = self.store.clone();
        let outcome = tokio::task::spawn_blocking(move || calls(&store)).await;
        outcome.map_err(|_| Error::internal("a call to the store did not finish"))?
    }

    async fn stopped(&self) {
        let _ = self.stopping.clone().wait_for(|stopping| *stopping).await;
    }
}

fn router(app: &App) -> Router {
    let private = Router::new()
        .route("/api/session", get(reading::session))
        .route("/api/traces", get(reading::traces))
        .route("/api/traces/{id}", get(reading::export))
        .route("/api/traces/{id}/steps", get(reading::steps))
        .route("/api/traces/{id}/remarks", get(reading::remarks))
        .route("/api/traces/{id}/argument", get(reading::argument))
        .route("/api/traces/{id}/verify", get(reading::verify))
        .route("/api/checkpoint", get(reading::checkpoint))
        .route("/api/chats", post(writing::chats))
        .route("/api/challenges", post(writing::challenge))
        .route("/api/rebuttals", post(writing::rebuttal))
        .route("/metrics", get(monitoring::metrics))
        .route("/reasoning/{*partition}", get(stream::open))
        .route_layer(from_fn_with_state(Arc::clone(app), access::require_token));
    Router::new()
        .route("/health", get(monitoring::health))
        // Its token comes in the hello.
        .route("/arcp", get(arcp::open))
        .merge(private)
        .merge(crate::viewer::routes())
        .fallback(async || Failure::new(StatusCode::NOT_FOUND, "not_found", "there is no such route"))
        .method_not_allowed_fallback(async || {
            Failure::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "the route has no such method")
        })
        .layer(from_fn_with_state(Arc::clone(app), every_request))
        .with_state(Arc::clone(app))
}

async fn every_request(State(app): State<App>, request: Request, next: Next) -> Response {
    let mut response = match access::check_origin(request.headers(), &app.config.origins) {
        Ok(()) => next.run(request).await,
        Err(failure) => failure.into_response(),
    };
    app.counters.count_response(response.status());
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn json_response(status: StatusCode, json: &Json) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], json.canonical() + "\n").into_response()
}
