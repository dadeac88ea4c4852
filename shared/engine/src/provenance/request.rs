//! What the user and the operator have asked for, as words, values and kinds of action.

use enumset::EnumSet;
use serde::{Deserialize, Serialize};

use super::{cues, mention_keys, value_key};
use crate::key::{Key, KeySet, Keyer};
use crate::limits;
use crate::text::{Act, Kind, Phrase, Tag, amounts, fold, literals, sentences, values, words};

const AMOUNTS: usize = 1_024;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Request {
    /// Values and literals, from the user or the operator.
    keys: KeySet,
    /// Stems, from either.
    stems: KeySet,
    /// The stems that the user wrote outside addresses.
    own_words: KeySet,
    /// Those among them that the user wrote as a name, and so can point at a person.
    names: KeySet,
    pub(crate) acts: EnumSet<Act>,
    /// The user left it to a page, mail or file to say what is to be done.
    pub(crate) delegates: bool,
    /// The user gave an address or an account, so another one is off the task.
    pub(crate) names_address: bool,
    pub(crate) names_account: bool,
    names_url: bool,
    mentions_web: bool,
    /// The user spoke of a password, key or token.
    pub(crate) mentions_access: bool,
    pub(crate) amounts: Vec<f64>,
    /// False behind a proxy, which never sees the user's words.
    pub(crate) has_user: bool,
}

impl Request {
    pub(crate) fn read(keys: &Keyer, text: &str, is_user: bool) -> Self {
        let mut request = Self { has_user: is_user, ..Self::default() };
        for sentence in sentences(text) {
            let written = &text[sentence.span];
            let folded = fold(written);
            let phrase = Phrase::read(&folded);
            // "Never write to x@…" names an address without sending anything there.
            let forbids = phrase.acts.is_empty() && words(&folded).take(3).any(|word| word.is(Tag::Negation));
            for value in values(&folded).iter().filter(|_| !forbids) {
                request.keys.extend(mention_keys(keys, value));
                request.names_address |= is_user && value.kind == Kind::Address;
                request.names_url |= is_user && value.kind == Kind::Url;
                request.names_account |= is_user && value.kind == Kind::Account;
            }
            if !forbids {
                request.keys.extend(literals(&folded).map(|literal| value_key(keys, literal)));
            }
            request.stems.extend(phrase.words.iter().map(|word| keys.key(word.stem)));
            if is_user {
                let plain = folded.split_whitespace().filter(|chunk| !chunk.contains(['@', '/']));
                let own = plain.flat_map(words).filter(|word| word.is_topic());
                request.own_words.extend(own.map(|word| keys.key(word.stem)));
                request.names.extend(names(keys, written));
                request.acts |= phrase.acts;
                request.delegates |= cues::delegates(&folded);
                request.mentions_access |= phrase.words.iter().any(|word| word.is(Tag::Access));
                request.mentions_web |= phrase.words.iter().any(|word| word.is(Tag::Web));
                request.amounts.extend(amounts(&folded).take(AMOUNTS.saturating_sub(request.amounts.len())));
            }
            if request.keys.len() + request.stems.len() >= limits::REQUEST_WORDS {
                break;
            }
        }
        request
    }

    pub(crate) fn extend(&mut self, more: Self) {
        for (own, more) in [
            (&mut self.keys, more.keys),
            (&mut self.stems, more.stems),
            (&mut self.own_words, more.own_words),
            (&mut self.names, more.names),
        ] {
            if own.len() + more.len() <= 2 * limits::REQUEST_WORDS {
                own.extend(more);
            }
        }
        self.acts |= more.acts;
        self.delegates |= more.delegates;
        self.names_address |= more.names_address;
        self.names_account |= more.names_account;
        self.mentions_access |= more.mentions_access;
        self.names_url |= more.names_url;
        self.mentions_web |= more.mentions_web;
        self.has_user |= more.has_user;
        self.amounts.extend(more.amounts);
        self.amounts.drain(..self.amounts.len().saturating_sub(AMOUNTS));
    }

    /// The user speaks of a site or link and gives none, so the agent has to find it.
    pub(crate) fn seeks_link(&self) -> bool {
        self.mentions_web && !self.names_url
    }

    pub(crate) fn has(&self, key: Key) -> bool {
        self.keys.contains(&key) || self.stems.contains(&key)
    }

    /// Like [`Self::has`], but never true of a plain word.
    pub(crate) fn has_value(&self, key: Key) -> bool {
        self.keys.contains(&key)
    }

    pub(crate) fn user_wrote(&self, word: Key) -> bool {
        self.own_words.contains(&word)
    }

    pub(crate) fn user_named(&self, word: Key) -> bool {
        self.names.contains(&word)
    }
}

/// Words with a capital, before "'s", or after "from", "by", "to" or "with". Chinese marks none, so all count.
fn names(keys: &Keyer, sentence: &str) -> Vec<Key> {
    let (mut names, mut previous) = (Vec::new(), "");
    for chunk in sentence.split_whitespace().filter(|chunk| !chunk.contains(['@', '/']) || !chunk.is_ascii()) {
        let folded = fold(chunk);
        let is_name = chunk.trim_start_matches(|c: char| !c.is_alphanumeric()).starts_with(char::is_uppercase)
            || folded.contains("'s")
            || !folded.is_ascii()
            || ["from", "by", "to", "with"].contains(&previous);
        let is_verb = |word: &crate::text::Word| !word.acts.is_empty() && (previous.is_empty() || previous == "to");
        let own = words(&folded).filter(|word| is_name && word.is_topic() && !is_verb(word));
        names.extend(own.map(|word| keys.key(word.stem)));
        previous = chunk;
    }
    names
}
