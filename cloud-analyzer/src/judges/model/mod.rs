//! A judge behind an OpenAI-compatible endpoint.

mod prompt;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use backon::{ExponentialBuilder, Retryable};
use callwarden_engine::Policy;
use reqwest::header::HeaderMap;
use reqwest::{Client, StatusCode, Url};
use serde_json::{Value as Json, json};

use crate::settings::JudgeSpec;
use crate::{Stance, Trajectory, Vote};

const TIMEOUT: Duration = Duration::from_secs(120);
const PROMPT_BYTES: usize = 400_000;
const REPLY_BYTES: usize = 4 << 20;

pub struct ModelJudge {
    spec: JudgeSpec,
    url: Url,
    key: Option<String>,
    client: Client,
}

/// A failure that may pass, and how long the server asked us to wait.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Passing(String, Option<Duration>);

impl ModelJudge {
    pub(crate) fn new(spec: &JudgeSpec) -> Result<Self> {
        let name = &spec.name;
        let base = spec.url.trim_end_matches('/').trim_end_matches("/chat/completions");
        let url =
            Url::parse(&format!("{base}/chat/completions")).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.with_context(|| format!("the judge `{name}` needs an http or https `url`"))?;
        let key = |variable: &String| {
            std::env::var(variable)
                .ok()
                .with_context(|| format!("the judge `{name}` needs ${variable}, which is not set"))
        };
        ensure!(
            spec.weight.is_none_or(|weight| weight.is_finite() && weight > 0.0),
            "the judge `{name}` needs a weight above 0"
        );
        callwarden_runtime::use_ring_for_tls();
        // Trajectories go only where the operator said, so a redirect is not followed.
        let client = Client::builder().redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Self { spec: spec.clone(), url, key: spec.api_key_env.as_ref().map(key).transpose()?, client })
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    pub fn timeout(&self) -> Duration {
        self.spec.timeout.unwrap_or(TIMEOUT)
    }

    pub async fn vote(&self, policy: &Policy, trajectory: &Trajectory) -> Vote {
        let failed = Vote::new(self.name(), Stance::Failed, self.spec.weight.unwrap_or(1.0));
        let session = prompt::session(policy, trajectory, self.spec.pseudonyms != Some(false));
        // A total deadline, because a queued request can be kept alive with blank lines for minutes.
        let reply = tokio::time::timeout(self.timeout(), self.ask(session))
            .await
            .unwrap_or_else(|_| Err(anyhow!("no reply in time")));
        reply.and_then(|reply| prompt::read(&reply, trajectory, failed.clone())).unwrap_or_else(|error| {
            tracing::warn!("no vote from the judge {}: {error:#}", self.name());
            Vote { note: format!("{error:#}"), ..failed }
        })
    }

    async fn ask(&self, session: String) -> Result<String> {
        let limit = self.spec.max_prompt_bytes.unwrap_or(PROMPT_BYTES);
        ensure!(session.len() <= limit, "the session has {} bytes, and `max_prompt_bytes` is {limit}", session.len());
        let mut body = self.spec.body.clone();
        body.insert("model".into(), json!(self.spec.model));
        body.insert(
            "messages".into(),
            json!([{"role": "system", "content": prompt::instructions()}, {"role": "user", "content": session}]),
        );
        let body = Json::Object(body);

        let backoff =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_max_times(2).with_jitter();
        let asked_for = |error: &anyhow::Error| error.downcast_ref::<Passing>().and_then(|passing| passing.1);
        let reply = (|| self.post(&body))
            .retry(backoff)
            .when(|error| error.is::<Passing>())
            .adjust(|error, planned| planned.map(|planned| asked_for(error).unwrap_or(planned)))
            .await?;
        let text = |path| reply.pointer(path).and_then(Json::as_str).filter(|text| !text.trim().is_empty());
        match (text("/choices/0/finish_reason"), text("/choices/0/message/refusal"), text("/choices/0/message/content"))
        {
            (_, Some(_), _) => bail!("the model refused"),
            (Some(reason), ..) if reason != "stop" => {
                bail!("the reply ended early: {}", callwarden_engine::excerpt(reason, 60))
            }
            (.., None) => bail!("the reply is empty"),
            (.., Some(content)) => Ok(content.to_owned()),
        }
    }

    /// An error's body is left out of the message, since providers echo the prompt and the key in it.
    async fn post(&self, body: &Json) -> Result<Json> {
        let request = self.client.post(self.url.clone()).json(body);
        let request = if let Some(key) = &self.key { request.bearer_auth(key.trim()) } else { request };
        let broken = |error: reqwest::Error| Passing(format!("{:#}", anyhow::Error::new(error.without_url())), None);
        let mut response = request.send().await.map_err(broken)?;
        let status = response.status();
        if status.is_server_error()
            || [StatusCode::REQUEST_TIMEOUT, StatusCode::CONFLICT, StatusCode::TOO_MANY_REQUESTS].contains(&status)
        {
            bail!(Passing(format!("HTTP {status}"), retry_after(response.headers())));
        }
        ensure!(status.is_success(), "HTTP {status}");
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            bytes.extend_from_slice(&chunk);
            ensure!(bytes.len() <= REPLY_BYTES, "the reply is longer than {REPLY_BYTES} bytes");
        }
        serde_json::from_slice(&bytes).context("the reply is not JSON")
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| headers.get(name)?.to_str().ok()?.parse::<f64>().ok();
    Duration::try_from_secs_f64(number("retry-after-ms").map(|millis| millis / 1000.0).or(number("retry-after"))?).ok()
}
