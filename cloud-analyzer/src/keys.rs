//! The cluster's certificate authority and policy keys.
//!
//! Each private key is derived from the cluster key, a file that every replica has, and from a salt in the store.
//! Neither gives a key without the other, so a backup of the store cannot sign.

use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use callwarden_proto::v1::order::Body;
use callwarden_runtime::tls::{self, AUTHORITY_NAME, Key, PublicKey, SERVER_NAME};
use callwarden_runtime::{Home, now, random_hex, secret_file};
use callwarden_wire::{ALL_GUARDS, Signer};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose as Purpose, IsCa, Issuer, KeyPair,
    PublicKeyData, SignatureAlgorithm,
};
use tonic::transport::{Certificate, Identity, ServerTlsConfig};

use crate::Settings;
use crate::store::{Store, StoredKey, Task};

/// Clocks that are this far behind still accept a new certificate.
const SKEW: Duration = Duration::from_secs(24 * 3600);

pub struct Keys {
    cluster: [u8; 32],
    issuer: Issuer<'static, KeyPair>,
    certificate: String,
    pub authority: PublicKey,
}

fn derive(cluster: &[u8; 32], salt: &str) -> [u8; 32] {
    blake3::derive_key("callwarden 2027 private keys", &[cluster, salt.as_bytes()].concat())
}

/// Whether the file has the cluster key from which this certificate authority was derived.
pub fn is_cluster_key(file: &Path, authority: &StoredKey) -> Result<bool> {
    Ok(file.exists()
        && hex::encode(Key::new(&derive(&secret_file(file)?, &authority.salt)).public()) == authority.public_key)
}

fn named(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

struct Ed25519<'a>(&'a PublicKey);

impl PublicKeyData for Ed25519<'_> {
    fn der_bytes(&self) -> &[u8] {
        self.0
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &rcgen::PKCS_ED25519
    }
}

impl Keys {
    /// Makes the first keys if the store has none.
    pub async fn open(home: &Home, settings: &Settings, store: &Store) -> Result<Self> {
        let _turn = store.turn(Task::Publishing).await?;
        let file = settings.cluster_key(home);
        let known = store.keys().await?.into_iter().next();
        let advice = "Every replica needs the cluster key that this store was set up with; copy it there, or name it in \
                      `analyzer.cluster_key_file`";
        if let Some(known) = &known {
            let fault = if file.exists() { "is another key" } else { "is missing" };
            ensure!(is_cluster_key(&file, known)?, "{} {fault}. {advice}", file.display());
        }
        let cluster = secret_file(&file)?;
        let salt = known.as_ref().map_or_else(random_hex::<32>, |known| Ok(known.salt.clone()))?;
        let key = Key::new(&derive(&cluster, &salt));
        let public_key = hex::encode(key.public());

        let (mut params, pair) = (named(AUTHORITY_NAME), KeyPair::from_pem(&key.pem()?)?);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        let certificate = params.self_signed(&pair)?.pem();
        let keys = Self { cluster, issuer: Issuer::new(params, pair), certificate, authority: key.public() };
        if known.is_none() {
            // A guard that comes from another analyzer must drop that one's quarantines.
            store.set_quarantines(store.quarantines().await?, None, now()).await?;
            store.add_keys(&[StoredKey { public_key, salt, ..StoredKey::default() }, keys.policy_key(None)?]).await?;
        }
        Ok(keys)
    }

    pub fn signer(&self, key: &StoredKey) -> Signer {
        Signer::new(&derive(&self.cluster, &key.salt))
    }

    /// A new one, for which the one `before` vouches.
    pub fn policy_key(&self, before: Option<&StoredKey>) -> Result<StoredKey> {
        let generation = before.map_or(1, |before| before.generation + 1);
        let mut key = StoredKey { generation, salt: random_hex::<32>()?, ..StoredKey::default() };
        key.public_key = self.signer(&key).key().to_string();
        if let Some(before) = before {
            key.succession = self.signer(before).sign(ALL_GUARDS, 0, Body::NextKey(key.public_key.clone()));
        }
        Ok(key)
    }

    /// A guard's certificate. It is for clients only, so no guard can pose as an analyzer.
    pub fn certify(&self, key: &PublicKey, lifetime: Duration) -> Result<String> {
        let (mut params, time) = (named(&tls::guard_id(key)), SystemTime::now());
        params.extended_key_usages = vec![Purpose::ClientAuth];
        params.not_before = (time - SKEW).into();
        params.not_after = time.checked_add(lifetime).context("the certificate's lifetime is too long")?.into();
        params.serial_number = Some(now().into());
        Ok(params.signed_by(&Ed25519(key), &self.issuer)?.pem())
    }

    /// With a key that lives only in this process. People connect with no certificate, and guards with theirs.
    pub fn server_tls(&self) -> Result<ServerTlsConfig> {
        let (mut params, pair) = (CertificateParams::new([SERVER_NAME.to_owned()])?, KeyPair::generate()?);
        params.extended_key_usages = vec![Purpose::ServerAuth];
        let identity = Identity::from_pem(params.signed_by(&pair, &self.issuer)?.pem(), pair.serialize_pem());
        let tls = ServerTlsConfig::new().identity(identity).client_ca_root(Certificate::from_pem(&self.certificate));
        Ok(tls.client_auth_optional(true).timeout(tls::KEEP_ALIVE))
    }
}
