//! Keys, tokens, sign-ins, and the record of who changed what.

use anyhow::Result;
use callwarden_engine::excerpt;
use callwarden_proto::v1::{Act, SignedOrder, Token};
use prost::Message;

use super::Store;
use super::counters::{FLEET, next};
use super::sql::{Row, number, rows, run, values};
use crate::access::Actor;

/// The start of a token's hash names it.
const ID_DIGITS: usize = 12;

#[derive(Default)]
pub struct StoredKey {
    pub generation: u64,
    pub public_key: String,
    pub salt: String,
    pub succession: SignedOrder,
}

fn token(row: &Row) -> Result<(String, Token)> {
    let hash = row.text("hash")?;
    let token = Token {
        id: hash.chars().take(ID_DIGITS).collect(),
        name: row.text("name")?,
        rights: row.text("rights")?,
        expires_ms: row.number("expires_ms")?,
        uses: row.number("uses")?.try_into()?,
        labels: row.json("labels")?,
        author: row.text("author")?,
    };
    Ok((hash, token))
}

/// Who is signed in, and the hash of their form token.
fn sign_in(row: &Row) -> Result<(Actor, String)> {
    let token = Some(row.text("token")?).filter(|token| !token.is_empty());
    Ok((Actor { name: row.text("name")?, rights: row.text("rights")?.parse()?, token }, row.text("form_token")?))
}

impl Store {
    /// Oldest first.
    pub async fn keys(&self) -> Result<Vec<StoredKey>> {
        let key = |row: &Row| {
            let (public_key, salt) = (row.text("public_key")?, row.text("salt")?);
            Ok(StoredKey {
                generation: row.number("generation")?,
                public_key,
                salt,
                succession: row.message("succession")?,
            })
        };
        rows(&self.readers, "SELECT * FROM keys ORDER BY generation", values![], key).await
    }

    /// Retires the policy keys before them.
    pub async fn add_keys(&self, keys: &[StoredKey]) -> Result<()> {
        let mut transaction = self.writer.begin().await?;
        for StoredKey { generation, public_key, salt, succession } in keys {
            run(&mut *transaction, "UPDATE keys SET salt = '' WHERE generation > 0", values![]).await?;
            let row = values![*generation, public_key, salt, succession.encode_to_vec()];
            run(&mut *transaction, "INSERT INTO keys VALUES ($1, $2, $3, $4)", row).await?;
        }
        next(&mut *transaction, FLEET, 0).await?;
        Ok(transaction.commit().await?)
    }

    /// Those that have not expired, each with its hash.
    pub async fn tokens(&self, now: u64) -> Result<Vec<(String, Token)>> {
        rows(&self.readers, "SELECT * FROM tokens WHERE expires_ms > $1 ORDER BY name, hash", values![now], token).await
    }

    pub async fn add_token(&self, hash: &str, new: &Token) -> Result<Option<Token>> {
        let row = values![
            hash,
            &new.name,
            &new.rights,
            new.expires_ms,
            new.uses,
            serde_json::to_string(&new.labels)?,
            &new.author
        ];
        self.change_token("INSERT INTO tokens VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING *", row).await
    }

    pub async fn delete_token(&self, id: &str) -> Result<Option<Token>> {
        self.change_token("DELETE FROM tokens WHERE substr(hash, 1, 12) = $1 RETURNING *", values![id]).await
    }

    async fn change_token(&self, sql: &'static str, values: Vec<super::sql::Value>) -> Result<Option<Token>> {
        let mut transaction = self.writer.begin().await?;
        let changed = rows(&mut *transaction, sql, values, token).await?.pop();
        next(&mut *transaction, FLEET, 0).await?;
        transaction.commit().await?;
        Ok(changed.map(|(_, token)| token))
    }

    /// Admits a guard with a join token, and gives it the token's labels. One that is known spends no use and keeps
    /// its labels, so that a lost reply costs nothing. Returns the token, unless it is unknown, expired or used up.
    pub async fn enrol(&self, hash: &str, guard: &str, now: u64) -> Result<Option<Token>> {
        let mut transaction = self.writer.begin().await?;
        let spend = "UPDATE tokens SET uses = uses - $3
                     WHERE hash = $1 AND rights = 'join' AND expires_ms > $2 AND uses >= $3 RETURNING *";
        let is_new =
            number(&mut *transaction, "SELECT count(*) AS n FROM guards WHERE id = $1", values![guard]).await? == 0;
        let Some((_, token)) = rows(&mut *transaction, spend, values![hash, now, is_new], token).await?.pop() else {
            return Ok(None);
        };
        let insert = "INSERT INTO guards (id, labels) VALUES ($1, $2) ON CONFLICT (id) DO NOTHING";
        run(&mut *transaction, insert, values![guard, serde_json::to_string(&token.labels)?]).await?;
        transaction.commit().await?;
        Ok(Some(token))
    }

    /// With no `form_token` it is a link. Also deletes those that have expired.
    pub async fn add_sign_in(&self, hash: &str, form_token: &str, actor: &Actor, now: u64, until: u64) -> Result<()> {
        run(&self.writer, "DELETE FROM sign_ins WHERE expires_ms <= $1", values![now]).await?;
        let token = actor.token.as_deref().unwrap_or_default();
        let row = values![hash, form_token, &actor.name, actor.rights.to_string(), token, until];
        run(&self.writer, "INSERT INTO sign_ins VALUES ($1, $2, $3, $4, $5, $6)", row).await.map(drop)
    }

    pub async fn sign_in(&self, hash: &str, now: u64) -> Result<Option<(Actor, String)>> {
        let select = "SELECT * FROM sign_ins WHERE hash = $1 AND form_token <> '' AND expires_ms > $2";
        Ok(rows(&self.readers, select, values![hash, now], sign_in).await?.pop())
    }

    pub async fn delete_sign_in(&self, hash: &str) -> Result<()> {
        run(&self.writer, "DELETE FROM sign_ins WHERE hash = $1", values![hash]).await.map(drop)
    }

    /// Of two who come at once, one gets it.
    pub async fn spend_link(&self, hash: &str, now: u64) -> Result<Option<Actor>> {
        let spend = "DELETE FROM sign_ins WHERE hash = $1 AND form_token = '' AND expires_ms > $2 RETURNING *";
        Ok(rows(&self.writer, spend, values![hash, now], sign_in).await?.pop().map(|(actor, _)| actor))
    }

    /// Returns the id by which to note its outcome later.
    pub async fn add_change(&self, author: &str, action: &str, outcome: &str, now: u64) -> Result<u64> {
        let mut transaction = self.writer.begin().await?;
        let id = next(&mut *transaction, "changes", 0).await?;
        let row = values![id, now, author, excerpt(action, 1_000), outcome];
        run(&mut *transaction, "INSERT INTO changes VALUES ($1, $2, $3, $4, $5)", row).await?;
        transaction.commit().await?;
        Ok(id)
    }

    pub async fn end_change(&self, id: u64, outcome: &str) -> Result<()> {
        run(&self.writer, "UPDATE changes SET outcome = $2 WHERE id = $1", values![id, excerpt(outcome, 300)])
            .await
            .map(drop)
    }

    /// The latest ones, oldest first.
    pub async fn changes(&self, limit: u32) -> Result<Vec<Act>> {
        let act = |row: &Row| {
            let (author, action, outcome) = (row.text("author")?, row.text("action")?, row.text("outcome")?);
            Ok(Act { time_ms: row.number("time_ms")?, author, action, outcome })
        };
        let select = "SELECT * FROM (SELECT * FROM changes ORDER BY id DESC LIMIT $1) AS latest ORDER BY id";
        rows(&self.readers, select, values![limit], act).await
    }
}
