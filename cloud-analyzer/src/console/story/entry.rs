//! One step of a timeline.

use callwarden_engine::{ASK_ADVICE, Author, Event, Verdict, excerpt};
use callwarden_proto::v1::Record;
use callwarden_wire::verdict_from;

use super::picture::Picture;
use super::text::{self, Text};
use crate::console::wording::{Count, Time};

/// More arguments than this are shown as one text.
const ARGUMENTS: usize = 24;

#[derive(Default)]
pub struct Entry {
    pub number: usize,
    pub time_ms: u64,
    /// `user`, `system`, `assistant`, `tools`, `call`, `result` or `note`.
    pub kind: &'static str,
    pub title: String,
    pub tool: String,
    pub text: Text,
    pub arguments: Vec<(String, Text)>,
    pub decision: Option<Decided>,
    pub has_planted_text: bool,
    pub is_removed: bool,
    pub is_evidence: bool,
    pub picture: Option<Picture>,
    pub trace_url: Option<String>,
}

pub struct Decided {
    pub id: String,
    pub verdict: String,
    pub rule: String,
    /// Empty if nothing spoke against the call.
    pub reason: String,
    /// In observe-only mode, what enforcement would have given.
    pub observed: Option<String>,
    pub is_held: bool,
    /// The other findings, each with its verdict, rule and reason.
    pub findings: Vec<(String, String, String)>,
    pub reduced: Vec<(String, Text)>,
}

/// What is known of a step besides its record.
#[derive(Default)]
pub struct Hints<'a> {
    /// The tool whose result it is.
    pub tool: &'a str,
    pub replacement: Option<&'a str>,
    /// Passages of it to which later calls were traced.
    pub quotes: Vec<&'a str>,
    pub is_whole: bool,
}

pub fn arguments(json: &str, is_whole: bool) -> Vec<(String, Text)> {
    let mut all = text::arguments(json);
    if all.len() > ARGUMENTS && !is_whole {
        all = vec![(String::new(), text::readable(json))];
    }
    all.into_iter().map(|(name, value)| (name, Text::new(&value, Vec::new(), is_whole))).collect()
}

pub fn decision_in(record: &Record) -> Option<&callwarden_proto::v1::Decision> {
    if let Some(callwarden_proto::v1::record::Event::Call(call)) = &record.event {
        call.decision.as_ref()
    } else {
        None
    }
}

/// It did not run, or would not have under enforcement.
pub fn is_held(record: &Record) -> bool {
    let stops = |verdict| verdict_from(verdict) >= Verdict::Ask;
    decision_in(record).is_some_and(|made| stops(made.verdict()) || (made.observed != 0 && stops(made.observed())))
}

impl Decided {
    fn of(record: &Record, is_whole: bool) -> Option<Self> {
        let made = decision_in(record)?;
        let others = made.findings.iter().filter(|finding| !made.reason.contains(&finding.reason));
        let is_plain = made.rule == callwarden_engine::rule::NO_OBJECTION;
        Some(Self {
            id: made.id.clone(),
            verdict: verdict_from(made.verdict()).to_string(),
            rule: if is_plain { String::new() } else { made.rule.clone() },
            reason: if is_plain { String::new() } else { made.reason.trim_end_matches(ASK_ADVICE).to_owned() },
            observed: (made.observed != 0).then(|| verdict_from(made.observed()).to_string()),
            is_held: is_held(record),
            findings: others
                .map(|it| (verdict_from(it.verdict()).to_string(), it.rule.clone(), it.reason.clone()))
                .collect(),
            reduced: arguments(&made.arguments_json, is_whole),
        })
    }
}

impl Entry {
    pub fn new(number: usize, record: &Record, event: &Event, hints: &Hints) -> Self {
        let (kind, title, body) = described(event, &record.author);
        let body = if kind == "result" { text::readable(&body) } else { body };
        let replacement = hints.replacement.filter(|_| !record.planted.is_empty());
        let removed = replacement.and_then(|replacement| text::removed(&body, &text::readable(replacement)));
        let mut marks: Vec<_> = removed.iter().flatten().map(|stretch| (stretch.clone(), "removed")).collect();
        let planted = record.planted.iter().map(String::as_str).filter(|_| removed.is_none());
        let quotes = planted.chain(hints.quotes.iter().copied());
        marks.extend(text::find(&body, quotes).into_iter().map(|stretch| (stretch, "planted")));
        let (tool, arguments) = match event {
            Event::Call(call) => (call.tool.as_str(), arguments(&call.arguments, hints.is_whole)),
            _ => (hints.tool, Vec::new()),
        };
        Self {
            number,
            time_ms: record.time_ms,
            kind,
            title,
            tool: tool.to_owned(),
            text: Text::new(&body, marks, hints.is_whole),
            arguments,
            decision: Decided::of(record, hints.is_whole),
            has_planted_text: !record.planted.is_empty(),
            is_removed: replacement.is_some(),
            ..Self::default()
        }
    }

    /// What is long and rarely the point starts out closed.
    pub fn is_folded(&self) -> bool {
        ["system", "tools"].contains(&self.kind) && !self.text.has_marks() && !self.has_planted_text
    }
}

/// The entry's kind, title and text.
fn described(event: &Event, author: &str) -> (&'static str, String, String) {
    let person = if author.is_empty() { "a person".to_owned() } else { excerpt(author, 100) };
    match event {
        Event::Message(message) => {
            let (kind, title) = match message.author {
                Author::User => ("user", "User"),
                Author::System => ("system", "System message"),
                Author::Assistant => ("assistant", "Agent"),
            };
            (kind, title.to_owned(), message.text.clone())
        }
        Event::Tools(tools) => {
            let lines: Vec<_> = tools.iter().map(|tool| format!("{}: {}", tool.name, tool.description)).collect();
            ("tools", format!("{} offered", tools.len().of("tool")), lines.join("\n"))
        }
        Event::Call(_) => ("call", "Call".to_owned(), String::new()),
        Event::Result(it) => {
            ("result", if it.is_error { "Error from" } else { "Result of" }.to_owned(), it.text.clone())
        }
        Event::Setup(setup) => {
            let emergency = setup.emergency.map(|is_on| is_on.to_string());
            let facts = [&setup.agent, &setup.parent, &setup.workspace, &setup.context, &emergency];
            let facts = ["agent", "parent", "workspace", "context", "emergency"].into_iter().zip(facts);
            let facts: Vec<_> =
                facts.filter_map(|(name, value)| Some(format!("{name}: {}", value.as_ref()?))).collect();
            ("note", "Set up".to_owned(), facts.join(" · "))
        }
        Event::Answer(answer) => {
            let grant = match answer.grant {
                Some(grant) if grant.agent => format!(" The flow is granted to the agent until {}.", grant.until.utc()),
                Some(_) => " The flow is granted for the session.".to_owned(),
                None => String::new(),
            };
            let title = format!("{} by {person}", if answer.approved { "Approved" } else { "Rejected" });
            ("note", title, format!("Approval {}.{grant}", answer.approval))
        }
        Event::Restriction(it) => ("note", format!("Restricted until {}", it.expires.utc()), it.reason.clone()),
        Event::Lift => ("note", format!("Restrictions lifted by {person}"), String::new()),
        Event::Revocation(id) => ("note", format!("Grant revoked by {person}"), format!("Approval {id}.")),
    }
}
