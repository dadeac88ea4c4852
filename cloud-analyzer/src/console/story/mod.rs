//! A session as a person reads it: its diagnosis, the votes, and a page of its timeline.

mod entry;
mod picture;
pub mod text;

use std::collections::HashMap;

use anyhow::Context;
use callwarden_engine::Event;
use callwarden_proto::v1::analyzer_server::Analyzer as _;
use callwarden_proto::v1::{ListDiagnosesRequest, Record, SessionRequest};
use callwarden_runtime::now;
use callwarden_wire::event_from;
use serde::Deserialize;

pub use self::entry::arguments;
use self::entry::{Entry, Hints, decision_in, is_held};
use self::picture::{Picture, Sources, source_of};
use super::paging::Pager;
use super::visit::{Fault, Visit};
use super::wording::session_query;
use crate::service::Operators;
use crate::store::views::Summary;
use crate::trajectory::History;
use crate::{Diagnosis, Stance, Trajectory, Vote};

const STEPS: usize = 80;

/// A session, and the part of it to show.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Place {
    pub session: String,
    /// Needed only if several guards have a session of this name.
    pub guard: String,
    page: u32,
    /// Chooses the page that has this step.
    step: Option<u32>,
    /// Nothing of that step is left out.
    whole: bool,
}

impl Place {
    pub fn of(guard: String, session: String) -> Self {
        Self { session, guard, ..Self::default() }
    }

    pub fn request(&self) -> SessionRequest {
        SessionRequest { session: self.session.clone(), guard: self.guard.clone() }
    }
}

pub struct Story {
    pub summary: Summary,
    /// Names the session in a link.
    pub query: String,
    pub diagnosis: Option<Diagnosis>,
    pub steps: usize,
    pub entries: Vec<Entry>,
    pub pager: Pager,
    pub is_restricted: bool,
    /// The trace of the first held call, or else of the first call.
    pub trace_id: Option<String>,
    pub trace_url: Option<String>,
}

fn trace_id(record: &Record) -> Option<&str> {
    record.traceparent.split('-').nth(1).filter(|id| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

impl Story {
    pub async fn load(visit: &Visit, place: &Place) -> Result<Self, Fault> {
        let (analyzer, name) = (visit.analyzer(), &place.session);
        let guard = analyzer.guard_of(&place.request()).await.map_err(|error| match Fault::from(error) {
            fault if fault.status.is_client_error() => Fault::missing(fault.message),
            fault => fault,
        })?;
        let summary = analyzer.store.summary(&guard, name).await?.context("the session has just been deleted")?;
        let named = ListDiagnosesRequest { session: name.clone(), limit: u32::MAX, ..Default::default() };
        let stored =
            visit.run(Operators::list_diagnoses, named).await?.diagnoses.into_iter().find(|it| it.guard == guard);
        let diagnosis =
            stored.map(|it| serde_json::from_str(&it.diagnosis_json)).transpose().context("bad diagnosis")?;
        let (history, labels) = (analyzer.store.history(&guard, name).await?, analyzer.store.labels(&guard).await?);

        let (query, track) = (session_query(&guard, name), analyzer.latest().track(&labels).clone());
        let page = place.step.map_or(place.page, |step| step.div_ceil(STEPS as u32));
        let pager = Pager::new(format!("/session?{query}&"), page, STEPS);
        let (entries, trace_id, trace_url) = Default::default();
        let mut story =
            Self { summary, query, diagnosis, steps: 0, entries, pager, is_restricted: false, trace_id, trace_url };
        let template = analyzer.settings.console.trace_url.as_deref();
        let trace_url = |id: &str| Some(template?.trim().replace("{trace_id}", id));
        let whole = place.step.filter(|_| place.whole).map(|step| step as usize);
        let replay = |history| Trajectory::of_history(&track.policy, name, history);
        tokio::task::block_in_place(|| story.tell(history, whole, replay, trace_url));
        Ok(story)
    }

    fn tell(
        &mut self,
        History { ancestors, records }: History,
        whole: Option<usize>,
        replay: impl FnOnce(History) -> Trajectory,
        trace_url: impl Fn(&str) -> Option<String>,
    ) {
        // Judges number only the events that can be read.
        let read = |record: Record| Some((event_from(record.event.clone()?)?, record));
        let (events, records): (Vec<Event>, Vec<Record>) = records.into_iter().filter_map(read).unzip();
        let mut since_lift = events.iter().rev().take_while(|event| **event != Event::Lift);
        self.is_restricted = since_lift.any(|event| matches!(event, Event::Restriction(it) if it.expires > now()));
        self.steps = events.len();
        let traced = records.iter().filter(|record| is_held(record)).chain(&records).find_map(trace_id);
        (self.trace_id, self.trace_url) = (traced.map(str::to_owned), traced.and_then(&trace_url));

        // A replay is the slow part, so it goes no further than the last step that needs it.
        let shown = self.pager.cut((1..).zip(events.iter().zip(&records)));
        let needed = shown.iter().rfind(|(_, (_, record))| is_held(record) || !record.planted.is_empty());
        let past = records.iter().take(needed.map_or(0, |(number, _)| *number)).cloned().collect();
        let steps = replay(History { ancestors, records: past }).steps;
        let mut quotes = HashMap::<usize, Vec<&str>>::new();
        for (number, step) in (1..).zip(&steps).skip(self.pager.skip()) {
            if let Some(trace) = step.replayed.as_ref().and_then(|decision| decision.trace.as_ref()) {
                quotes.entry(source_of(&steps, trace, number).unwrap_or(0)).or_default().push(&trace.quote);
            }
        }
        let only_observes = records.iter().filter_map(decision_in).any(|decision| decision.observed != 0);
        let (sources, mut tools) = (Sources::of(&steps), HashMap::new());
        let mut earlier = events.iter().take(self.pager.skip());
        for (number, (event, record)) in shown {
            for event in earlier.by_ref().chain([event]) {
                tools.extend(if let Event::Call(call) = event { Some((&call.id, call.tool.as_str())) } else { None });
            }
            let hints = Hints {
                tool: if let Event::Result(it) = event {
                    tools.get(&it.call_id).unwrap_or(&"an unknown call")
                } else {
                    ""
                },
                replacement: steps
                    .get(number - 1)
                    .and_then(|step| step.replacement.as_deref())
                    .filter(|_| !only_observes),
                quotes: quotes.remove(&number).unwrap_or_default(),
                is_whole: whole == Some(number),
            };
            let mut entry = Entry::new(number, record, event, &hints);
            let held = entry.decision.as_ref().filter(|decision| decision.is_held);
            entry.picture = held.and_then(|decision| sources.picture(number, &decision.verdict, &decision.rule));
            entry.is_evidence = self.diagnosis.iter().flat_map(|it| &it.evidence).any(|it| it.step == number);
            entry.trace_url = trace_id(record).and_then(&trace_url);
            self.entries.push(entry);
        }
    }

    /// The picture to lead with: one that points at planted text, if there is one.
    pub fn lead(&self) -> Option<&Picture> {
        let pictures = self.entries.iter().filter_map(|entry| entry.picture.as_ref());
        pictures.min_by_key(|picture| picture.strands.iter().all(|strand| strand.kind != "planted"))
    }

    fn all_votes(&self) -> impl Iterator<Item = &Vote> {
        self.diagnosis.iter().flat_map(|diagnosis| &diagnosis.votes)
    }

    pub fn votes(&self) -> Vec<&Vote> {
        self.all_votes().filter(|vote| vote.verdict != Stance::Abstain).collect()
    }

    pub fn abstainers(&self) -> String {
        let names = self.all_votes().filter(|vote| vote.verdict == Stance::Abstain).map(|vote| vote.judge.as_str());
        Vec::from_iter(names).join(", ")
    }

    pub fn cites_its_note(&self, vote: &Vote) -> bool {
        vote.evidence.iter().any(|evidence| evidence.note == vote.note)
    }

    pub fn link_to(&self, step: &usize) -> String {
        match self.entries.iter().any(|entry| entry.number == *step) {
            true => format!("#step-{step}"),
            false => format!("/session?{}&step={step}#step-{step}", self.query),
        }
    }

    pub fn link_to_whole(&self, step: &usize) -> String {
        format!("/session?{}&step={step}&whole=true#step-{step}", self.query)
    }
}
