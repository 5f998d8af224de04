//! A refused request, as JSON with a status.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use seb_reasoning::file::FileError;
use seb_reasoning::{Error, Json};

use super::json_response;
use super::memory::Shortage;

#[derive(Debug)]
pub(super) struct Failure {
    status: StatusCode,
    /// An object with at least `kind` and `message`.
    details: Json<'static>,
}

impl Failure {
    /// One that the core has no error for.
    pub fn new(status: StatusCode, kind: &'static str, message: &'static str) -> Self {
        Self { status, details: Json::object([("kind", kind.into()), ("message", message.into())]) }
    }

    pub fn with(mut self, name: &'static str, detail: Json<'static>) -> Self {
        self.details.insert(name, detail);
        self
    }

    pub fn into_json(self) -> Json<'static> {
        Json::object([("error", self.details)])
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            "not_found" => StatusCode::NOT_FOUND,
            "ambiguous" | "cycle" | "not_sealed" | "read_only" | "sealed" | "step_conflict" => {
                StatusCode::CONFLICT
            }
            "too_large" => StatusCode::PAYLOAD_TOO_LARGE,
            "not_started" | "overloaded" | "storage_failed" => StatusCode::SERVICE_UNAVAILABLE,
            // The only bundles that the server checks are its own.
            "corrupt" | "internal" | "invalid_bundle" | "invalid_key" => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        Self { status, details: error.to_json().into_owned() }
    }
}

impl From<Shortage> for Failure {
    fn from(shortage: Shortage) -> Self {
        match shortage {
            Shortage::ForNow => Self::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", Shortage::BUSY),
            Shortage::ForGood { limit } => Error::TooLarge { what: Shortage::NEEDED, limit }.into(),
        }
    }
}

impl From<FileError> for Failure {
    fn from(FileError { line, error }: FileError) -> Self {
        let mut failure = Self::from(error);
        failure.details.insert("line", line);
        failure
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = json_response(self.status, &self.into_json());
        if response.status() == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        if response.status() == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}
