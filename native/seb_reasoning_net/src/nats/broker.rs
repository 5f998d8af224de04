//! The connection to the broker, and its stream.

use std::time::Duration;

use async_nats::connection::State;
use async_nats::jetstream::{self, stream};
use async_nats::{Client, ConnectOptions, Event, ServerAddr};
use percent_encoding::percent_decode_str;
use seb_reasoning::{Error, Result};

use super::config::NatsConfig;
use super::link::{Level, Report};

/// Earlier servers have lost acknowledged messages after a purge, or ignore several filters.
const OLDEST_SOUND: (i64, i64, i64) = (2, 10, 27);
pub(super) const TIMEOUT: Duration = Duration::from_secs(3);

/// Why an exchange with the broker failed. All such failures are waited out.
pub(super) type Trouble = Box<dyn std::error::Error + Send + Sync>;

pub(super) struct Broker {
    pub client: Client,
    pub context: jetstream::Context,
}

impl Broker {
    pub async fn connect(config: &NatsConfig, report: Report) -> Result<Self> {
        // A URL may hold a password, so it is never quoted.
        let has_host = |server: &ServerAddr| server.clone().into_inner().has_host();
        let servers: Option<Vec<_>> =
            config.url.split(',').map(|url| url.trim().parse().ok().filter(has_host)).collect();
        let servers = servers.ok_or_else(|| {
            Error::argument("url", "must be nats://HOST:PORT, or several with commas between")
        })?;
        let mut options = ConnectOptions::new()
            .name("seb_reasoning")
            .retry_on_initial_connect()
            .max_reconnects(None)
            .ping_interval(Duration::from_secs(5))
            .reconnect_delay_callback(|attempts| Duration::from_millis(100 * attempts.min(10) as u64))
            .event_callback(move |event| {
                match event {
                    Event::Connected => report(Level::Notice, "connected to NATS".to_owned()),
                    Event::Disconnected => report(
                        Level::Warning,
                        "lost the connection to NATS; events wait in the log".to_owned(),
                    ),
                    Event::ClientError(_) | Event::ServerError(_) => {
                        report(Level::Warning, format!("NATS: {event}"))
                    }
                    _ => {}
                }
                async {}
            });
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        match servers.first().map(|server| (server.username().map(decoded), server.password().map(decoded))) {
            Some((Some(user), Some(password))) => options = options.user_and_password(user, password),
            Some((Some(token), None)) => options = options.token(token),
            _ => {}
        }
        let unreadable = |setting| {
            move |error: std::io::Error| Error::argument(setting, format!("cannot be read: {error}"))
        };
        if let Some(file) = &config.credentials_file {
            options = options.credentials_file(file).await.map_err(unreadable("credentials_file"))?;
        }
        if let Some(tls) = &config.tls {
            let readable = |setting, file: &std::path::PathBuf| {
                std::fs::File::open(file).map(|_| file.clone()).map_err(unreadable(setting))
            };
            options = options.require_tls(true);
            if let Some(file) = &tls.cacertfile {
                options = options.add_root_certificates(readable("cacertfile", file)?);
            }
            if let Some((certificate, key)) = &tls.identity {
                options = options
                    .add_client_certificate(readable("certfile", certificate)?, readable("keyfile", key)?);
            }
        }
        let client = options
            .connect(servers)
            .await
            .map_err(|error| Error::argument("nats", format!("cannot be used: {error}")))?;
        let mut context = jetstream::new(client.clone());
        context.set_timeout(TIMEOUT);
        Ok(Self { client, context })
    }

    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    /// The stream, which is made if there is none. One that exists is left as its operator set it up.
    pub async fn stream(&self, config: &NatsConfig) -> Result<stream::Stream, Trouble> {
        while !self.is_connected() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let (name, subjects) = (config.stream.clone(), vec![format!("{}.>", config.stream)]);
        Ok(self
            .context
            .get_or_create_stream(stream::Config {
                name,
                subjects,
                num_replicas: config.replicas,
                ..Default::default()
            })
            .await?)
    }

    /// A warning, if the server is too old to be relied on.
    pub fn version_warning(&self) -> Option<String> {
        let (major, minor, patch) = OLDEST_SOUND;
        (!self.client.is_server_compatible(major, minor, patch)).then(|| {
            let version = self.client.server_info().version;
            format!("the NATS server is {version}; before {major}.{minor}.{patch} it can lose acknowledged messages")
        })
    }
}
