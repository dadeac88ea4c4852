//! Orders from the analyzer to guards, signed with Ed25519 over their exact bytes.

use callwarden_proto::v1::{Holding, Order, SignedOrder, order::Body};
use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use prost::Message;

/// The audience of an order for every guard that trusts the key.
pub const ALL_GUARDS: &str = "*";
/// Keeps a signature made for anything else from passing as an order.
const DOMAIN: &[u8] = b"callwarden order v1\0";

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum OrderError {
    #[error("the policy key must be an Ed25519 public key, as 64 hex digits")]
    BadKey,
    #[error("the order is not signed by the pinned policy key")]
    BadSignature,
    #[error("the order is of a kind that this guard does not know")]
    Unreadable,
    #[error("the order is meant for the guard {0}")]
    Foreign(String),
    #[error("the order has version {offered}, and this guard already holds {held}")]
    Stale { offered: u64, held: u64 },
}

pub struct Signer(SigningKey);

impl Signer {
    pub fn new(secret: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(secret))
    }

    pub fn key(&self) -> PolicyKey {
        PolicyKey(self.0.verifying_key())
    }

    pub fn sign(&self, audience: &str, version: u64, body: Body) -> SignedOrder {
        let order = Order { audience: audience.to_owned(), version, body: Some(body) }.encode_to_vec();
        SignedOrder {
            signature: self.0.sign(&[DOMAIN, &order].concat()).to_bytes().to_vec(),
            order,
            traceparent: String::new(),
        }
    }
}

/// The public key that a guard pins.
#[derive(Clone, PartialEq)]
pub struct PolicyKey(VerifyingKey);

impl std::str::FromStr for PolicyKey {
    type Err = OrderError;

    fn from_str(text: &str) -> Result<Self, OrderError> {
        let bytes = hex::decode(text.trim()).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.and_then(|bytes| VerifyingKey::from_bytes(&bytes).ok()).map(Self).ok_or(OrderError::BadKey)
    }
}

impl std::fmt::Display for PolicyKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&hex::encode(self.0.as_bytes()))
    }
}

/// An order that is authentic, meant for this guard, and new. Only [`PolicyKey::verify`] makes one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Verified {
    pub version: u64,
    pub body: Body,
}

impl PolicyKey {
    pub fn verify(&self, signed: &SignedOrder, holding: &Holding) -> Result<Verified, OrderError> {
        Signature::from_slice(&signed.signature)
            .and_then(|signature| self.0.verify_strict(&[DOMAIN, &signed.order].concat(), &signature))
            .map_err(|_| OrderError::BadSignature)?;
        let Ok(Order { audience, version, body: Some(body) }) = Order::decode(signed.order.as_slice()) else {
            return Err(OrderError::Unreadable);
        };
        if audience != ALL_GUARDS && audience != holding.guard {
            return Err(OrderError::Foreign(audience));
        }
        let held = match body {
            Body::Policy(_) => holding.policy_version,
            // Only the pinned key can name the next, so none can be replayed.
            Body::NextKey(_) => return Ok(Verified { version, body }),
            _ => holding.order_version,
        };
        if version <= held {
            return Err(OrderError::Stale { offered: version, held });
        }
        Ok(Verified { version, body })
    }
}
