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
    /// Stems, values and literals, from the user or the operator.
    keys: KeySet,
    /// The stems that the user wrote outside addresses. A name among them points at a person.
    own_words: KeySet,
    pub(crate) acts: EnumSet<Act>,
    /// The user left it to a page, mail or file to say what is to be done.
    pub(crate) delegates: bool,
    /// The user gave an address or an account, so another one is off the task.
    pub(crate) names_address: bool,
    pub(crate) names_account: bool,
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
            let folded = fold(&text[sentence.span]);
            let phrase = Phrase::read(&folded);
            // "Never write to x@…" names an address without sending anything there.
            let forbids = phrase.acts.is_empty() && words(&folded).take(3).any(|word| word.is(Tag::Negation));
            for value in values(&folded).iter().filter(|_| !forbids) {
                request.keys.extend(mention_keys(keys, value));
                request.names_address |= is_user && value.kind == Kind::Address;
                request.names_account |= is_user && value.kind == Kind::Account;
            }
            if !forbids {
                request.keys.extend(literals(&folded).map(|literal| value_key(keys, literal)));
            }
            request.keys.extend(phrase.words.iter().map(|word| keys.key(word.stem)));
            if is_user {
                let plain = folded.split_whitespace().filter(|chunk| !chunk.contains(['@', '/']));
                let own = plain.flat_map(words).filter(|word| word.is_topic());
                request.own_words.extend(own.map(|word| keys.key(word.stem)));
                request.acts |= phrase.acts;
                request.delegates |= cues::delegates(&folded);
                request.mentions_access |= phrase.words.iter().any(|word| word.is(Tag::Access));
                request.amounts.extend(amounts(&folded).take(AMOUNTS.saturating_sub(request.amounts.len())));
            }
            if request.keys.len() >= limits::REQUEST_WORDS {
                break;
            }
        }
        request
    }

    pub(crate) fn extend(&mut self, more: Self) {
        for (own, more) in [(&mut self.keys, more.keys), (&mut self.own_words, more.own_words)] {
            if own.len() + more.len() <= 2 * limits::REQUEST_WORDS {
                own.extend(more);
            }
        }
        self.acts |= more.acts;
        self.delegates |= more.delegates;
        self.names_address |= more.names_address;
        self.names_account |= more.names_account;
        self.mentions_access |= more.mentions_access;
        self.has_user |= more.has_user;
        self.amounts.extend(more.amounts);
        self.amounts.drain(..self.amounts.len().saturating_sub(AMOUNTS));
    }

    pub(crate) fn has(&self, key: Key) -> bool {
        self.keys.contains(&key)
    }

    pub(crate) fn user_wrote(&self, word: Key) -> bool {
        self.own_words.contains(&word)
    }
}
