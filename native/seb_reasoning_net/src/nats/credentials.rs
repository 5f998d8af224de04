//! What a node tells the broker of who it is.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_nats::{Auth, AuthError, ConnectOptions, ServerAddr};
use nkeys::KeyPair;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use seb_reasoning::{Error, Result};

use super::link::{Level, Report};

/// Options that send what the server's URL holds, and what the file holds at the time of each connection.
pub(super) fn options(
    server: Option<&ServerAddr>,
    file: Option<&Path>,
    report: &Report,
) -> Result<ConnectOptions> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut of_url = Auth::new();
    match server.map(|server| (server.username().map(decoded), server.password().map(decoded))) {
        Some((Some(user), Some(password))) => {
            (of_url.username, of_url.password) = (Some(user), Some(password))
        }
        Some((token, None)) => of_url.token = token,
        _ => {}
    }
    let file = file.map(|path| CredentialsFile::open(path, report)).transpose()?;
    Ok(ConnectOptions::with_auth_callback(move |nonce| {
        let mut auth = of_url.clone();
        let signed = file.as_ref().map_or(Ok(()), |file| file.sign(&nonce, &mut auth));
        std::future::ready(signed.map(|()| auth))
    }))
}

struct CredentialsFile {
    path: PathBuf,
    /// Kept for when the file is missing or half written.
    last_read: Mutex<User>,
    report: Report,
}

impl CredentialsFile {
    fn open(path: &Path, report: &Report) -> Result<Self> {
        let unreadable = |error| Error::argument("credentials_file", format!("cannot be read: {error}"));
        // The working directory may change.
        let path = std::path::absolute(path).map_err(unreadable)?;
        let last_read = Mutex::new(User::read(&path).map_err(unreadable)?);
        Ok(Self { path, last_read, report: Arc::clone(report) })
    }

    fn sign(&self, nonce: &[u8], auth: &mut Auth) -> Result<(), AuthError> {
        let mut user = self.last_read.lock();
        match User::read(&self.path) {
            Ok(renewed) => *user = renewed,
            Err(error) => (self.report)(
                Level::Warning,
                format!("NATS: credentials_file cannot be read, so what it last held is used: {error}"),
            ),
        }
        auth.signature = Some(user.key.sign(nonce).map_err(AuthError::new)?);
        auth.jwt = Some(user.jwt.clone());
        Ok(())
    }
}

struct User {
    jwt: String,
    key: KeyPair,
}

impl User {
    /// The JWT and then the seed each stand on one line, between lines of dashes. No error quotes either.
    fn read(path: &Path) -> io::Result<Self> {
        let text = std::fs::read_to_string(path)?;
        let lines: Vec<_> = text.lines().map(str::trim).collect();
        let is_rule = |line: &str| line.contains("---") && line.ends_with("---");
        let is_word = |line: &str| {
            !line.is_empty()
                && line.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.=".contains(&byte))
        };
        let blocks =
            lines.windows(3).filter(|block| is_rule(block[0]) && is_word(block[1]) && is_rule(block[2]));
        let mut words = blocks.map(|block| block[1]);
        let jwt = words.next().ok_or_else(|| io::Error::other("it has no user JWT"))?;
        let key = words.next().and_then(|seed| KeyPair::from_seed(seed).ok());
        Ok(Self { jwt: jwt.to_owned(), key: key.ok_or_else(|| io::Error::other("it has no valid seed"))? })
    }
}
