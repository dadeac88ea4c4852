//! The overview: what was decided, what went wrong, and how the fleet is doing.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use askama::Template;
use callwarden_proto::v1::ListGuardsRequest;
use callwarden_proto::v1::fleet_server::Fleet as _;
use serde::Deserialize;

use super::fleet::Health;
use super::period::{DAY, PERIODS, Period, USUAL};
use crate::console::charts::{self, Bar, Columns};
use crate::console::visit::{Fields, Reply, Visit};
use crate::console::wording::{Count, Name, Time, encoded, share};
use crate::service::Operators;
use crate::store::views::{Filter, Summary};

/// From the bottom of a column up, so that the rare verdicts share a baseline.
const VERDICTS: [&str; 4] = ["deny", "ask", "degrade", "allow"];
const RANKED: usize = 6;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    period: String,
}

#[derive(Template)]
#[template(path = "overview.html", config = "src/console/askama.toml")]
struct Overview {
    period: &'static Period,
    is_new: bool,
    /// In the order of [`VERDICTS`].
    totals: [u64; 4],
    chart: Columns,
    rules: Vec<Bar>,
    sessions: u64,
    unsafe_sessions: u64,
    risks: Vec<Bar>,
    harms: Vec<Bar>,
    asks: u64,
    questions: Vec<Bar>,
    health: Health,
    latest: Vec<Summary>,
}

impl Overview {
    fn calls(&self) -> u64 {
        self.totals.iter().sum()
    }

    /// Each verdict, its calls and their share, from the most lenient.
    fn legend(&self) -> Vec<(&str, u64, String)> {
        VERDICTS
            .into_iter()
            .zip(self.totals)
            .rev()
            .map(|(name, count)| (name, count, share(count, self.calls())))
            .collect()
    }

    fn held(&self) -> (u64, String) {
        let [denied, asked, ..] = self.totals;
        (denied + asked, share(denied + asked, self.calls()))
    }

    fn unsafe_share(&self) -> String {
        share(self.unsafe_sessions, self.sessions)
    }

    fn asks_per_session(&self) -> f64 {
        self.asks as f64 / self.sessions.max(1) as f64
    }
}

pub async fn page(visit: Visit, Fields(wanted): Fields<Wanted>) -> Reply {
    let (period, store) = (Period::named(&wanted.period).unwrap_or(&USUAL), &visit.analyzer().store);
    let (since, everything) = (period.start(), Filter::default());
    let only_unsafe = Filter { verdict: "unsafe".to_owned(), ..Filter::default() };
    let (decisions, rules, labelled, sessions, questions, latest, any) = tokio::try_join!(
        store.decisions(period.span, since, period.width),
        store.rule_uses(period.span, since),
        store.unsafe_sessions(since),
        store.active_sessions(since),
        store.questions(since),
        store.find_sessions(&only_unsafe, since, 0, 5),
        store.find_sessions(&everything, 0, 0, 1),
    )?;
    let guards = visit.run(Operators::list_guards, ListGuardsRequest::default()).await?.guards;
    let objections = rules.into_iter().filter(|it| it.verdict != "allow" && it.decided > 0).take(RANKED);
    let calls = |verdict| decisions.iter().filter(|(_, own, _)| own == verdict).map(|(.., count)| count).sum();
    let overview = Overview {
        period,
        is_new: any.is_empty(),
        totals: VERDICTS.map(calls),
        chart: over_time(period, since, &decisions),
        rules: charts::bars(objections.map(|it| Bar::new(it.rule, it.decided, &it.verdict, None))),
        sessions,
        unsafe_sessions: labelled.iter().map(|(_, count)| count).sum(),
        risks: ranking(period, "risk_source", labelled.iter().map(|([risk, _], count)| (risk, *count))),
        harms: ranking(period, "harm", labelled.iter().map(|([_, harm], count)| (harm, *count))),
        asks: questions.iter().map(|(asks, sessions)| asks * sessions).sum(),
        questions: spread(sessions, &questions),
        health: Health::of(&guards),
        latest,
    };
    visit.page("Overview", overview).await
}

fn over_time(period: &Period, since: u64, decisions: &[(u64, String, u64)]) -> Columns {
    let stack = |place: u64| {
        let count = |verdict| decisions.iter().find(|it| it.0 == place && it.1 == verdict).map_or(0, |it| it.2);
        let start = since + place * period.width;
        let (time, part) = (start.utc(), if period.tick < DAY { 11..16 } else { 5..10 });
        let tick = time.get(part).filter(|_| start.is_multiple_of(period.tick)).unwrap_or_default().to_owned();
        (time, tick, VERDICTS.map(count))
    };
    charts::columns(VERDICTS, (0..period.columns).map(stack).collect())
}

fn ranking<'a>(period: &Period, field: &str, counts: impl Iterator<Item = (&'a String, u64)>) -> Vec<Bar> {
    let mut sums = BTreeMap::<_, u64>::new();
    counts.for_each(|(label, count)| *sums.entry(label).or_default() += count);
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|(_, count)| Reverse(*count));
    charts::bars(sums.into_iter().take(RANKED).map(|(label, count)| {
        let link = format!("/sessions?verdict=unsafe&period={}&{field}={}", period.key, encoded(label));
        match label.trim_end_matches("_harm") {
            "" => Bar::new("Not named", count, "quiet", None),
            name => Bar::new(name.spoken(), count, "accent", Some(link)),
        }
    }))
}

/// Sessions by how many questions they put to a person.
fn spread(sessions: u64, questions: &[(u64, u64)]) -> Vec<Bar> {
    let within = |least, most| questions.iter().filter(|it| (least..=most).contains(&it.0)).map(|it| it.1).sum();
    let none = Bar::new("None", sessions.saturating_sub(within(1, u64::MAX)), "quiet", None);
    let some = [("1", 1, 1), ("2", 2, 2), ("3 to 5", 3, 5), ("6 or more", 6, u64::MAX)];
    charts::bars(
        [none].into_iter().chain(some.map(|(name, least, most)| Bar::new(name, within(least, most), "ask", None))),
    )
}
