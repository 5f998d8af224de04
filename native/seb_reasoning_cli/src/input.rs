//! The files that a command is given.

use std::io::Read as _;
use std::path::Path;
use std::{fs, io};

use seb_reasoning::error::Segment;
use seb_reasoning::file::{self, FileError};
use seb_reasoning::json::Document;
use seb_reasoning::{Bundle, Error};

use crate::failure::{Exit, Failure, Result};

pub struct Input {
    pub name: String,
    pub text: String,
}

impl Input {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let (name, bytes) = if path == "-" {
            let mut bytes = Vec::new();
            ("standard input".to_owned(), io::stdin().read_to_end(&mut bytes).map(|_| bytes))
        } else {
            (path.display().to_string(), fs::read(path))
        };
        let bytes = bytes.map_err(|cause| {
            Failure::new("unreadable_input", format!("cannot read it: {cause}")).in_input(&name, None)
        })?;
        let text = file::decode(&bytes).map_err(|error| {
            let line = if let Error::InvalidJson { line, .. } = error { line } else { 1 };
            Failure::unreadable(&name, FileError { line, error })
        })?;
        Ok(Self { name, text: text.into_owned() })
    }

    /// Visits its bundles, one after another or in lists. There must be at least one.
    pub fn each_bundle<'a>(
        &'a self,
        mut visit: impl FnMut(Place<'a>, seb_reasoning::Result<Bundle>) -> Result<()>,
    ) -> Result<()> {
        let mut is_empty = true;
        for found in Document::all_in(&self.text, Bundle::MAX_DEPTH + 1) {
            let (document, value) = found.map_err(|error| Failure::unreadable(&self.name, error))?;
            let items = value.as_array();
            for (at, item) in items.unwrap_or(std::slice::from_ref(&value)).iter().enumerate() {
                is_empty = false;
                let place = Place { file: &self.name, document, position: items.map(|_| at) };
                visit(place, Bundle::from_json(item))?;
            }
        }
        if is_empty {
            let message = "it holds no bundle: the file is empty".to_owned();
            return Err(Failure::new("unreadable_input", message).in_input(&self.name, Some(1)));
        }
        Ok(())
    }
}

/// Where a bundle is in its file.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub file: &'a str,
    document: Document<'a>,
    /// In a list.
    position: Option<usize>,
}

impl Place<'_> {
    /// The line where it begins.
    pub fn line(&self) -> usize {
        self.document.line_of(self.position.map(Segment::from).as_slice())
    }

    /// That the bundle here does not hold.
    pub fn refute(&self, error: Error) -> Failure {
        self.failure(error).exiting(Exit::Refuted)
    }

    pub fn failure(&self, error: Error) -> Failure {
        let FileError { line, error } = self.document.locate(match self.position {
            Some(position) => error.within(position),
            None => error,
        });
        // An error with no path is about the whole bundle.
        Failure::from(error).in_input(self.file, Some(line.max(self.line())))
    }
}
