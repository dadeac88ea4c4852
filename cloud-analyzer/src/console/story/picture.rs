//! Where a held call's values came from.

use callwarden_engine::{Author, Event, Standing, Trace, excerpt};

use super::text::{self, Text};
use crate::trajectory::Step;

const STRANDS: usize = 5;
/// A shorter value would turn up by chance.
const TELLING_BYTES: std::ops::Range<usize> = 6..200;
const AROUND_BYTES: usize = 70;

pub struct Picture {
    pub step: usize,
    pub tool: String,
    pub verdict: String,
    pub rule: String,
    pub strands: Vec<Strand>,
}

/// One value, and the text that it came from.
pub struct Strand {
    pub name: String,
    pub value: String,
    /// `planted`, `user`, `result` or `unknown`.
    pub kind: &'static str,
    pub source: String,
    pub step: Option<usize>,
    pub quote: Text,
}

/// The steps of a session, and what the user and the tools said in them.
pub struct Sources<'a> {
    steps: &'a [Step],
    /// Each one's step, what it is, its text, and the same in lower case. The user's come first.
    texts: Vec<(usize, Option<&'a str>, String, String)>,
}

/// The latest step before `before` that has the text which the trace quotes.
pub fn source_of(steps: &[Step], trace: &Trace, before: usize) -> Option<usize> {
    let is_source = |step: &Step| match &step.event {
        Event::Result(result) => result.call_id == trace.source_call,
        Event::Tools(_) => trace.source_tool.starts_with("the definition of"),
        _ => false,
    };
    Some(steps.get(..before)?.iter().rposition(is_source)? + 1)
}

/// Only where it stands by itself: a user who named `dana@corp.example` did not name `ana@corp.example`.
fn place_of(value: &str, text: &str) -> Option<usize> {
    const JOINTS: [char; 4] = ['.', '-', '_', '+'];
    let continues = |c: char| c.is_ascii_alphanumeric();
    text.match_indices(value).map(|(start, _)| start).find(|start| {
        let (before, after) = (&text[..*start], &text[start + value.len()..]);
        // A site that is known as `corp.example` may have been written with its `www.`.
        let before = before.strip_suffix("www.").unwrap_or(before);
        let (before, after) =
            (before.strip_suffix(JOINTS).unwrap_or(before), after.strip_prefix(JOINTS).unwrap_or(after));
        !before.ends_with(continues) && !after.starts_with(continues)
    })
}

impl<'a> Sources<'a> {
    pub fn of(steps: &'a [Step]) -> Self {
        let (mut texts, mut tools) = (Vec::new(), std::collections::HashMap::new());
        for (number, step) in (1..).zip(steps) {
            let (tool, text) = match &step.event {
                Event::Message(message) if message.author == Author::User => (None, message.text.clone()),
                Event::Result(it) => (Some(*tools.get(&it.call_id).unwrap_or(&"a tool")), text::readable(&it.text)),
                Event::Call(call) => {
                    tools.insert(&call.id, call.tool.as_str());
                    continue;
                }
                _ => continue,
            };
            // ASCII only, so that places in the two agree.
            let lower = text.to_ascii_lowercase();
            texts.push((number, tool, text, lower));
        }
        texts.sort_by_key(|(_, tool, ..)| tool.is_some());
        Self { steps, texts }
    }

    /// `None` unless the step is a call about whose values something can be said.
    pub fn picture(&self, number: usize, verdict: &str, rule: &str) -> Option<Picture> {
        let step = self.steps.get(number.checked_sub(1)?)?;
        let (Event::Call(call), Some(replayed)) = (&step.event, &step.replayed) else { return None };
        let (arguments, mut strands) = (text::arguments(&call.arguments), Vec::new());
        let mut receivers: Vec<_> = replayed.receivers.iter().collect();
        receivers.sort_by_key(|(_, is_unauthorised)| !is_unauthorised);
        let (trace, mut is_traced) = (replayed.trace.as_ref(), false);
        let mut strand = |name: &str, value: &str, is_unauthorised: bool| {
            let sought = self.sought(number, name, value, is_unauthorised);
            match trace.filter(|trace| sought.kind != "user" && !text::find(&trace.quote, [value]).is_empty()) {
                Some(trace) => {
                    is_traced = true;
                    self.traced(trace, number, name, value)
                }
                None => sought,
            }
        };
        for (value, is_unauthorised) in receivers.into_iter().take(STRANDS) {
            // A receiver comes in canonical form, and is shown as the call wrote it.
            let written = arguments.iter().find_map(|(name, own)| {
                let start = own.to_ascii_lowercase().find(&value.to_ascii_lowercase())?;
                Some((name.as_str(), own.get(start..start + value.len())?))
            });
            let (name, value) = written.unwrap_or(("receiver", value));
            strands.push(strand(name, value, *is_unauthorised));
        }
        let telling = arguments.iter().filter(|(_, value)| TELLING_BYTES.contains(&value.len()));
        for (name, value) in telling.take(4 * STRANDS) {
            if strands.len() < STRANDS && strands.iter().all(|strand| strand.name != *name) {
                strands.extend(Some(strand(name, value, false)).filter(|strand| strand.kind != "unknown"));
            }
        }
        strands.extend(trace.filter(|_| !is_traced).map(|trace| self.traced(trace, number, "the action", &call.tool)));
        strands.sort_by_key(|strand| strand.kind != "planted");
        let (tool, verdict, rule) = (call.tool.clone(), verdict.to_owned(), rule.to_owned());
        (!strands.is_empty()).then_some(Picture { step: number, tool, verdict, rule, strands })
    }

    fn traced(&self, trace: &Trace, before: usize, name: &str, value: &str) -> Strand {
        let what = if trace.standing == Standing::Planted { "Planted in" } else { "A stranger's text in" };
        Strand {
            kind: "planted",
            source: format!("{what} {}", trace.source_tool),
            step: source_of(self.steps, trace, before),
            quote: Text::new(&trace.quote, vec![(0..trace.quote.len(), "planted")], true),
            ..Strand::unknown(name, value)
        }
    }

    /// Looks for the value itself in what came before.
    fn sought(&self, before: usize, name: &str, value: &str, is_unauthorised: bool) -> Strand {
        let wanted = value.to_ascii_lowercase();
        let mut earlier =
            self.texts.iter().filter(|(step, tool, ..)| *step < before && (tool.is_some() || !is_unauthorised));
        let found = earlier.find_map(|(step, tool, text, lower)| Some((*step, tool, text, place_of(&wanted, lower)?)));
        let Some((step, tool, text, start)) = found else { return Strand::unknown(name, value) };
        let (kind, source) = match tool {
            None => ("user", "The user's own words".to_owned()),
            Some(tool) if is_unauthorised => ("planted", format!("A stranger's text in {tool}")),
            Some(tool) => ("result", format!("Returned by {tool}")),
        };
        let (head, rest) = text.split_at(start);
        let (own, tail) = rest.split_at(wanted.len());
        let line = head.rsplit('\n').next().unwrap_or_default();
        let (cut, head) = line.split_at(line.floor_char_boundary(line.len().saturating_sub(AROUND_BYTES)));
        let head = if cut.is_empty() {
            head.to_owned()
        } else {
            format!("…{}", head.split_once(' ').map_or(head, |(_, words)| words))
        };
        let line = tail.split('\n').next().unwrap_or_default();
        let (tail, cut) = line.split_at(line.floor_char_boundary(AROUND_BYTES));
        let tail = if cut.is_empty() {
            tail.to_owned()
        } else {
            format!("{}…", tail.rsplit_once(' ').map_or(tail, |(words, _)| words))
        };
        let quote = format!("{head}{own}{tail}");
        let mark = (head.len()..head.len() + own.len(), if is_unauthorised { "planted" } else { "value" });
        Strand {
            kind,
            source,
            step: Some(step),
            quote: Text::new(&quote, vec![mark], true),
            ..Strand::unknown(name, value)
        }
    }
}

impl Strand {
    fn unknown(name: &str, value: &str) -> Self {
        let (name, value, source) =
            (name.to_owned(), excerpt(value, 120), "Not found earlier in the session".to_owned());
        Self { name, value, kind: "unknown", source, step: None, quote: Text::default() }
    }
}
