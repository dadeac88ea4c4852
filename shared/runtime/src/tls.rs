//! Reaching an analyzer over TLS.
//!
//! A cluster is its own certificate authority, and every token carries that authority's public key. So a token is all
//! that a guard or a person needs, and it is never sent to a server that cannot prove to be the cluster.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ed25519_dalek::SigningKey;
use ed25519_dalek::pkcs8::EncodePrivateKey;
use rustls::pki_types::TrustAnchor;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint, Identity};

/// The name in every replica's certificate, whatever address it is reached at.
pub const SERVER_NAME: &str = "analyzer.callwarden.internal";
/// The authority's common name.
pub const AUTHORITY_NAME: &str = "callwarden";
/// That name in DER, and what precedes an Ed25519 key in a SubjectPublicKeyInfo (RFC 8410). Both lack the outer tag.
const SUBJECT: &[u8] = b"\x31\x13\x30\x11\x06\x03\x55\x04\x03\x0c\x0acallwarden";
const KEY_INFO: &[u8] = b"\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";
const PREFIX: &str = "cw_";
const PORT: u16 = 7443;
/// A link that is silent for twice this time is dead.
pub const KEEP_ALIVE: Duration = Duration::from_secs(10);

pub type PublicKey = [u8; 32];

pub fn new_token(authority: &PublicKey) -> Result<String> {
    let mut secret = [0; 25];
    getrandom::fill(&mut secret)?;
    Ok(format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode([authority.as_slice(), &secret].concat())))
}

pub fn authority_of(token: &str) -> Result<PublicKey> {
    let bytes = token.trim().strip_prefix(PREFIX).and_then(|text| URL_SAFE_NO_PAD.decode(text).ok());
    let key = bytes.filter(|bytes| bytes.len() == 57).and_then(|bytes| bytes.first_chunk().copied());
    key.with_context(|| {
        format!("this is not a whole callwarden token, which starts with {PREFIX} and has 79 characters")
    })
}

/// An Ed25519 key for TLS.
pub struct Key(SigningKey);

impl Key {
    pub fn new(secret: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(secret))
    }

    pub fn public(&self) -> PublicKey {
        self.0.verifying_key().to_bytes()
    }

    pub fn pem(&self) -> Result<String> {
        Ok(self.0.to_pkcs8_pem(Default::default()).map_err(|error| anyhow!("{error}"))?.to_string())
    }
}

/// An id follows from the key, so that no guard can claim another's.
pub fn guard_id(key: &PublicKey) -> String {
    blake3::hash(key).to_hex()[..24].to_owned()
}

/// `address` is a host, with a port unless it is 7443.
pub async fn connect(address: &str, authority: &PublicKey, identity: Option<Identity>) -> Result<Channel> {
    let address = address.trim();
    ensure!(!address.starts_with("http://"), "{address}: the analyzer speaks only TLS; give its host and port");
    let host = address.trim_start_matches("https://").trim_end_matches('/');
    let has_port = host.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
    let url = if has_port { format!("https://{host}") } else { format!("https://{host}:{PORT}") };
    let subject_public_key_info = [KEY_INFO, authority].concat().into();
    let anchor = TrustAnchor { subject: SUBJECT.into(), subject_public_key_info, name_constraints: None };
    let tls = ClientTlsConfig::new().domain_name(SERVER_NAME).trust_anchor(anchor).timeout(KEEP_ALIVE);
    crate::use_ring_for_tls();
    let endpoint = Endpoint::from_shared(url).with_context(|| format!("{address} is not a host and port"))?;
    let endpoint = endpoint.tls_config(identity.into_iter().fold(tls, ClientTlsConfig::identity))?;
    let endpoint = endpoint.connect_timeout(KEEP_ALIVE).http2_keep_alive_interval(KEEP_ALIVE);
    endpoint.keep_alive_timeout(KEEP_ALIVE).http2_adaptive_window(true).connect().await.map_err(|error| {
        let cause = anyhow::Error::new(error).root_cause().to_string();
        let hint = if cause.contains("certificate") { "; it is not the cluster that made this token" } else { "" };
        anyhow!("cannot reach the analyzer at {address}: {cause}{hint}")
    })
}
