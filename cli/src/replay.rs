//! `replay`: decides recorded runs, in process or through the running guard.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use callwarden_client::{Client, Decision, Error, Options, Screening, Session};
use callwarden_engine::{DEFAULT_ROLE, Event, Policy, Reply, Run, Setup, Verdict, excerpt, rule};
use callwarden_proto::v1::record::Event as Wire;
use callwarden_runtime::{Home, now, random_hex};
use callwarden_transcript::Transcript;
use callwarden_wire::{decision_to, record_event, screening_to, verdict_from};
use rayon::prelude::*;
use serde::Serialize;

use crate::output::{self, Format, line, verdict_line};
use crate::recordings::Recordings;

/// Runs that are decided side by side before their lines are printed.
const BATCH: usize = 256;

#[derive(clap::Args)]
pub struct Flags {
    /// OpenAI chat, OpenAI Responses or Anthropic transcripts, as JSON or JSON Lines. - is standard input
    file: PathBuf,
    /// The policy to decide by [default: the built-in one]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The role to decide for [default: default]
    #[arg(long, value_name = "NAME")]
    role: Option<String>,
    /// Send the runs through the running guard, under its policy and roles
    #[arg(long, conflicts_with_all = ["policy", "role"])]
    live: bool,
    #[command(flatten)]
    connection: crate::background::Connection,
}

enum Answer {
    Noted,
    Decision(Box<Decision>),
    Screening(Screening),
}

#[derive(Default, Serialize)]
struct Outcome {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<String>,
    calls: Vec<Decided>,
    sanitized: Vec<String>,
}

#[derive(Serialize)]
struct Decided {
    id: String,
    tool: String,
    verdict: Verdict,
    rule: String,
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    observed: Option<Verdict>,
    /// The reduced arguments of a degraded call.
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    drop_results: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    decision_id: String,
    policy_version: u64,
    #[serde(skip)]
    took: Duration,
}

impl Outcome {
    fn add(&mut self, event: &Event, answer: Answer, took: Duration) {
        match (event, answer) {
            (Event::Call(call), Answer::Decision(decision)) => self.calls.push(Decided {
                id: call.id.clone(),
                tool: call.tool.clone(),
                verdict: verdict_from(decision.verdict()),
                observed: (decision.observed != 0).then(|| verdict_from(decision.observed())),
                arguments: (!decision.arguments_json.is_empty()).then(|| output::arguments(&decision.arguments_json)),
                rule: decision.rule,
                reason: decision.reason,
                drop_results: decision.drop_results,
                decision_id: decision.id,
                policy_version: decision.policy_version,
                took,
            }),
            (Event::Result(result), Answer::Screening(screening)) if screening.replacement.is_some() => {
                self.sanitized.push(result.call_id.clone());
            }
            _ => {}
        }
    }
}

#[derive(Default)]
struct Totals {
    runs: usize,
    verdicts: BTreeMap<Verdict, usize>,
    times: Vec<Duration>,
}

pub async fn run(home: &Home, format: Format, flags: Flags) -> Result<ExitCode> {
    let recordings = Recordings::read(&flags.file)?;
    let (records, mut progress) = recordings.records()?;
    let mut totals = Totals::default();
    let mut print = |outcome| totals.print(format, outcome);
    if flags.live {
        let client = flags.connection.client(home)?;
        let batch = random_hex::<4>()?;
        for (number, record) in (1..).zip(&records) {
            let outcome = match record.parse() {
                Ok(run) => Ok(live(&client, format!("replay-{batch}-{number}:{}", excerpt(&run.id, 48)), run).await?),
                Err(bad) => Err(bad),
            };
            progress.done(outcome, &mut print)?;
        }
    } else {
        let (policy, role) =
            (crate::policy::load(flags.policy.as_deref())?, flags.role.as_deref().unwrap_or(DEFAULT_ROLE));
        if let Err(fault) = policy.check_role(role) {
            output::note(format!("warning: every call will be denied: {fault}"));
        }
        for batch in records.chunks(BATCH) {
            let outcomes: Vec<_> =
                batch.par_iter().map(|record| record.parse().map(|run| in_process(&policy, role, run))).collect();
            outcomes.into_iter().try_for_each(|outcome| progress.done(outcome, &mut print))?;
        }
    }
    Ok(progress.finish(&totals.summary()))
}

fn in_process(policy: &Policy, role: &str, transcript: Transcript) -> Outcome {
    let (mut run, time) = (Run::new(policy, &transcript.id, role), now());
    let mut outcome = Outcome { id: transcript.id.clone(), ..Outcome::default() };
    for event in &transcript.events {
        let started = Instant::now();
        let answer = match run.feed(event, time) {
            Reply::Decision(decision) => Answer::Decision(Box::new(decision_to(*decision))),
            Reply::Screening(screening) => Answer::Screening(screening_to(screening)),
            Reply::Noted | Reply::Tools(_) => Answer::Noted,
        };
        outcome.add(event, answer, started.elapsed());
    }
    outcome
}

async fn live(client: &Client, session: String, transcript: Transcript) -> Result<Outcome> {
    let mut outcome = Outcome { id: transcript.id, session: Some(session.clone()), ..Outcome::default() };
    // Each run is an agent of its own, so that it neither meets nor uses up a real agent's limits.
    let setup = Event::Setup(Setup { agent: Some(session.clone()), ..Setup::default() });
    let session = client.session(session);
    for event in std::iter::once(&setup).chain(&transcript.events) {
        let (request, started) = (event.clone(), Instant::now());
        let answer = report(&session, request).await.map_err(|error| anyhow!("run {}: {error:#}", outcome.id))?;
        outcome.add(event, answer, started.elapsed());
    }
    Ok(outcome)
}

/// A request too large for the guard to read gets the answer that it gives to one that is merely too large to check.
async fn report(session: &Session, event: Event) -> Result<Answer, Error> {
    let is_call = matches!(event, Event::Call(_));
    let answer = match record_event(event) {
        Wire::Setup(setup) => session.set_up(setup).await.map(|()| Answer::Noted),
        Wire::Message(message) => session.message(message).await.map(Answer::Screening),
        Wire::Tools(list) => session.tools(list.tools).await.map(|_| Answer::Noted),
        Wire::Call(checked) => {
            let decision = session.decide(checked.call.unwrap_or_default(), &Options::default()).await;
            decision.map(Box::new).map(Answer::Decision)
        }
        Wire::Result(result) => session.screening(result).await.map(Answer::Screening),
        _ => Ok(Answer::Noted),
    };
    match answer {
        Err(error @ Error::TooLarge) if is_call => {
            let refusal = callwarden_engine::Decision::refusal(rule::INVALID_CALL, error.to_string());
            Ok(Answer::Decision(Box::new(decision_to(refusal))))
        }
        Err(error @ Error::TooLarge) => {
            Ok(Answer::Screening(Screening { replacement: Some(error.to_string()), ..Screening::default() }))
        }
        other => other,
    }
}

impl Totals {
    fn print(&mut self, format: Format, outcome: Outcome) -> Result<()> {
        self.runs += 1;
        for call in &outcome.calls {
            *self.verdicts.entry(call.verdict).or_default() += 1;
            self.times.push(call.took);
        }
        if format == Format::Json {
            return output::json(&outcome);
        }
        line(&outcome.id)?;
        for Decided { id, tool, verdict, rule, reason, observed, .. } in &outcome.calls {
            let why = if *verdict == Verdict::Allow && observed.is_none() {
                String::new()
            } else {
                format!("  {rule}: {reason}")
            };
            let cleaned = if outcome.sanitized.contains(id) { "  (result sanitized)" } else { "" };
            verdict_line("  ", *verdict, format!("{id} {tool}{cleaned}{why}"))?;
        }
        Ok(())
    }

    fn summary(&mut self) -> String {
        self.times.sort();
        let verdicts: Vec<String> =
            self.verdicts.iter().map(|(verdict, count)| format!(", {count} {verdict}")).collect();
        let at = |percent: usize| {
            self.times.get((self.times.len() * percent).div_ceil(100).saturating_sub(1)).map_or(0, Duration::as_micros)
        };
        let times = format!("p50 {} µs, p99 {} µs, max {} µs", at(50), at(99), at(100));
        format!("Runs: {}. Calls: {}{}. Decision time: {times}.", self.runs, self.times.len(), verdicts.concat())
    }
}
