//! gRPC on Unix sockets.

use std::fs::{self, Permissions};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::net::{UnixListener, UnixSocket};
use tokio_stream::wrappers::UnixListenerStream;
use tokio_util::sync::CancellationToken;
use tonic::server::NamedService;
use tonic::service::Routes;
use tonic::transport::{Channel, Endpoint, Server};
use tonic_health::ServingStatus;

/// Only the owner may connect.
pub const PRIVATE: u32 = 0o600;
/// How long requests in flight get to finish after a stop.
pub const DRAIN: Duration = Duration::from_secs(2);

pub struct Socket {
    listener: UnixListener,
    path: PathBuf,
}

impl Socket {
    /// Takes over a socket that a dead process left behind, but no other file and no live socket.
    pub fn bind(path: &Path, mode: u32) -> Result<Self> {
        if let Ok(existing) = fs::symlink_metadata(path) {
            if !existing.file_type().is_socket() || std::os::unix::net::UnixStream::connect(path).is_ok() {
                bail!("cannot listen on {}: it is in use", path.display());
            }
            fs::remove_file(path)?;
        }
        let socket = UnixSocket::new_stream()?;
        let hint = if path.as_os_str().len() > 100 { " (choose a shorter CALLWARDEN_HOME)" } else { "" };
        socket.bind(path).with_context(|| format!("cannot listen on {}{hint}", path.display()))?;
        // Nobody can connect before `listen`, so there is no moment with looser permissions.
        fs::set_permissions(path, Permissions::from_mode(mode))?;
        Ok(Self { listener: socket.listen(1024)?, path: path.to_owned() })
    }

    /// Serves the service `S` in `routes`, with health and reflection, until `stop`.
    pub async fn serve<S: NamedService>(self, routes: Routes, stop: CancellationToken) -> Result<()> {
        let (health, health_service) = tonic_health::server::health_reporter();
        health.set_service_status(S::NAME, ServingStatus::Serving).await;
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(callwarden_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .with_service_name(S::NAME)
                .with_service_name("grpc.health.v1.Health")
        };
        let routes = routes
            .add_service(health_service)
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?);
        let incoming = UnixListenerStream::new(self.listener);
        let serving = Server::builder().add_routes(routes).serve_with_incoming_shutdown(incoming, stop.cancelled());
        drained(serving, &stop).await?;
        Ok(fs::remove_file(&self.path).or_else(|error| if self.path.exists() { Err(error) } else { Ok(()) })?)
    }
}

/// Waits for a server to end, but no longer than [`DRAIN`] after `stop`.
pub async fn drained<E>(serving: impl Future<Output = Result<(), E>>, stop: &CancellationToken) -> Result<(), E> {
    let overdue = async {
        stop.cancelled().await;
        tokio::time::sleep(DRAIN).await;
    };
    tokio::select! {
        served = serving => served,
        () = overdue => Ok(()),
    }
}

/// The metadata in which the command line names its user.
pub const AUTHOR: &str = "callwarden-author-bin";

/// Who makes a request on a Unix socket. The name is the caller's own claim. The user id is the kernel's.
pub fn author<T>(request: &tonic::Request<T>) -> String {
    let name = request.metadata().get_bin(AUTHOR).and_then(|name| name.to_bytes().ok()).unwrap_or_default();
    let peer = request.extensions().get::<tonic::transport::server::UdsConnectInfo>().and_then(|info| info.peer_cred);
    let uid = peer.map(|peer| format!("(uid {})", peer.uid())).unwrap_or_default();
    format!("{:.64} {uid}", String::from_utf8_lossy(&name)).trim().to_owned()
}

pub async fn connect(path: &Path) -> Result<Channel> {
    let endpoint = Endpoint::from_shared(format!("unix://{}", path.display()))?;
    let connected = endpoint.connect_timeout(Duration::from_secs(2)).connect().await;
    connected.map_err(|error| anyhow::anyhow!("{}: {}", path.display(), anyhow::Error::new(error).root_cause()))
}
