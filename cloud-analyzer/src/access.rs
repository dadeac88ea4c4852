//! Who may do what, and the tokens that prove it.

use anyhow::{Context, Result};
use callwarden_proto::v1::{NewToken, Token};
use callwarden_runtime::{now, tls};

use crate::fleet::checked_labels;
use crate::{Analyzer, refusal};

/// The `rights` of a token with which guards join.
const JOIN: &str = "join";

/// Each includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Rights {
    Viewer,
    Reviewer,
    Admin,
}

/// A person or a script.
#[derive(Clone)]
pub struct Actor {
    /// As its changes are recorded.
    pub name: String,
    pub rights: Rights,
    /// The hash of the token that it came with. The machine's own user has none.
    pub token: Option<String>,
}

impl Rights {
    pub fn reviews(self) -> bool {
        self >= Self::Reviewer
    }

    pub fn administers(self) -> bool {
        self >= Self::Admin
    }
}

/// Only this is stored of a token.
pub fn hash(secret: &str) -> String {
    blake3::hash(secret.trim().as_bytes()).to_hex().to_string()
}

impl Analyzer {
    /// The holder of the token with this hash. `None` if it is unknown, expired, revoked, or for joining.
    pub(crate) fn actor(&self, hash: &str) -> Option<Actor> {
        let published = self.latest();
        let token = published.tokens.get(hash).filter(|token| token.expires_ms > now())?;
        let name = format!("{} (token {})", token.name, token.id);
        Some(Actor { name, rights: token.rights.parse().ok()?, token: Some(hash.to_owned()) })
    }

    pub(crate) async fn create_token(&self, wanted: Token, author: &str) -> Result<NewToken> {
        let (name, rights) = (wanted.name.trim().to_owned(), wanted.rights.trim().to_lowercase());
        let faults = [
            (rights != JOIN && rights.parse::<Rights>().is_err(), "the rights must be viewer, reviewer or admin"),
            (
                !(1..=64).contains(&name.len()) || name.contains(char::is_control),
                "a token needs a name of 1 to 64 bytes",
            ),
            (wanted.expires_ms <= now(), "the token would expire in the past"),
            (rights == JOIN && wanted.uses == 0, "a join token needs one use or more"),
        ];
        if let Some((_, fault)) = faults.iter().find(|(applies, _)| *applies) {
            return Err(refusal(fault));
        }
        let token = Token { name, rights, labels: checked_labels(wanted.labels)?, author: author.to_owned(), ..wanted };
        let secret = tls::new_token(&self.keys.authority)?;
        let token = self.store.add_token(&hash(&secret), &token).await?.context("the token was not stored")?;
        self.spread().await?;
        Ok(NewToken { token: Some(token), secret, address: self.address.clone() })
    }

    pub(crate) async fn revoke_token(&self, id: &str) -> Result<Token> {
        let token = self.store.delete_token(&id.trim().to_lowercase()).await?;
        self.spread().await?;
        token.ok_or_else(|| refusal(format!("there is no token {id}; `callwarden tokens list` has the ids")))
    }
}
