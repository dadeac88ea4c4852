//! Who is calling, and so under which role. A request cannot claim one.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use callwarden_engine::DEFAULT_ROLE;
use callwarden_runtime::{Home, read_secret};
use tonic::Request;
use tonic::transport::server::UdsConnectInfo;

use crate::guard::admission::Rate;
use crate::settings::CallerSpec;

#[derive(Debug)]
pub struct Caller {
    pub name: String,
    pub role: String,
    /// The agent that all its sessions count toward.
    pub agent: Option<String>,
    pub rate: Rate,
}

enum Proof {
    Uid(u32),
    /// Hashes compare in constant time.
    Token {
        hash: blake3::Hash,
        uid: Option<u32>,
    },
}

pub struct Callers(Vec<(Proof, Arc<Caller>)>);

impl Callers {
    /// With no callers in the settings, the guard's own user has the default role. With any, only they have a role.
    pub fn new(home: &Home, specs: &[CallerSpec]) -> Result<Self> {
        let mut callers: Vec<(Proof, Arc<Caller>)> = Vec::new();
        for CallerSpec { name, role, uid, token_file, agent } in specs {
            let proof = match (token_file, *uid) {
                (Some(file), uid) => {
                    Proof::Token { hash: blake3::hash(read_secret(&home.path().join(file))?.as_bytes()), uid }
                }
                (None, Some(uid)) => Proof::Uid(uid),
                (None, None) => bail!("the caller `{name}` needs a `uid` or a `token_file`"),
            };
            let clashes = |(other, caller): &(Proof, Arc<Caller>)| match (other, &proof) {
                _ if caller.name == *name => true,
                (Proof::Uid(a), Proof::Uid(b)) => a == b,
                (Proof::Token { hash: a, .. }, Proof::Token { hash: b, .. }) => a == b,
                _ => false,
            };
            ensure!(!callers.iter().any(clashes), "the caller `{name}` has the name, uid or token of another");
            callers.push((
                proof,
                Arc::new(Caller {
                    name: name.clone(),
                    role: role.clone(),
                    agent: agent.clone(),
                    rate: Rate::default(),
                }),
            ));
        }
        if callers.is_empty() {
            let own =
                Caller { name: "local".to_owned(), role: DEFAULT_ROLE.to_owned(), agent: None, rate: Rate::default() };
            callers.push((Proof::Uid(rustix::process::geteuid().as_raw()), Arc::new(own)));
        }
        Ok(Self(callers))
    }

    pub fn roles(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, caller)| caller.role.as_str())
    }

    pub fn agent_of(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(_, caller)| caller.name == name).and_then(|(_, caller)| caller.agent.as_deref())
    }

    /// A request with a token is judged by that token alone, so a wrong one never falls back to a wider role.
    pub fn identify<T>(&self, request: &Request<T>) -> Option<Arc<Caller>> {
        let peer = request.extensions().get::<UdsConnectInfo>().and_then(|info| info.peer_cred).map(|peer| peer.uid());
        let token = request.metadata().get("authorization").map(|value| {
            let bytes = value.as_bytes();
            blake3::hash(bytes.strip_prefix(b"Bearer ").or(bytes.strip_prefix(b"bearer ")).unwrap_or(bytes))
        });
        let proves = |proof: &Proof| match (proof, token) {
            (Proof::Token { hash, uid }, Some(token)) => *hash == token && (uid.is_none() || *uid == peer),
            (Proof::Uid(uid), None) => Some(*uid) == peer,
            _ => false,
        };
        self.0.iter().find(|(proof, _)| proves(proof)).map(|(_, caller)| caller.clone())
    }
}
