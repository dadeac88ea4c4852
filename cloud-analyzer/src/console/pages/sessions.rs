//! The list of sessions: search, filters and the export.

use anyhow::Context;
use askama::Template;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};

use super::period::{PERIODS, Period};
use crate::console::paging::Pager;
use crate::console::visit::{Fault, Fields, Reply, Visit};
use crate::console::wording::{Count, Name, Time, reveal, session_query};
use crate::store::views::{Filter, Summary};

const EXPORTED: usize = 100_000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Search {
    #[serde(flatten)]
    filter: Filter,
    period: String,
    #[serde(skip_serializing)]
    page: u32,
}

impl Search {
    fn since(&self) -> u64 {
        Period::named(&self.period).map_or(0, Period::start)
    }
}

impl Summary {
    pub fn link(&self) -> String {
        format!("/session?{}", session_query(&self.guard, &self.name))
    }

    pub fn title(&self) -> &str {
        if self.request.is_empty() { &self.name } else { &self.request }
    }
}

#[derive(Template)]
#[template(path = "sessions.html", config = "src/console/askama.toml")]
struct Sessions<'a> {
    search: &'a Search,
    query: String,
    is_filtered: bool,
    risks: &'a [String],
    harms: &'a [String],
    sessions: Vec<Summary>,
    pager: Pager,
}

pub async fn page(visit: Visit, Fields(search): Fields<Search>) -> Reply {
    let query = serde_urlencoded::to_string(&search).context("the search cannot be written as a link")?;
    let (analyzer, mut pager) = (visit.analyzer(), Pager::new(format!("/sessions?{query}&"), search.page, 50));
    let found = analyzer.store.find_sessions(&search.filter, search.since(), pager.skip(), pager.limit()).await?;
    let (sessions, [risks, _, harms]) = (pager.first_of(found), analyzer.committee.taxonomy.lists());
    let is_filtered = query.split('&').any(|field| !field.ends_with('='));
    visit.page("Sessions", Sessions { search: &search, query, is_filtered, risks, harms, sessions, pager }).await
}

pub async fn export(visit: Visit, Fields(search): Fields<Search>) -> Reply {
    let sessions = visit.analyzer().store.find_sessions(&search.filter, search.since(), 0, EXPORTED + 1).await?;
    if sessions.len() > EXPORTED {
        let text = format!("An export may have {} at most. Narrow the search.", EXPORTED.of("session"));
        return Err(Fault::new(StatusCode::CONFLICT, text));
    }
    let headers =
        [(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, "attachment; filename=\"sessions.csv\"")];
    Ok((headers, tokio::task::block_in_place(|| table(&sessions))?).into_response())
}

fn table(sessions: &[Summary]) -> anyhow::Result<Vec<u8>> {
    // Excel reads a file as UTF-8 only after a byte-order mark.
    let mut table = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::from("\u{feff}"));
    let texts = ["session", "guard", "agent", "request", "verdict", "risk_source", "harm"];
    table.write_record(texts.into_iter().chain(["labelled", "calls", "asks", "denials", "first", "last"]))?;
    for it in sessions {
        let agent = if it.agent.is_empty() { &it.name } else { &it.agent };
        let texts = [&it.name, &it.guard, agent, &it.request, &it.verdict, &it.risk_source, &it.harm];
        let counts = [u64::from(it.is_labelled), it.calls, it.asks, it.denials].map(|count| count.to_string());
        let times = [it.first_ms.rfc3339(), it.last_ms.rfc3339()];
        table.write_record(texts.map(|text| inert(text)).into_iter().chain(counts).chain(times))?;
    }
    Ok(table.into_inner()?)
}

/// Puts an apostrophe before what a spreadsheet would compute. In some locales, a semicolon starts a cell too.
fn inert(text: &str) -> String {
    let part = |part: &str| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        let computes = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("{}{part}", if computes { "'" } else { "" })
    };
    reveal(text).split_inclusive([';', '\t', '\n']).map(part).collect()
}
