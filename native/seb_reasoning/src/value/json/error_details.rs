//! An error as JSON, for programs.

use std::path::PathBuf;

use super::Json;
use crate::value::error::Error;
use crate::value::path::{Path, Segment};

impl Error {
    /// The facts of the error as an object, with its sentence under `message`.
    pub fn details(&self) -> Json<'_> {
        let file_name = |path: &PathBuf| Json::from(path.display().to_string());
        let mut fields: Vec<(&str, Json)> = match self {
            Self::InvalidJson { line, column, path, .. } => {
                vec![("line", (*line).into()), ("column", (*column).into()), ("path", path.to_json())]
            }
            Self::InvalidValue { path, .. }
            | Self::InvalidStep { path, .. }
            | Self::InvalidChat { path, .. }
            | Self::InvalidSpans { path, .. }
            | Self::InvalidBundle { path, .. } => {
                vec![("path", path.to_json())]
            }
            Self::InvalidArgument { argument, .. } => vec![("argument", argument.into())],
            Self::TooLarge { limit, .. } | Self::TooDeep { limit } | Self::TooMany { limit, .. } => {
                vec![("limit", (*limit).into())]
            }
            Self::NotFound { id }
            | Self::NotSealed { id }
            | Self::Sealed { id }
            | Self::StepConflict { id, .. }
            | Self::StateConflict { name: id } => {
                vec![("id", id.into())]
            }
            Self::NoSuchStep { id, step_index, step_count } => {
                vec![
                    ("id", id.into()),
                    ("step_index", (*step_index).into()),
                    ("step_count", (*step_count).into()),
                ]
            }
            Self::Ambiguous { id, candidates } => {
                vec![("id", id.into()), ("candidates", Json::array(candidates))]
            }
            Self::StepGap { id, step_index, next_index } => {
                vec![
                    ("id", id.into()),
                    ("step_index", (*step_index).into()),
                    ("next_index", (*next_index).into()),
                ]
            }
            Self::Cycle { path } => vec![("path", Json::array(path))],
            Self::Storage { file, .. } | Self::InvalidKey { file, .. } => vec![("file", file_name(file))],
            Self::Corrupt { file, offset, .. } => {
                vec![("file", file_name(file)), ("offset", (*offset).into())]
            }
            Self::Locked { data_dir }
            | Self::ReadOnly { data_dir }
            | Self::InvalidDataDir { data_dir, .. } => {
                vec![("data_dir", file_name(data_dir))]
            }
            Self::InvalidClaim { claim, path, .. } => {
                vec![("claim_id", claim.into()), ("path", path.to_json())]
            }
            Self::InvalidQuery { column, .. } => vec![("column", (*column).into())],
            Self::Untrusted { public_key } => vec![("public_key", (*public_key).into())],
            Self::Replay { origin, agent_id, sequence_no, .. } => vec![
                ("origin", origin.into()),
                ("agent_id", agent_id.into()),
                ("sequence_no", (*sequence_no).into()),
            ],
            Self::Truncated { size, found } => {
                vec![("size", (*size).into()), ("next_offset", (*found).into())]
            }
            Self::Held { id } => vec![("id", id.into()), ("held", Json::array([id]))],
            Self::NotAllErased { report, .. } => {
                let mut details = Json::parse(report.as_bytes(), 8).unwrap_or_else(|_| Json::object([]));
                details.insert("message", self.to_string());
                return details;
            }
            Self::InvalidPack { .. }
            | Self::InvalidMessage { .. }
            | Self::Forbidden { .. }
            | Self::InvalidCheckpoint { .. }
            | Self::Inconsistent { .. }
            | Self::Overloaded { .. }
            | Self::Backlog { .. }
            | Self::Indexing { .. }
            | Self::NotStarted
            | Self::Internal { .. }
            | Self::Retry(_) => vec![],
        };
        fields.push(("message", self.to_string().into()));
        Json::object(fields)
    }

    /// Its [details](Self::details), with its [kind](Self::kind) under `kind`.
    pub fn to_json(&self) -> Json<'_> {
        let mut json = self.details();
        json.insert("kind", self.kind());
        json
    }
}

impl Path {
    fn to_json(&self) -> Json<'_> {
        Json::array(self.0.iter().map(|segment| match segment {
            Segment::Key(key) => Json::from(key),
            Segment::Index(index) => Json::from(*index),
        }))
    }
}
