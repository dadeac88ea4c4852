//! The connection to a guard.

use std::path::{Path, PathBuf};
use std::time::Duration;

use callwarden_proto::MAX_MESSAGE_BYTES;
use callwarden_proto::v1::guard_client::GuardClient;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Response, Status};

use crate::Session;

/// Far above any decision, so that only a guard that hangs reaches it.
const DEADLINE: Duration = Duration::from_secs(10);

/// Why the guard gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Settings(&'static str),
    #[error("the guard cannot be reached at {socket} ({cause}); start it with `callwarden guard --detach`")]
    Unreachable { socket: String, cause: String },
    #[error("the guard did not answer in time")]
    Timeout,
    #[error("it is too large for the guard to check; use a smaller part")]
    TooLarge,
    #[error("the guard refused the request: {0}")]
    Refused(String),
}

/// Connects at its first request, and again whenever the guard has restarted. Clones share the connection.
#[derive(Clone)]
pub struct Client {
    guard: GuardClient<Channel>,
    socket: std::sync::Arc<Path>,
    authorization: Option<AsciiMetadataValue>,
}

impl Client {
    /// Without a token, the guard knows the caller by its user id. Needs a Tokio runtime.
    pub fn new(socket: &Path, token: Option<&str>) -> Result<Self, Error> {
        let endpoint = Endpoint::from_shared(format!("unix://{}", socket.display()));
        let channel = endpoint.map_err(|_| Error::Settings("the socket's path is not valid"))?.connect_lazy();
        let token = token.map(str::trim).filter(|token| !token.is_empty());
        let authorization = token.map(|token| format!("Bearer {token}").parse()).transpose();
        Ok(Self {
            guard: GuardClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES),
            socket: socket.into(),
            authorization: authorization.map_err(|_| Error::Settings("the token must be printable ASCII"))?,
        })
    }

    /// Uses `CALLWARDEN_SOCKET`, else `guard.sock` in `CALLWARDEN_HOME` or `~/.callwarden`; and `CALLWARDEN_TOKEN`.
    pub fn from_env() -> Result<Self, Error> {
        let path = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let home = || path("CALLWARDEN_HOME").or_else(|| Some(std::env::home_dir()?.join(".callwarden")));
        let socket = path("CALLWARDEN_SOCKET").or_else(|| Some(home()?.join("guard.sock")));
        let socket = socket.ok_or(Error::Settings("there is no home folder; set CALLWARDEN_HOME"))?;
        Self::new(&socket, std::env::var("CALLWARDEN_TOKEN").ok().as_deref())
    }

    /// One agent conversation. `id` has 1 to 256 bytes, and no other conversation on this host may use it.
    pub fn session(&self, id: impl Into<String>) -> Session {
        Session { client: self.clone(), id: id.into() }
    }

    /// `wait` is how long the guard may take on purpose.
    pub(crate) async fn send<T, U, F: Future<Output = Result<Response<U>, Status>>>(
        &self,
        message: T,
        wait: Duration,
        method: impl FnOnce(GuardClient<Channel>, Request<T>) -> F,
    ) -> Result<U, Error> {
        let mut request = Request::new(message);
        if let Some(value) = &self.authorization {
            request.metadata_mut().insert("authorization", value.clone());
        }
        let reply = tokio::time::timeout(DEADLINE.saturating_add(wait), method(self.guard.clone(), request)).await;
        reply.map_err(|_| Error::Timeout)?.map(Response::into_inner).map_err(|status| match status.code() {
            Code::OutOfRange => Error::TooLarge,
            Code::InvalidArgument | Code::PermissionDenied | Code::ResourceExhausted | Code::Internal => {
                Error::Refused(status.message().into())
            }
            _ => Error::Unreachable { socket: self.socket.display().to_string(), cause: status.message().into() },
        })
    }
}
