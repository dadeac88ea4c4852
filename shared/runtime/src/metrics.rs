//! The Prometheus endpoint. It serves the same instruments that OTLP exports.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use axum::Router;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use opentelemetry::metrics::Meter;
use prometheus::{TEXT_FORMAT, TextEncoder};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::http::Listener;
use crate::{Home, Tier, read_secret};

/// A tier's `metrics` settings.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub listen: Option<SocketAddr>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    token_file: Option<PathBuf>,
}

/// Its instruments do nothing unless [`crate::telemetry::start`] has switched metrics on before they were made.
pub fn meter() -> Meter {
    opentelemetry::global::meter("callwarden")
}

pub struct Endpoint(Option<(Listener, Router)>);

impl Endpoint {
    pub async fn bind(home: &Home, tier: Tier, settings: &Settings) -> Result<Self> {
        let Settings { listen: Some(address), certificate, key, token_file } = settings else { return Ok(Self(None)) };
        let section = format!("{}.metrics", tier.name());
        let listener = Listener::bind(home, &section, *address, certificate.as_deref(), key.as_deref()).await?;
        ensure!(
            token_file.is_some() || address.ip().is_loopback(),
            "`{section}.listen` is beyond loopback, so it needs `{section}.token_file`"
        );
        let token = token_file.as_ref().map(|file| read_secret(&home.path().join(file))).transpose()?;
        // Hashes compare in constant time.
        let wanted = token.map(|token| blake3::hash(format!("Bearer {token}").as_bytes()));
        let scrape = async move |headers: HeaderMap| {
            let given = headers.get(AUTHORIZATION).map(|value| blake3::hash(value.as_bytes()));
            if wanted.is_some() && given != wanted {
                return Err(StatusCode::UNAUTHORIZED);
            }
            let text = TextEncoder::new().encode_to_string(&prometheus::gather());
            Ok(([(CONTENT_TYPE, TEXT_FORMAT)], text.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?))
        };
        tracing::info!("metrics are at {}/metrics", listener.url());
        Ok(Self(Some((listener, Router::new().route("/metrics", axum::routing::get(scrape))))))
    }

    pub async fn serve(self, stop: CancellationToken) -> Result<()> {
        let Some((listener, router)) = self.0 else { return Ok(()) };
        listener.serve(router, stop).await
    }
}
