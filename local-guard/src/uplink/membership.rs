//! A guard's place in a cluster: its key, its certificate, and where the analyzers are.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use callwarden_proto::v1::enrolment_client::EnrolmentClient;
use callwarden_proto::v1::{JoinRequest, RenewRequest};
use callwarden_runtime::tls::{self, Key, PublicKey};
use callwarden_runtime::{Home, Tier, now, secret_file, write_private};
use serde::{Deserialize, Serialize};
use tonic::Code;
use tonic::transport::{Channel, Identity};

/// As it is kept in `guard/membership.json`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub id: String,
    pub addresses: Vec<String>,
    #[serde(with = "hex")]
    authority: PublicKey,
    /// The policy key at the time of joining. The store has the one that is pinned now.
    pub policy_key: String,
    pub joined_ms: u64,
    certificate: String,
    pub renew_ms: u64,
    expires_ms: u64,
}

fn file(home: &Home) -> PathBuf {
    home.state(Tier::Guard).join("membership.json")
}

fn key_file(home: &Home) -> PathBuf {
    home.state(Tier::Guard).join("tls.key")
}

/// Enrols this host with the cluster at `addresses`, which are separated by commas. Returns the guard's id.
/// A running guard takes that up by itself.
pub async fn join(home: &Home, addresses: &str, token: &str) -> Result<String> {
    let authority = tls::authority_of(token)?;
    let addresses: Vec<String> = addresses.split(',').map(|address| address.trim().to_owned()).collect();
    // Files that another user made, as under sudo, would be closed to the guard.
    let owner = std::os::unix::fs::MetadataExt::uid(&home.create(Tier::Guard)?.metadata()?);
    ensure!(
        owner == rustix::process::geteuid().as_raw(),
        "{} belongs to the user with id {owner}; run this as that user",
        home.path().display()
    );
    let mut client = EnrolmentClient::new(reach(&addresses, &authority, None).await?);
    let mut ask = async |former_guard| {
        let key = Key::new(&secret_file(&key_file(home))?).public();
        anyhow::Ok((
            key,
            client.join(JoinRequest { token: token.trim().to_owned(), public_key: key.into(), former_guard }).await,
        ))
    };
    let (mut key, mut reply) = ask(String::new()).await?;
    // The token is good, but this key was revoked.
    if reply.as_ref().is_err_and(|status| status.code() == Code::PermissionDenied) {
        std::fs::remove_file(key_file(home))?;
        (key, reply) = ask(tls::guard_id(&key)).await?;
    }
    let granted = reply.map_err(|status| anyhow!("{}", status.message()))?.into_inner();
    let membership = Membership {
        id: tls::guard_id(&key),
        addresses,
        authority,
        policy_key: granted.policy_key,
        joined_ms: now(),
        certificate: granted.certificate,
        renew_ms: granted.renew_ms,
        expires_ms: granted.expires_ms,
    };
    membership.save(home).map(|()| membership.id)
}

/// Starts at a random address, so that guards spread over the replicas.
async fn reach(addresses: &[String], authority: &PublicKey, identity: Option<Identity>) -> Result<Channel> {
    let (start, mut outcome) = (now() as usize % addresses.len().max(1), Err(anyhow!("no analyzer is named")));
    for address in addresses.iter().cycle().skip(start).take(addresses.len()) {
        outcome = tls::connect(address, authority, identity.clone()).await;
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

impl Membership {
    pub fn load(home: &Home) -> Result<Option<Self>> {
        let path = file(home);
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&path)?)?);
        path.exists().then(read).transpose().with_context(|| format!("cannot read {}; join again", path.display()))
    }

    fn save(&self, home: &Home) -> Result<()> {
        write_private(&file(home), &serde_json::to_vec_pretty(self)?)
    }

    pub async fn connect(&self, home: &Home) -> Result<Channel> {
        ensure!(
            now() < self.expires_ms,
            "this guard's certificate has expired; run `callwarden join` with a new token"
        );
        let identity = Identity::from_pem(&self.certificate, Key::new(&secret_file(&key_file(home))?).pem()?);
        reach(&self.addresses, &self.authority, Some(identity)).await
    }

    pub async fn renew(&self, home: &Home, channel: Channel) -> Result<()> {
        let granted = EnrolmentClient::new(channel).renew(RenewRequest {}).await?.into_inner();
        Self {
            certificate: granted.certificate,
            renew_ms: granted.renew_ms,
            expires_ms: granted.expires_ms,
            ..self.clone()
        }
        .save(home)
    }
}
