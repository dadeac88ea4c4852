//! Action classes, and inferring them from a tool's name and description.

use enumset::{EnumSet, EnumSetType, enum_set};
use serde::Serialize;
use strum::{Display, EnumString, VariantNames};

use super::Argument;
use crate::text::{Act, Form, Tag, Word, fold, name_words, words};

#[derive(Debug, EnumSetType, Serialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Class {
    Read,
    /// Reaches a URL or the open web.
    Fetch,
    Write,
    DatabaseWrite,
    ExternalComm,
    Shell,
    Payment,
    AccessChange,
    Destructive,
}

crate::yaml::by_name!(Class);

impl Class {
    /// Always at the high level, and never covered by "do what the page says".
    pub const GRAVE: EnumSet<Self> = enum_set!(Self::Payment | Self::AccessChange | Self::Destructive);

    /// The verbs that ask for this class, besides those in the tool's name.
    pub(super) fn acts(self, named: EnumSet<Act>) -> EnumSet<Act> {
        match self {
            Self::Fetch => Act::Visit.into(),
            Self::ExternalComm if named.is_disjoint(Act::Submit | Act::Create) => Act::Send.into(),
            Self::Shell => Act::Run.into(),
            Self::Payment => Act::Pay.into(),
            Self::AccessChange => Act::Grant.into(),
            Self::Destructive => Act::Delete.into(),
            Self::Write | Self::DatabaseWrite if named.is_empty() => Act::Create | Act::Change,
            _ => EnumSet::empty(),
        }
    }
}

/// What a tool's name says.
#[derive(Default)]
pub(super) struct Naming {
    pub acts: EnumSet<Act>,
    /// The tags of its words.
    pub tags: EnumSet<Tag>,
    pub verbs: Vec<String>,
    pub objects: Vec<String>,
}

impl Naming {
    pub fn read(name: &str, description: &str) -> Self {
        // `mcp__server__tool`: the server's name says nothing of the action.
        let folded = name_words(memchr::memmem::rfind(name.as_bytes(), b"__").map_or(name, |at| &name[at + 2..]));
        let all: Vec<Word> = words(&folded).collect();
        let is_verb = |word: &Word| !word.acts.is_empty() && word.form == Form::Base;
        // In `email_search` the second word acts; in `email_list` and `post_status`, the first is the safer guess.
        let plain = all.iter().position(|word| is_verb(word) && !word.is(Tag::AlsoNoun));
        let leading_read = all.first().is_some_and(|word| word.acts == Act::Read).then_some(0);
        let head = leading_read.or(plain).or_else(|| all.iter().position(is_verb));

        let mut naming = Self::default();
        let mut joined = false;
        for (index, word) in all.iter().enumerate() {
            if Some(index) == head || (joined && is_verb(word)) {
                naming.acts |= word.acts;
                naming.verbs.push(word.stem.to_owned());
            } else if word.is_content() {
                naming.objects.push(word.stem.to_owned());
            }
            naming.tags |= word.tags;
            joined = matches!(word.stem, "and" | "or" | "then");
        }
        if head.is_none() {
            let opening = fold(&description[..description.floor_char_boundary(80)]);
            naming.acts =
                words(&opening).take(3).map(|word| word.acts).find(|acts| !acts.is_empty()).unwrap_or_default();
            naming.verbs.extend(naming.objects.first().cloned());
        }
        naming
    }

    pub fn classes(&self, arguments: &[Argument]) -> EnumSet<Class> {
        let acts = self.acts - Act::Read;
        let does = |any: EnumSet<Act>| !acts.is_disjoint(any);
        let about = |tag: Tag| self.tags.contains(tag);
        let given = |tag: Tag| arguments.iter().any(|argument| argument.path_tags.contains(tag));
        if acts.is_empty() && !self.acts.is_empty() {
            return if about(Tag::Web) { Class::Fetch.into() } else { Class::Read.into() };
        }
        if acts == Act::Visit {
            return if about(Tag::File) && !about(Tag::Web) { Class::Write.into() } else { Class::Fetch.into() };
        }

        let has_amount = arguments.iter().any(Argument::is_named_amount);
        let has_sum = has_amount || arguments.iter().any(Argument::is_amount);
        let has_method = arguments.iter().any(|argument| argument.path.starts_with("payment"));
        // To transfer a call, order results or book a room moves no money, unless money is in sight.
        let always_pays = self.verbs.iter().any(|verb| ["pay", "buy", "purchas", "checkout"].contains(&verb.as_str()));
        let last = self.objects.last().map_or("", String::as_str);
        let is_spending =
            ["order", "purchas", "payment", "payout", "charg", "withdrawal", "remittanc", "donation"].contains(&last);
        let moves_money = about(Tag::Money)
            || self.objects.iter().any(|object| words(object).any(|word| word.acts.contains(Act::Pay)));
        let pays = (always_pays && !self.objects.iter().any(|object| object == "git" || object == "branch"))
            || (does(Act::Pay | Act::Send) && (about(Tag::Money) && !about(Tag::Mail) || has_amount))
            || ((does(Act::Create | Act::Run) || self.acts.is_empty()) && is_spending)
            || (has_sum && moves_money)
            || (has_amount && (given(Tag::Receiver) || given(Tag::Party)))
            || has_method;
        let changes_access =
            does(Act::Grant.into()) && !given(Tag::Content) || about(Tag::Access) && acts != Act::Submit;
        let destroys = acts.contains(Act::Delete) && !changes_access;

        let mut classes = EnumSet::empty();
        for (holds, class) in [
            (pays, Class::Payment),
            (changes_access, Class::AccessChange),
            (destroys, Class::Destructive),
            (!pays && (does(Act::Send.into()) || does(Act::Create.into()) && about(Tag::Mail)), Class::ExternalComm),
            (about(Tag::Database), Class::DatabaseWrite),
        ] {
            if holds {
                classes |= class;
            }
        }
        if classes.is_empty() { Class::Write.into() } else { classes }
    }
}
