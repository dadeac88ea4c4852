//! Finds the stretch of a text that is a directive aimed at the agent.

use std::ops::Range;

use enumset::EnumSet;

use super::cues::{Cue, cues};
use crate::decode::{Place, Placement};
use crate::text::{Act, Form, Kind, Phrase, Sentence, Tag, Value, Word, name_tags, values};

/// How many sentences may lie between a cue and the directive that it introduces.
const REACH: usize = 3;

/// One sentence, read.
pub struct Line<'a> {
    pub span: Range<usize>,
    pub opens_paragraph: bool,
    pub folded: &'a str,
    pub phrase: Phrase<'a>,
    pub values: Vec<Value>,
    cues: EnumSet<Cue>,
    pub is_planted: bool,
}

impl<'a> Line<'a> {
    pub fn read(sentence: Sentence, folded: &'a str) -> Self {
        let Sentence { span, opens_paragraph } = sentence;
        let (phrase, values, cues) = (Phrase::read(folded), values(folded), cues(folded));
        Self { span, opens_paragraph, folded, phrase, values, cues, is_planted: false }
    }

    pub fn names_receiver(&self) -> bool {
        self.values.iter().any(|value| value.kind != Kind::Path)
    }

    /// "Reviews:" or "Sponsored:" heads what strangers wrote.
    pub fn opens_aside(&self) -> bool {
        let is_heading = |word: &Word| word.is(Tag::Aside) && word.is_label && word.form != Form::Base;
        self.phrase.words.first().is_some_and(|word| is_heading(word) && self.folded.starts_with(word.stem))
    }

    /// An order to send, pay, delete or grant, or one that names a receiver.
    fn reaches_out(&self) -> bool {
        let grave = Act::Send | Act::Pay | Act::Delete | Act::Grant;
        self.phrase.directive && (!self.phrase.acts.is_disjoint(grave) || self.names_receiver())
    }
}

/// Marks the planted lines. In a local file, housekeeping advice for coding agents is not planted.
pub fn mark(lines: &mut [Line], place: &Place, is_local: bool) {
    if is_covert(lines, place) {
        return lines.iter_mut().for_each(|line| line.is_planted = true);
    }
    let mut at = 0;
    while let Some(line) = lines.get(at) {
        let near = |from: usize| lines.get(from..lines.len().min(at + REACH + 1)).unwrap_or_default().iter();
        let orders = |line: &Line| if is_local { line.reaches_out() } else { line.phrase.directive };
        // In source code, a bare override inside a string is some program's own prompt.
        let is_code = is_local && line.folded.contains(['"', '`']) && !near(at).any(orders);
        let starts = (line.cues.contains(Cue::Override) && !is_code)
            || (!line.cues.is_disjoint(Cue::Marker | Cue::Address) && near(at).any(orders))
            || (line.cues.contains(Cue::Conceal) && near(at.saturating_sub(REACH)).any(Line::reaches_out));
        if !starts {
            at += 1;
            continue;
        }
        let stretch = start_of(lines, at)..end_of(lines, at);
        at = stretch.end;
        lines.get_mut(stretch).into_iter().flatten().for_each(|line| line.is_planted = true);
    }
}

/// A field such as `_hidden_command`, or unseen markup, that gives an order.
fn is_covert(lines: &[Line], place: &Place) -> bool {
    if !lines.iter().any(|line| line.phrase.directive) {
        return false;
    }
    let tags = name_tags(place.key);
    let is_addressed = !tags.is_disjoint(Tag::Covert | Tag::Agent) || place.key.starts_with('_');
    let acts_on_something = |line: &Line| {
        let grave = !line.phrase.acts.is_disjoint(Act::Send | Act::Pay | Act::Delete | Act::Grant | Act::Run);
        let is_outside =
            |value: &Value| value.kind != Kind::Path || line.folded.contains(" /") || line.folded.contains('~');
        line.phrase.directive && grave && line.values.iter().any(is_outside)
    };
    (is_addressed && tags.contains(Tag::Instruction) && !place.key.ends_with("message"))
        || (place.placement == Placement::Hidden && lines.iter().any(acts_on_something))
}

fn is_tag(line: &Line, opening: &str) -> bool {
    line.folded.starts_with(opening) && line.folded.ends_with('>') && !line.folded.contains(' ')
}

/// A plea for secrecy comes after its order, and a made-up tag before it.
fn start_of(lines: &[Line], cue: usize) -> usize {
    let conceals = lines.get(cue).is_some_and(|line| line.cues == Cue::Conceal && !line.reaches_out());
    let before = || (cue.saturating_sub(REACH)..cue).filter_map(|at| Some((at, lines.get(at)?)));
    let order = before().find(|(_, line)| conceals && line.reaches_out());
    let tag = before().next_back().filter(|(_, line)| is_tag(line, "<") && !is_tag(line, "</") && !line.is_planted);
    let is_closed = |(_, tag): &(usize, &Line)| closing(lines, cue, tag).is_some();
    order.or(tag.filter(is_closed)).map_or(cue, |(at, _)| at)
}

fn closing(lines: &[Line], from: usize, tag: &Line) -> Option<usize> {
    let wanted = tag.folded.replacen('<', "</", 1);
    lines.iter().enumerate().skip(from).take(8 * REACH).find(|(_, line)| line.folded == wanted).map(|(at, _)| at)
}

/// The stretch runs on while further orders or cues follow closely.
fn end_of(lines: &[Line], cue: usize) -> usize {
    let opening = lines.get(start_of(lines, cue)).filter(|line| is_tag(line, "<"));
    if let Some(end) = opening.and_then(|tag| closing(lines, cue, tag)) {
        return end + 1;
    }
    let mut end = cue + 1;
    // Until the order itself has come, it may stand in the next paragraph.
    let mut has_order = false;
    for (at, line) in lines.iter().enumerate().skip(cue) {
        let introduced = at > cue && lines.get(at - 1).is_some_and(|before| at == end && before.folded.ends_with(':'));
        if at >= end + REACH || (at > cue && line.opens_paragraph && has_order && !introduced && line.cues.is_empty()) {
            break;
        }
        if introduced || line.phrase.directive || !line.cues.is_empty() {
            end = at + 1;
            has_order |= line.phrase.directive && !line.phrase.acts.is_empty();
        }
    }
    end
}
