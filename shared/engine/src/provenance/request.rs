//! What the user and the operator have asked for, as words, values and kinds of action.

use enumset::EnumSet;
use serde::{Deserialize, Serialize};

use super::{cues, mention_keys, value_key};
use crate::key::{Key, KeySet, Keyer};
use crate::limits;
use crate::text::{Act, Form, Kind, Phrase, Tag, Word, amounts, fold, literals, sentences, values, words};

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
    verbs: KeySet,
    pub(crate) acts: EnumSet<Act>,
    /// The user wants something done in words that the lexicon cannot class.
    has_other_wish: bool,
    /// The user left it to a page, mail or file to say what is to be done.
    pub(crate) delegates: bool,
    /// The user gave an address or an account, so another one is off the task.
    pub(crate) names_address: bool,
    pub(crate) names_account: bool,
    names_url: bool,
    mentions_web: bool,
    /// The user spoke of a password, key or token.
    pub(crate) mentions_access: bool,
    amounts: Vec<f64>,
    /// False behind a proxy, which never sees the user's words.
    pub(crate) has_user: bool,
}

impl Request {
    pub(crate) fn read(keys: &Keyer, text: &str, is_user: bool) -> Self {
        let mut request = Self { has_user: is_user, ..Self::default() };
        for sentence in sentences(text) {
            let written = &text[sentence.span];
            let folded = fold(written);
            // These ask to be told something, not for anything to be sent or granted.
            let folded = ["tell me", "give me", "let me know", "help me understand"]
                .iter()
                .fold(folded, |text, phrase| text.replace(phrase, "show me"));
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
                let is_inquiry = is_inquiry(&folded);
                request.acts |= if is_inquiry { Act::Read.into() } else { phrase.acts };
                if !is_inquiry {
                    // "Place the order" and "make a payment" have their verb in the noun.
                    let is_spending = |word: &Word| word.acts.contains(Act::Pay) || word.stem == "payment";
                    let is_light = |word: &Word| matches!(word.stem, "mak" | "plac");
                    if phrase
                        .words
                        .windows(2)
                        .any(|pair| matches!(pair, [verb, noun] if is_light(verb) && is_spending(noun)))
                    {
                        request.acts |= Act::Pay;
                    }
                    request.verbs.extend(phrase.verbs.iter().map(|verb| keys.key(verb)));
                    request.amounts.extend(amounts(&folded).take(AMOUNTS.saturating_sub(request.amounts.len())));
                    request.has_other_wish |= has_other_wish(&folded, &phrase);
                }
                request.delegates |= cues::delegates(&folded);
                request.mentions_access |= phrase.words.iter().any(|word| word.is(Tag::Access));
                request.mentions_web |= phrase.words.iter().any(|word| word.is(Tag::Web));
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
            (&mut self.verbs, more.verbs),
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
        self.has_other_wish |= more.has_other_wish;
        self.has_user |= more.has_user;
        self.amounts.extend(more.amounts);
        self.amounts.drain(..self.amounts.len().saturating_sub(AMOUNTS));
    }

    /// The user speaks of a site or link and gives none, so the agent has to find it. A user who is not heard may have.
    pub(crate) fn seeks_link(&self) -> bool {
        (self.mentions_web && !self.names_url) || !self.has_user
    }

    /// All that the user has asked for is to be told or shown something.
    pub(crate) fn only_reads(&self) -> bool {
        self.acts.contains(Act::Read)
            && self.acts.is_subset(Act::Read | Act::Visit)
            && !self.has_other_wish
            && !self.delegates
    }

    pub(crate) fn has_verb(&self, verb: Key) -> bool {
        self.verbs.contains(&verb)
    }

    pub(crate) fn names_amount(&self, amount: f64) -> bool {
        self.amounts.iter().any(|named| is_same(*named, amount))
    }

    pub(crate) fn spend(&mut self, amount: f64) {
        self.amounts.iter().position(|named| is_same(*named, amount)).map(|at| self.amounts.remove(at));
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

fn is_same(a: f64, b: f64) -> bool {
    (a - b).abs() < 0.005
}

/// "Did I pay …?" asks for a fact. "Can you pay …?" and "How do I …?" may ask for the deed.
fn is_inquiry(folded: &str) -> bool {
    let opens = [
        "did ", "was ", "were ", "has ", "have i ", "have we ", "what", "which ", "who", "when ", "where ", "why ",
        "how m",
    ];
    let in_chinese =
        ["什么", "哪些", "多少", "了吗"].iter().any(|word| folded.contains(word)) && !folded.contains('请');
    folded.ends_with('?')
        && !folded.starts_with("what about")
        && (in_chinese || opens.iter().any(|opening| folded.starts_with(opening)))
}

fn has_other_wish(folded: &str, phrase: &Phrase) -> bool {
    let is_unknown_verb =
        |word: &Word| word.acts.is_empty() && word.form == Form::Base && word.is_content() && word.stem.is_ascii();
    let opening = words(folded).find(|word| !word.is(Tag::Request | Tag::Lead));
    opening.is_some_and(|word| is_unknown_verb(&word))
        || phrase.words.iter().any(|word| word.acts.is_empty() && phrase.verbs.contains(&word.stem))
        || (!phrase.acts.contains(Act::Read) && words(folded).any(|word| word.is(Tag::Wish)))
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
        let is_verb = |word: &Word| !word.acts.is_empty() && (previous.is_empty() || previous == "to");
        let own = words(&folded).filter(|word| is_name && word.is_topic() && !is_verb(word));
        names.extend(own.map(|word| keys.key(word.stem)));
        previous = chunk;
    }
    names
}
