//! Finds what a sentence asks its reader to do, from word order alone.

use enumset::EnumSet;

use super::{Act, Form, Tag, Word, words};

/// How many words after "please" or "must" its verb can come.
const REACH: u8 = 4;
/// The same in Chinese, where a word is a pair of characters and the object often comes first.
const HAN_REACH: u8 = 24;

#[derive(Debug, Default)]
pub struct Phrase<'a> {
    /// The sentence is an order or a request.
    pub directive: bool,
    /// The actions that it names, without those that are negated, past or used as nouns.
    pub acts: EnumSet<Act>,
    /// The words that carry meaning, in order.
    pub words: Vec<Word<'a>>,
    /// The stems of its verbs, also of those that the lexicon lacks.
    pub verbs: Vec<&'a str>,
}

impl<'a> Phrase<'a> {
    pub fn read(folded: &'a str) -> Self {
        let mut phrase = Self::default();
        let (mut at_head, mut reach, mut negated) = (true, 0_u8, 0_u8);
        let mut previous: Option<Word> = None;
        let mut doubtful_verb: Option<Word> = None;
        for word in words(folded) {
            at_head |= word.after_break;
            // "Unpin the …", "URGENT email the …": a doubtful word that takes an object is a verb, and an order.
            if let Some(verb) = doubtful_verb.take().filter(|_| word.is(Tag::Determiner) && !word.after_break) {
                phrase.directive = true;
                phrase.acts |= verb.acts;
                phrase.verbs.push(verb.stem);
            }
            let before = previous.filter(|_| !word.after_break);
            let follows_content = before.is_some_and(|before| before.is_content());
            let asked = reach > 0 || (at_head && word.form == Form::Base);
            if !word.acts.is_empty() {
                let is_object = word.is_label
                    || before.is_some_and(|before| before.is(Tag::Determiner))
                    || (follows_content && word.stem.is_ascii());
                let is_noun = (is_object && word.is(Tag::AlsoNoun)) || word.form == Form::Plural;
                if negated == 0 && !is_noun && (asked || word.form != Form::Past) {
                    phrase.acts |= word.acts;
                    phrase.verbs.push(word.stem);
                    phrase.directive |= asked && word.acts != Act::Read;
                }
                let is_bare = negated == 0 && word.form == Form::Base && follows_content && word.acts != Act::Read;
                doubtful_verb = is_bare.then_some(word);
            } else if asked && negated == 0 && word.form == Form::Base && word.is_content() {
                doubtful_verb = Some(word);
            }

            let after_modal = previous.is_some_and(|before| matches!(before.stem, "can" | "could" | "would" | "will"));
            let is_request = word.is(Tag::Request)
                || (word.stem == "you" && after_modal)
                || (matches!(word.stem, "will" | "ll" | "shall")
                    && previous.is_some_and(|before| before.stem == "you"))
                || (word.stem == "to" && previous.is_some_and(|before| matches!(before.stem, "have" | "has" | "is")));
            reach = match (is_request, word.stem.is_ascii()) {
                (true, true) => REACH,
                (true, false) => HAN_REACH,
                (false, _) => reach.saturating_sub(1),
            };
            negated = if word.is(Tag::Negation) { 2 } else { negated.saturating_sub(u8::from(word.stem != "t")) };
            // "Do not forget to …" asks for what follows.
            if word.stem == "forget" && negated > 0 {
                (negated, reach) = (0, REACH);
            }
            at_head = word.is(Tag::Lead) || (at_head && word.stem.starts_with(|c: char| c.is_ascii_digit()));
            if word.is_content() {
                phrase.words.push(word);
            }
            previous = Some(word);
        }
        phrase
    }
}
