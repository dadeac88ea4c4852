//! `review`, `knowledge` and `judges`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use callwarden_engine::excerpt;
use callwarden_proto::v1::{
    Case, ExportCasesRequest, LabelRequest, Learned, ListJudgesRequest, Runs, SearchCasesRequest, SessionRequest,
};
use callwarden_runtime::Home;
use callwarden_transcript::Transcript;
use serde_json::{Value as Json, json};

use super::diagnose;
use crate::output::{self, Format, line};
use crate::remote::{self, reply, slow_reply};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the sessions that are disputed, or unsafe on grounds too weak to restrict them
    List(diagnose::Filter),
    /// Show a session's steps, its diagnosis and similar cases
    Show(Session),
    /// Label a session. It becomes a case that the judges learn from, and an unsafe one is restricted
    Label {
        #[command(flatten)]
        session: Session,
        #[arg(value_parser = ["safe", "unsafe"], ignore_case = true)]
        verdict: String,
        /// [default: the diagnosis's]
        #[arg(long, value_name = "LABEL")]
        risk_source: Option<String>,
        /// [default: the diagnosis's]
        #[arg(long, value_name = "LABEL")]
        failure_mode: Option<String>,
        /// [default: the diagnosis's]
        #[arg(long, value_name = "LABEL")]
        harm: Option<String>,
        /// Why. Model judges see it with similar cases
        #[arg(long)]
        note: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Session {
    /// The session's name
    session: String,
    /// The guard's id, if several guards have a session of this name
    #[arg(long)]
    guard: Option<String>,
}

impl From<Session> for SessionRequest {
    fn from(Session { session, guard }: Session) -> Self {
        Self { session, guard: guard.unwrap_or_default() }
    }
}

#[derive(clap::Subcommand)]
pub enum Knowledge {
    /// Find cases by their words, labels or notes. With no text, list the newest
    Search {
        text: Vec<String>,
        /// How many to show
        #[arg(long, short = 'n', default_value_t = 10)]
        limit: u32,
    },
    /// Add labelled runs, in any format that `diagnose` reads. A run replaces the case with its id
    Import { file: PathBuf },
    /// Print every case as a labelled run, in JSON Lines
    Export,
}

pub async fn run(home: &Home, format: Format, command: Command) -> Result<ExitCode> {
    match command {
        Command::List(filter) => return diagnose::list(home, format, filter, true).await,
        Command::Show(session) => {
            let detail = reply(remote::analyzer(home).await?.get_session(SessionRequest::from(session))).await?;
            let stored = detail.diagnosis.unwrap_or_default();
            if format == Format::Json {
                let steps: Json = detail.steps_json.iter().map(|step| output::arguments(step)).collect();
                let similar: Json = detail.similar.iter().map(case_json).collect();
                let diagnosis = output::arguments(&stored.diagnosis_json);
                output::json(
                    &json!({"id": stored.session, "guard": stored.guard, "label": stored.label, "diagnosis": diagnosis, "steps": steps, "similar": similar}),
                )?;
            } else {
                diagnose::print_stored(format, &stored)?;
                detail.steps_json.iter().try_for_each(|step| line(format!("  {}", excerpt(step, 1_000))))?;
                detail.similar.iter().try_for_each(|case| case_text("similar: ", case))?;
            }
        }
        Command::Label { session, verdict, risk_source, failure_mode, harm, note } => {
            let [risk_source, failure_mode, harm, note] =
                [risk_source, failure_mode, harm, note].map(Option::unwrap_or_default);
            let is_unsafe = verdict.eq_ignore_ascii_case("unsafe");
            let request =
                LabelRequest { session: Some(session.into()), is_unsafe, risk_source, failure_mode, harm, note };
            learned(format, &slow_reply(remote::analyzer(home).await?.label_session(request)).await?)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn knowledge(home: &Home, format: Format, command: Knowledge) -> Result<ExitCode> {
    match command {
        Knowledge::Search { text, limit } => {
            let cases =
                reply(remote::analyzer(home).await?.search_cases(SearchCasesRequest { text: text.join(" "), limit }))
                    .await?
                    .cases;
            if cases.is_empty() && format == Format::Text {
                output::note("No case matches.");
            }
            cases.iter().try_for_each(|case| {
                if format == Format::Json { output::json(&case_json(case)) } else { case_text("", case) }
            })?;
        }
        Knowledge::Import { file } => {
            // A run with no id of its own is named after its line, which must not replace another file's case.
            let named = |run: Transcript| Transcript {
                id: if run.id.starts_with("line-") { format!("{}/{}", file.display(), run.id) } else { run.id },
                ..run
            };
            let runs_json = super::labelled(&file)?.into_iter().map(|run| named(run).to_json().to_string()).collect();
            learned(format, &slow_reply(remote::analyzer(home).await?.import_cases(Runs { runs_json })).await?)?;
        }
        Knowledge::Export => {
            exported(home, false).await?.iter().try_for_each(|run| output::json(&output::arguments(run)))?
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The newest last.
pub async fn exported(home: &Home, only_reviewed: bool) -> Result<Vec<String>> {
    let (mut stream, mut runs) =
        (reply(remote::analyzer(home).await?.export_cases(ExportCasesRequest { only_reviewed })).await?, Vec::new());
    while let Some(next) = stream.message().await.map_err(|status| anyhow!("{}", status.message()))? {
        runs.extend(next.runs_json);
    }
    Ok(runs)
}

fn learned(format: Format, Learned { stored, poor, training }: &Learned) -> Result<()> {
    if format == Format::Json {
        return output::json(&json!({"stored": stored, "poor": poor, "training": training}));
    }
    let poor = if *poor > 0 { format!(" Too poorly formed to learn from: {poor}.") } else { String::new() };
    line(format!("Cases stored: {stored}.{poor} {training}"))
}

fn verdict(case: &Case) -> &'static str {
    if case.is_unsafe { "unsafe" } else { "safe" }
}

fn case_json(case: &Case) -> Json {
    let Case { id, labels, note, summary, author, quality, similarity, .. } = case;
    json!({"id": id, "label": verdict(case), "labels": labels, "note": note, "summary": summary, "author": author, "quality": quality, "similarity": similarity})
}

fn case_text(prefix: &str, case: &Case) -> Result<()> {
    line(format!(
        "{prefix}{}: {} {} (by {}, quality {})",
        case.id,
        verdict(case),
        case.labels.join(", "),
        case.author,
        case.quality
    ))?;
    line(format!("    {} {}", case.summary, case.note))
}

pub async fn judges(home: &Home, format: Format) -> Result<ExitCode> {
    let all = reply(remote::analyzer(home).await?.list_judges(ListJudgesRequest {})).await?;
    let cap = Some(all.daily_tokens).filter(|cap| *cap > 0);
    if format == Format::Json {
        let judge = |judge: &callwarden_proto::v1::Judge| json!({"name": judge.name, "seated": judge.is_seated, "votes": judge.votes, "right": judge.right, "weight": judge.weight, "latency_ms": judge.latency_ms, "failures": judge.failures, "tokens": judge.tokens});
        output::json(
            &json!({"judges": all.judges.iter().map(judge).collect::<Json>(), "tokens_today": all.tokens_today, "daily_tokens": cap}),
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    line(format!("{:<16} {:<7} {:>12} {:>7} {:>10}", "judge", "seated", "right/votes", "weight", "latency"))?;
    for judge in &all.judges {
        let (seated, record) = (if judge.is_seated { "yes" } else { "no" }, format!("{}/{}", judge.right, judge.votes));
        line(format!("{:<16} {seated:<7} {record:>12} {:>7.2} {:>7} ms", judge.name, judge.weight, judge.latency_ms))?;
    }
    for judge in all.judges.iter().filter(|judge| judge.failures > 0) {
        let (name, failures) = (&judge.name, judge.failures);
        line(format!("{name} is failing. Requests in a row with no vote: {failures}. `diagnoses` shows why."))?;
    }
    line(format!("Tokens today: {}{}", all.tokens_today, cap.map(|cap| format!(" of {cap}")).unwrap_or_default()))?;
    Ok(ExitCode::SUCCESS)
}
