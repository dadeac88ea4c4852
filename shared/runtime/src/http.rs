//! HTTP listeners. One beyond loopback does not start without TLS.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;

use anyhow::{Context, Result, bail};
use axum::Router;
use axum_server::Handle;
use axum_server::tls_rustls::RustlsConfig;
use tokio_util::sync::CancellationToken;

use crate::Home;
use crate::socket::DRAIN;

pub struct Listener {
    listener: TcpListener,
    tls: Option<RustlsConfig>,
    pub address: SocketAddr,
}

impl Listener {
    /// `section` names the settings that gave the address and the PEM files.
    pub async fn bind(
        home: &Home,
        section: &str,
        address: SocketAddr,
        certificate: Option<&Path>,
        key: Option<&Path>,
    ) -> Result<Self> {
        let tls = match (certificate, key) {
            (Some(certificate), Some(key)) => {
                crate::use_ring_for_tls();
                let loaded = RustlsConfig::from_pem_file(home.path().join(certificate), home.path().join(key)).await;
                Some(loaded.with_context(|| format!("cannot load `{section}.certificate` and `{section}.key`"))?)
            }
            (None, None) if address.ip().is_loopback() => None,
            (None, None) => bail!(
                "`{section}.listen` is {address}, which is beyond loopback, so it needs TLS: \
                 set `{section}.certificate` and `{section}.key`"
            ),
            _ => bail!("`{section}.certificate` and `{section}.key` go together"),
        };
        let listener =
            TcpListener::bind(address).with_context(|| format!("cannot listen on {address} (`{section}.listen`)"))?;
        listener.set_nonblocking(true)?;
        Ok(Self { address: listener.local_addr()?, listener, tls })
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    pub async fn serve(self, router: Router, stop: CancellationToken) -> Result<()> {
        let (handle, service) = (Handle::new(), router.into_make_service());
        let server = axum_server::from_tcp(self.listener)?.handle(handle.clone());
        tokio::spawn(async move {
            stop.cancelled().await;
            handle.graceful_shutdown(Some(DRAIN));
        });
        Ok(match self.tls {
            Some(tls) => server.acceptor(axum_server::tls_rustls::RustlsAcceptor::new(tls)).serve(service).await,
            None => server.serve(service).await,
        }?)
    }
}
