//! Where the console listens, and the names under which it answers.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use callwarden_runtime::http::Listener;
use callwarden_runtime::{Home, hostname};
use tokio_util::sync::CancellationToken;
use url::{Position, Url};

use super::Console;
use crate::Analyzer;
use crate::settings::ConsoleSpec;

const PORT: u16 = 7480;

pub struct Site {
    listener: Option<Listener>,
    /// The first is the one that links name.
    urls: Vec<Url>,
}

pub(super) struct Origins {
    urls: Vec<Url>,
    pub is_https: bool,
    /// Cookies ignore ports, so the name has the port: two installations on one machine keep their own.
    pub cookie: String,
}

fn web_address(key: &str, text: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.with_context(|| format!("`analyzer.console.{key}` must be a URL that starts with https:// or http://"))
}

fn public_url(text: &str) -> Result<Url> {
    let url = web_address("url", text)?;
    ensure!(
        &url[Position::BeforePath..] == "/",
        "`analyzer.console.url` cannot have a path; give the console a host name"
    );
    let host = url.host_str().unwrap_or_default();
    let is_loopback =
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
    ensure!(url.scheme() == "https" || is_loopback, "`analyzer.console.url` is beyond loopback, so it needs https://");
    Ok(url)
}

fn own_urls(listener: &Listener) -> Result<Vec<Url>> {
    let (url, ip) = (Url::parse(&listener.url())?, listener.address.ip());
    let named = |host: &str| {
        let mut url = url.clone();
        url.set_host(Some(host)).map(|()| url)
    };
    Ok(match (ip.is_unspecified(), ip.is_loopback()) {
        (true, _) => vec![named(&hostname())?, named("localhost")?, named("127.0.0.1")?],
        (_, true) => vec![url.clone(), named("localhost")?],
        _ => vec![url],
    })
}

impl Site {
    pub async fn bind(home: &Home, spec: &ConsoleSpec) -> Result<Self> {
        let mut urls = Vec::from_iter(spec.url.as_deref().map(public_url).transpose()?);
        if let Some(template) = &spec.trace_url {
            web_address("trace_url", template)?;
            ensure!(template.contains("{trace_id}"), "`analyzer.console.trace_url` must have {{trace_id}} in it");
        }
        let bind = |address| {
            Listener::bind(home, "analyzer.console", address, spec.certificate.as_deref(), spec.key.as_deref())
        };
        let loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let listener = match spec.listen {
            Some(address) => bind(address).await?,
            None if spec.is_wanted => match bind(loopback(PORT)).await {
                Ok(listener) => listener,
                Err(_) => bind(loopback(0)).await?,
            },
            None => return Ok(Self { listener: None, urls }),
        };
        urls.extend(own_urls(&listener)?);
        tracing::info!("the console listens on {}", listener.url());
        Ok(Self { listener: Some(listener), urls })
    }

    pub fn url(&self) -> Option<Url> {
        self.urls.first().cloned()
    }

    pub(crate) async fn serve(self, analyzer: &Arc<Analyzer>, stop: &CancellationToken) -> Result<()> {
        let (Some(url), Some(listener)) = (self.url(), self.listener) else { return Ok(()) };
        let (is_https, port) = (url.scheme() == "https", url.port_or_known_default().unwrap_or_default());
        let cookie = format!("{}callwarden-{port}", if is_https { "__Host-" } else { "" });
        let origins = Arc::new(Origins { urls: self.urls, is_https, cookie });
        listener.serve(super::router(Console { analyzer: analyzer.clone(), origins }), stop.clone()).await
    }
}

impl Origins {
    pub fn has_host(&self, host: &str) -> bool {
        self.urls.iter().any(|url| {
            let with_port =
                format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(0));
            host.eq_ignore_ascii_case(&url[Position::BeforeHost..Position::AfterPort])
                || host.eq_ignore_ascii_case(&with_port)
        })
    }

    pub fn has_origin(&self, origin: &str) -> bool {
        self.urls.iter().any(|url| url.origin().ascii_serialization() == origin)
    }
}
