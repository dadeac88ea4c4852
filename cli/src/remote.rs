//! Reaching the running tiers as an operator.

use anyhow::{Context, Result, anyhow};
use callwarden_proto::MAX_MESSAGE_BYTES;
use callwarden_proto::v1::analyzer_client::AnalyzerClient;
use callwarden_proto::v1::fleet_client::FleetClient;
use callwarden_proto::v1::operator_client::OperatorClient;
use callwarden_runtime::{Home, socket, tls};
use tonic::metadata::{AsciiMetadataValue, BinaryMetadataValue};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Request, Response, Status};

const DEADLINE: std::time::Duration = std::time::Duration::from_secs(40);

type Link = InterceptedService<Channel, Credentials>;

/// Says who is asking: a token over TLS, and the user's name on a Unix socket.
#[derive(Clone)]
pub struct Credentials(Option<AsciiMetadataValue>);

impl Interceptor for Credentials {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        match &self.0 {
            Some(token) => drop(request.metadata_mut().insert("authorization", token.clone())),
            None => {
                let name = variable("SUDO_USER").or_else(|| variable("USER")).unwrap_or_default();
                request.metadata_mut().insert_bin(socket::AUTHOR, BinaryMetadataValue::from_bytes(name.as_bytes()));
            }
        }
        Ok(request)
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The analyzer on another machine that commands go to, if there is one.
pub fn address() -> Option<String> {
    variable("CALLWARDEN_ANALYZER")
}

pub async fn guard(home: &Home) -> Result<OperatorClient<Link>> {
    let channel = socket::connect(&home.operator_socket()).await;
    let channel = channel.context("the guard is not running; start it with `callwarden up` or `callwarden guard`")?;
    Ok(OperatorClient::with_interceptor(channel, Credentials(None)).max_decoding_message_size(MAX_MESSAGE_BYTES))
}

async fn link(home: &Home) -> Result<Link> {
    let Some(address) = address() else {
        let channel = socket::connect(&home.analyzer_socket()).await.context(
            "the analyzer is not running here; start it with `callwarden up` or `callwarden analyzer`, \
             or set CALLWARDEN_ANALYZER and CALLWARDEN_ANALYZER_TOKEN",
        )?;
        return Ok(Link::new(channel, Credentials(None)));
    };
    let token = variable("CALLWARDEN_ANALYZER_TOKEN").context("CALLWARDEN_ANALYZER needs CALLWARDEN_ANALYZER_TOKEN")?;
    let channel =
        tls::connect(&address, &tls::authority_of(&token).context("CALLWARDEN_ANALYZER_TOKEN")?, None).await?;
    Ok(Link::new(channel, Credentials(Some(format!("Bearer {token}").parse()?))))
}

pub async fn analyzer(home: &Home) -> Result<AnalyzerClient<Link>> {
    Ok(AnalyzerClient::new(link(home).await?).max_decoding_message_size(MAX_MESSAGE_BYTES))
}

pub async fn fleet(home: &Home) -> Result<FleetClient<Link>> {
    Ok(FleetClient::new(link(home).await?).max_decoding_message_size(MAX_MESSAGE_BYTES))
}

/// The reply, or the server's own words on why there is none.
pub async fn reply<T>(request: impl Future<Output = Result<Response<T>, Status>>) -> Result<T> {
    tokio::time::timeout(DEADLINE, slow_reply(request)).await.context("the server did not answer in time")?
}

/// For work that grows with what is stored, and so has no deadline.
pub async fn slow_reply<T>(request: impl Future<Output = Result<Response<T>, Status>>) -> Result<T> {
    request.await.map(Response::into_inner).map_err(|status| anyhow!("{}", status.message()))
}
