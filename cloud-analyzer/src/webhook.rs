//! Announces each ask to the operator's webhook, at least once, signed as Standard Webhooks has it.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use callwarden_engine::excerpt;
use callwarden_proto::v1::Approval;
use callwarden_runtime::{Home, millis, now, read_secret};
use ring::hmac;
use serde_json::json;

use crate::settings::WebhookSpec;
use crate::store::Store;

const TIMEOUT: Duration = Duration::from_secs(5);
/// A failed announcement is repeated after this time, for as long as its ask waits.
const RETRY: Duration = Duration::from_secs(8);

pub struct Webhook {
    client: reqwest::Client,
    url: reqwest::Url,
    key: Option<hmac::Key>,
}

impl Webhook {
    pub fn new(home: &Home, spec: &WebhookSpec) -> Result<Self> {
        let url = reqwest::Url::parse(spec.url.trim()).context("`analyzer.webhook.url` is not a URL")?;
        ensure!(
            ["http", "https"].contains(&url.scheme()),
            "`analyzer.webhook.url` must start with http:// or https://"
        );
        let key = |secret: String| {
            let bytes =
                secret.strip_prefix("whsec_").map_or(Ok(secret.clone().into_bytes()), |text| STANDARD.decode(text));
            anyhow::Ok(hmac::Key::new(
                hmac::HMAC_SHA256,
                &bytes.context("the webhook's secret is not Base64 after whsec_")?,
            ))
        };
        let key =
            spec.secret_file.as_ref().map(|file| read_secret(&home.path().join(file)).and_then(key)).transpose()?;
        callwarden_runtime::use_ring_for_tls();
        let client = reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Self { client, url, key })
    }

    pub async fn announce_due(&self, store: &Store) -> Result<()> {
        loop {
            let due = store.claim_announcements(now(), now() + millis(RETRY)).await?;
            if due.is_empty() {
                return Ok(());
            }
            let announce = async |approval| {
                self.send(approval).await?;
                store.mark_announced(approval).await
            };
            futures::future::join_all(due.iter().map(announce)).await.into_iter().collect::<Result<()>>()?;
        }
    }

    async fn send(&self, Approval { id, guard, session, tool, question, expires_ms, .. }: &Approval) -> Result<()> {
        // Chat services show `text`, and a stranger wrote parts of it. In a code block, no link or mention is live.
        let quoted = format!("{tool}: {}\ncallwarden approve {id}", excerpt(question, 1_500));
        let quoted = quoted.replace('`', "'").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let expires = UNIX_EPOCH + Duration::from_millis((*expires_ms).min(253_402_300_799_000));
        let body = json!({
            "type": "approval.waiting",
            "text": format!("A call waits for approval.\n```\n{quoted}\n```"),
            "data": {
                "id": id, "guard": guard, "session": session, "tool": tool, "question": question,
                "expires": humantime::format_rfc3339_seconds(expires).to_string(),
            },
        })
        .to_string();
        let (name, seconds) = (blake3::hash(id.as_bytes()).to_hex()[..32].to_owned(), now() / 1_000);
        let mut request = self.client.post(self.url.clone()).header("content-type", "application/json");
        if let Some(key) = &self.key {
            let signature = hmac::sign(key, format!("{name}.{seconds}.{body}").as_bytes());
            request = request.header("webhook-signature", format!("v1,{}", STANDARD.encode(signature)));
        }
        // The URL of a chat's webhook is its secret, so it stays out of the log.
        let reply = request.header("webhook-id", name).header("webhook-timestamp", seconds).body(body).send().await;
        let status = reply.map_err(reqwest::Error::without_url)?.status();
        ensure!(status.is_success(), "it answered {status}");
        Ok(())
    }
}
