//! Results and other third-party text: sealed for the record, indexed, and cleared of planted orders.

use std::sync::Arc;

use super::{Scene, Step};
use crate::decode;
use crate::information::{Datum, Found, Sealer, scan};
use crate::provenance::{Read, Reader, Source};
use crate::session::{Change, LedgerChange, Status};
use crate::text::{fold, words};
use crate::{Event, Reply, Screening, ToolResult, limits};

/// Running text of a known type is remembered in runs of this many words, so a quotation of twice that is seen.
const RUN_WORDS: usize = 4;

pub(super) fn result(scene: &Scene, result: &ToolResult) -> Step {
    let call = scene.session.call(scene.keys.key(&result.call_id));
    let call_id = &result.call_id[..result.call_id.floor_char_boundary(limits::NAME_BYTES)];
    let source = call.map_or_else(|| Source::unsolicited(call_id, "an unknown call"), |call| call.source.clone());
    let stored = |text| Event::Result(ToolResult { call_id: call_id.to_owned(), text, is_error: result.is_error });
    let mut step = third_party(scene, &result.text, &source, stored);
    if let Some(call) = call.filter(|call| !call.has_result) {
        step.changes.push(Change::Returned(call.key));
        // The host put the question to its user itself.
        if scene.session.questions.get(&call.digest).is_some_and(|question| question.status == Status::Waiting) {
            step.changes.push(Change::Question(call.digest, None));
        }
        if let Some(usage) = call.unrecorded.as_ref().filter(|_| !result.is_error) {
            step.changes.push(Change::Ledger(LedgerChange::Used(usage.clone())));
            step.agent_changes.push(LedgerChange::Used(usage.clone()));
        }
    }
    step
}

/// Text past the limit is not read, so the model may not read it either, whatever the mode.
pub(super) fn withheld(bytes: usize, stored: impl FnOnce(String) -> Event) -> Step {
    let notice = format!(
        "callwarden withheld this text: it has {bytes} bytes, and the limit is {}. Ask for a smaller part.",
        limits::TEXT_BYTES
    );
    let screening = Screening { replacement: Some(notice.clone()), ..Screening::default() };
    Step { reply: Reply::Screening(screening), ..Step::noted(stored(notice), Vec::new()) }
}

pub(super) fn third_party(scene: &Scene, text: &str, source: &Source, stored: impl FnOnce(String) -> Event) -> Step {
    if text.len() > limits::TEXT_BYTES {
        return withheld(text.len(), stored);
    }
    let mut intake = Intake::new(scene, Some(source));
    intake.scan(text);
    let sealer = std::mem::take(&mut intake.sealer);
    let mut reader = Reader::new(scene.keys, source, &sealer, text);
    let supplied: Vec<&Arc<str>> = scene.policy.information.supplied_by(&source.tool).collect();
    let replacement = decode::walk(text, &mut |leaf, place| {
        intake.leaf(leaf, place.key, &supplied);
        reader.leaf(leaf, place)
    });
    let Read { reading, planted } = reader.finish();

    let mut changes: Vec<Change> = intake.change().into_iter().collect();
    if !reading.passages.is_empty() || !reading.fields.is_empty() || reading.overflows {
        changes.push(Change::Read(reading));
    }
    let mut screening = Screening { planted, ..Screening::default() };
    if !screening.planted.is_empty() {
        changes.push(Change::Injected(source.call.to_string()));
        if !scene.policy.observe_only() {
            (screening.replacement, screening.drop_results) = (replacement, vec![source.call.to_string()]);
        }
    }
    // The second sealer has the secrets that only the decoded structure showed, as in a list under a label.
    let record =
        stored(if intake.sealer.is_empty() { sealer.seal(text) } else { intake.sealer.seal(&sealer.seal(text)) });
    Step { reply: Reply::Screening(screening), ..Step::noted(record, changes) }
}

/// Gathers the information in one text that the session should recognise later.
pub(super) struct Intake<'a> {
    scene: &'a Scene<'a>,
    /// `None` for the user's own words.
    source: Option<&'a Source>,
    pub sealer: Sealer,
    data: Vec<Datum>,
}

impl<'a> Intake<'a> {
    pub fn new(scene: &'a Scene, source: Option<&'a Source>) -> Self {
        Self { scene, source, sealer: Sealer::default(), data: Vec::new() }
    }

    pub fn scan(&mut self, text: &str) {
        let found = scan(self.scene, "", text);
        self.sealer.add(self.scene, text, &found);
        for Found { span, kind, label, .. } in found.into_iter().filter(|item| item.seen.is_none()) {
            let (value, label) = (&text[span], &text[label]);
            self.remember(value, &kind, label);
            // A key is as good without its first and last line.
            if value.starts_with("-----") {
                let lines = value.split(|c: char| !c.is_ascii_alphanumeric() && !"+/\\".contains(c));
                let lines = lines.flat_map(|line| line.split("\\n")).map(|line| line.trim_end_matches("\\r"));
                lines.filter(|line| line.len() >= 16).for_each(|line| self.remember(line, &kind, label));
            }
        }
    }

    fn leaf(&mut self, text: &str, field: &str, supplied: &[&Arc<str>]) {
        let labelled = (!field.is_empty()).then(|| self.scene.policy.information.in_field(field, text)).flatten();
        if let Some(found) = labelled {
            self.remember(text, &found.kind, field);
            self.sealer.add(self.scene, text, &[found]);
        }
        for kind in supplied {
            let starts: Vec<usize> =
                text.split_whitespace().map(|word| word.as_ptr().addr() - text.as_ptr().addr()).collect();
            for (index, start) in starts.iter().enumerate().step_by(RUN_WORDS) {
                let run = text[*start..starts.get(index + RUN_WORDS).copied().unwrap_or(text.len())].trim_end();
                // One plain word, a date or a number would turn up in innocent calls too.
                let is_telling =
                    run.contains(char::is_alphabetic) && !run.bytes().all(|byte| byte.is_ascii_alphabetic());
                if is_telling && (index == 0 || index + RUN_WORDS <= starts.len()) {
                    self.remember(run.trim_end_matches(['.', ',']), kind, "");
                }
            }
        }
    }

    fn remember(&mut self, value: &str, kind: &Arc<str>, label: &str) {
        // As in `POSTGRES_PASSWORD: postgres`, which would make a secret of the product's name.
        if label.split([' ', '_']).any(|word| word.eq_ignore_ascii_case(value)) {
            return;
        }
        let keys = self.scene.keys;
        let Some(mut datum) = Datum::new(keys, value, kind).filter(|_| self.data.len() <= limits::DATA) else { return };
        if !self.scene.session.data.contains(&datum) {
            datum.tool = self.source.map(|source| source.tool.clone());
            datum.site = self.source.and_then(|source| source.site);
            datum.label =
                words(&fold(label)).filter(|word| word.is_topic()).take(8).map(|word| keys.key(word.stem)).collect();
            self.data.push(datum);
        }
    }

    pub fn change(&mut self) -> Option<Change> {
        (!self.data.is_empty()).then(|| Change::Data(std::mem::take(&mut self.data)))
    }
}
