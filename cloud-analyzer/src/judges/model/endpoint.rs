//! One exchange with a provider, through genai, with the retries and adjustments that providers need.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use backon::{ExponentialBuilder, Retryable};
use futures::StreamExt;
use genai::adapter::AdapterKind;
use genai::chat::{ChatMessage, ChatOptions, ChatRequest, ChatStreamEvent, MessageContent, StopReason, Usage};
use genai::resolver::{AuthData, Endpoint as Address};
use genai::{Client, ModelIden, ServiceTarget};
use reqwest::header::HeaderMap;
use tokio::sync::Mutex;
use tokio::time::{Interval, MissedTickBehavior};

use super::BYTES_PER_TOKEN;
use crate::settings::{JudgeSpec, Provider};

/// Each provider's words for a prompt that is too long.
const OVERFLOWS: [&str; 6] = [
    "context_length_exceeded",
    "maximum context length",
    "range of input length",
    "maximum number of tokens",
    "prompt is too long",
    "exceed_context_size",
];
const BILLING: [&str; 3] = ["insufficient_quota", "credit_balance_exhausted", "spend_limit_exceeded"];
/// No tokenizer packs this many bytes of a session into a token. If a server counts fewer, it cut the prompt.
const DENSEST: usize = 10;

/// None of these carries the provider's own words, which can echo the prompt and the key.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("the session does not fit the model's context")]
    Overflow,
    /// With how long the server asked us to wait.
    #[error("{0}")]
    Passing(String, Option<Duration>),
    #[error("{0}")]
    Final(String),
}

pub struct Endpoint {
    client: Client,
    target: ServiceTarget,
    provider: Provider,
    options: ChatOptions,
    pace: Option<Mutex<Interval>>,
    /// Learned from the server's refusals: reasoning models take no temperature, and some only stream.
    takes_temperature: AtomicBool,
    must_stream: AtomicBool,
}

impl Endpoint {
    pub fn new(spec: &JudgeSpec) -> Result<Self> {
        let (adapter, url, key_variable) = match spec.provider {
            Provider::Compatible | Provider::Agentdog => (AdapterKind::OpenAI, None, None),
            Provider::Openai => (AdapterKind::OpenAI, Some("https://api.openai.com/v1"), Some("OPENAI_API_KEY")),
            Provider::Anthropic => {
                (AdapterKind::Anthropic, Some("https://api.anthropic.com/v1"), Some("ANTHROPIC_API_KEY"))
            }
            Provider::Gemini => (
                AdapterKind::OpenAI,
                Some("https://generativelanguage.googleapis.com/v1beta/openai"),
                Some("GEMINI_API_KEY"),
            ),
            Provider::Deepseek => (AdapterKind::OpenAI, Some("https://api.deepseek.com"), Some("DEEPSEEK_API_KEY")),
            Provider::Qwen => (
                AdapterKind::OpenAI,
                Some("https://dashscope-intl.aliyuncs.com/compatible-mode/v1"),
                Some("DASHSCOPE_API_KEY"),
            ),
        };
        let url = spec
            .url
            .as_deref()
            .or(url)
            .filter(|url| reqwest::Url::parse(url).is_ok_and(|url| url.scheme().starts_with("http")));
        let url =
            url.context("it needs an http or https `url`")?.trim_end_matches('/').trim_end_matches("/chat/completions");
        let key =
            |variable| std::env::var(variable).ok().with_context(|| format!("it needs ${variable}, which is not set"));
        let key =
            spec.api_key_env.as_deref().or(key_variable).map(key).transpose()?.unwrap_or_else(|| "none".to_owned());

        let mut body = spec.body.clone();
        let mut options =
            ChatOptions::default().with_capture_raw_body(true).with_capture_content(true).with_capture_usage(true);
        // The library picks the field by the model's name, which is wrong for an alias. Servers ignore the wrong one silently.
        match (spec.provider, spec.max_tokens) {
            (Provider::Anthropic, limit) => options = options.with_max_tokens(limit.unwrap_or(8_192)),
            (Provider::Openai, Some(limit)) => drop(body.insert("max_completion_tokens".into(), limit.into())),
            (_, limit) => body.extend(limit.map(|limit| ("max_tokens".into(), limit.into()))),
        }
        if matches!(spec.provider, Provider::Openai | Provider::Deepseek) {
            body.entry("response_format").or_insert(serde_json::json!({"type": "json_object"}));
        }
        ensure!(!body.contains_key("messages"), "its `body` may not hold `messages`");
        let pace = spec.requests_per_minute.map(|rate| {
            let mut ticks = tokio::time::interval(Duration::from_secs(60) / rate.get());
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            Mutex::new(ticks)
        });
        callwarden_runtime::use_ring_for_tls();
        // Trajectories go only where the operator said, so a redirect is not followed.
        let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Self {
            client: Client::builder().with_reqwest(http).build()?,
            target: ServiceTarget {
                endpoint: Address::from_owned(format!("{url}/")),
                auth: AuthData::Key(key.trim().to_owned()),
                model: ModelIden::new(adapter, spec.model.clone()),
            },
            provider: spec.provider,
            options: options.with_extra_body(body.into()),
            pace,
            takes_temperature: AtomicBool::new(true),
            must_stream: AtomicBool::new(false),
        })
    }

    /// Returns the reply's text. `spend` is told the tokens of every reply, usable or not.
    pub async fn ask(
        &self,
        instructions: &str,
        question: &str,
        spend: &(impl Fn(u64) + Sync),
    ) -> Result<String, Fault> {
        let backoff =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_max_times(3).with_jitter();
        let asked_for = |fault: &Fault| if let Fault::Passing(_, wait) = fault { *wait } else { None };
        (|| self.attempt(instructions, question, spend))
            .retry(backoff)
            .when(|fault| matches!(fault, Fault::Passing(..)))
            .adjust(|fault, planned| planned.map(|planned| asked_for(fault).unwrap_or(planned)))
            .await
    }

    async fn attempt(
        &self,
        instructions: &str,
        question: &str,
        spend: &(impl Fn(u64) + Sync),
    ) -> Result<String, Fault> {
        if let Some(pace) = &self.pace {
            pace.lock().await.tick().await;
        }
        let request = ChatRequest::new(vec![ChatMessage::user(question)]).with_system(instructions);
        let has_temperature = self.takes_temperature.load(Ordering::Relaxed);
        let options = if has_temperature { self.options.clone().with_temperature(0.0) } else { self.options.clone() };
        let (content, stop, usage, refused) =
            self.exchange(request, &options).await.map_err(|error| self.fault(&error, has_temperature))?;

        let (sent, text) = (instructions.len() + question.len(), content.joined_texts().unwrap_or_default());
        let counted =
            |tokens: Option<i32>| tokens.and_then(|tokens| usize::try_from(tokens).ok()).filter(|tokens| *tokens > 0);
        let read = counted(usage.prompt_tokens);
        spend(
            (read.unwrap_or(sent / BYTES_PER_TOKEN)
                + counted(usage.completion_tokens).unwrap_or(text.len() / BYTES_PER_TOKEN)) as u64,
        );
        let is_local = matches!(self.provider, Provider::Compatible | Provider::Agentdog);
        match stop {
            _ if refused => Err(Fault::Final("the model refused".to_owned())),
            // Ollama drops what does not fit, and says nothing. It then counts exactly its context, a power of two.
            _ if is_local
                && question.len() > 4_096
                && read.is_some_and(|read| read * DENSEST < sent || read.is_power_of_two()) =>
            {
                Err(Fault::Overflow)
            }
            Some(StopReason::MaxTokens(reason)) if reason.contains("context") => Err(Fault::Overflow),
            Some(StopReason::Other(reason)) if reason == "insufficient_system_resource" => {
                Err(Fault::Passing(reason, None))
            }
            Some(StopReason::MaxTokens(_)) => {
                Err(Fault::Final("the reply was cut short; raise `max_tokens`".to_owned()))
            }
            Some(StopReason::Completed(_)) | None if text.trim().is_empty() => {
                Err(Fault::Passing("the reply is empty".to_owned(), Some(Duration::ZERO)))
            }
            Some(StopReason::Completed(_)) | None => Ok(text),
            Some(_) => Err(Fault::Final("the provider filtered or refused the reply".to_owned())),
        }
    }

    /// The last value says that the model refused.
    async fn exchange(
        &self,
        request: ChatRequest,
        options: &ChatOptions,
    ) -> genai::Result<(MessageContent, Option<StopReason>, Usage, bool)> {
        if !self.must_stream.load(Ordering::Relaxed) {
            let reply = self.client.exec_chat(self.target.clone(), request, Some(options)).await?;
            let refused = reply.captured_raw_body.is_some_and(|body| {
                body.pointer("/choices/0/message/refusal").is_some_and(|text| text.as_str() > Some(""))
            });
            return Ok((reply.content, reply.stop_reason, reply.usage, refused));
        }
        let mut stream = self.client.exec_chat_stream(self.target.clone(), request, Some(options)).await?.stream;
        while let Some(event) = stream.next().await {
            if let ChatStreamEvent::End(end) = event? {
                return Ok((
                    end.captured_content.unwrap_or_default(),
                    end.captured_stop_reason,
                    end.captured_usage.unwrap_or_default(),
                    false,
                ));
            }
        }
        Ok(Default::default())
    }

    fn fault(&self, error: &genai::Error, had_temperature: bool) -> Fault {
        use genai::Error::{HttpError, WebModelCall, WebStream};
        use genai::webc::Error::{Reqwest, ResponseFailedStatus};
        let (status, body, headers) = match error {
            HttpError { status, body, headers, .. }
            | WebModelCall { webc_error: ResponseFailedStatus { status, body, headers }, .. } => {
                (status.as_u16(), body.to_lowercase(), headers)
            }
            WebStream { error, .. } if let Some(inner) = error.downcast_ref() => {
                return self.fault(inner, had_temperature);
            }
            WebStream { .. } | WebModelCall { webc_error: Reqwest(_), .. } => {
                return Fault::Passing("the server cannot be reached".to_owned(), None);
            }
            _ => {
                return Fault::Final(
                    "the reply is not in the provider's format, or its Content-Type is not JSON".to_owned(),
                );
            }
        };
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
        let name = format!("HTTP {status}");
        match (status, headers.get("x-should-retry").map(|value| value == "true")) {
            (400 | 413, _) if says(&OVERFLOWS) || status == 413 => Fault::Overflow,
            (400, _) if had_temperature && says(&["temperature"]) => {
                self.takes_temperature.store(false, Ordering::Relaxed);
                Fault::Passing(name, Some(Duration::ZERO))
            }
            (400, _) if says(&["stream mode"]) => {
                self.must_stream.store(true, Ordering::Relaxed);
                Fault::Passing(name, Some(Duration::ZERO))
            }
            // DashScope uses the same code for mere throttling.
            (429, _) if says(&BILLING) && self.provider != Provider::Qwen => {
                Fault::Final(format!("{name}: the account has no credit"))
            }
            (_, Some(true)) | (408 | 409 | 429 | 500.., None) => Fault::Passing(name, retry_after(headers)),
            _ => Fault::Final(name),
        }
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let seconds = |name, scale: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * scale).ok();
    let date = || httpdate::parse_http_date(text("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(date)
}
