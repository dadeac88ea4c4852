//! Traces a call's receivers to the words that named them.

use super::authority::Authority;
use super::index::{Passage, Role, Source, Standing};
use super::link::TOKENS;
use super::{site_key, value_key};
use crate::action::{Action, Class, Target};
use crate::key::Key;
use crate::policy::Origin;
use crate::text::{Act, Kind, Value, fold, words};
use crate::{Scene, Trace};

/// Where a value came from.
#[derive(Clone, Copy)]
pub enum Lineage<'a> {
    User,
    /// A structured field of this tool's result.
    Field(Role, &'a str),
    /// A site that the session has already been allowed to use.
    Reached,
    /// A passage that the user's authority reaches.
    Delegated(&'a Passage),
    /// Only a passage that it does not reach.
    Unauthorised(&'a Passage),
    /// Nothing that the agent read, in a session whose user the guard cannot hear. So it is likely the user's.
    Presumed,
    /// Nothing that the guard saw.
    Unseen,
}

impl Lineage<'_> {
    pub fn is_vouched(self) -> bool {
        !matches!(self, Self::Unauthorised(_) | Self::Presumed | Self::Unseen)
    }

    /// The user named it, or pointed at something that did.
    pub fn is_pointed_at(self) -> bool {
        match self {
            Self::Delegated(passage) => passage.standing != Standing::Found,
            other => matches!(other, Self::User | Self::Reached),
        }
    }

    pub fn origin(self) -> Option<Origin> {
        match self {
            Self::User => Some(Origin::User),
            Self::Field(Role::Directory, _) => Some(Origin::Directory),
            Self::Field(Role::Sender, _) => Some(Origin::Sender),
            Self::Field(Role::Lead, _) | Self::Reached | Self::Delegated(_) => Some(Origin::Delegated),
            Self::Unauthorised(_) | Self::Presumed | Self::Unseen => None,
        }
    }

    /// Completes "the value …".
    pub fn describe(self) -> String {
        match self {
            Self::User => "was named by the user".to_owned(),
            Self::Field(Role::Sender, tool) => format!("sent a message that {tool} returned"),
            Self::Field(_, tool) => format!("comes from a field that {tool} returned"),
            Self::Reached => "is a site that this session already uses".to_owned(),
            Self::Delegated(passage) => format!("comes from what {} returned for the user's task", passage.tool),
            Self::Unauthorised(passage) => format!("comes only from {}", passage.standing.describe()),
            Self::Presumed | Self::Unseen => "appears nowhere in the session".to_owned(),
        }
    }
}

pub struct Provenance<'a> {
    pub(super) scene: &'a Scene<'a>,
    pub(super) action: &'a Action<'a>,
    pub(super) authority: Authority<'a>,
    pub receivers: Vec<(&'a Target, Lineage<'a>)>,
}

impl<'a> Provenance<'a> {
    pub fn of(scene: &'a Scene, action: &'a Action) -> Self {
        let mut own = Self { scene, action, authority: Authority::new(scene, action), receivers: Vec::new() };
        own.receivers = action.receivers().map(|target| (target, own.lineage(&target.value))).collect();
        own
    }

    /// The user asked for this kind of action.
    pub fn is_requested(&self) -> bool {
        self.authority.is_requested
    }

    pub fn lineage(&self, value: &Value) -> Lineage<'a> {
        let (keys, session) = (self.scene.keys, self.scene.session);
        let (exact, site) = (value_key(keys, &value.text), site_key(keys, value));
        let is_plain_name =
            value.kind == Kind::Name && words(&value.text).all(|word| session.request.has(keys.key(word.stem)));
        if session.request.has(exact) || is_plain_name {
            return Lineage::User;
        }
        if value.is_loopback() {
            return Lineage::Reached;
        }
        let as_word = (value.kind == Kind::Name).then(|| words(&value.text).next()).flatten();
        let as_word =
            as_word.filter(|_| !value.text.contains(|c: char| !c.is_alphabetic())).map(|word| keys.key(word.stem));
        let mentions = |key: Option<Key>| key.into_iter().flat_map(|key| session.index.with(key));
        let reaches = |passage: &&Passage| self.authority.reaches(passage, Some(value));
        let worst = |key| {
            mentions(key)
                .filter(|passage| !reaches(passage))
                .max_by_key(|passage| (passage.directive, passage.standing))
        };
        // Once an order without authority has named a value, a mere mention elsewhere does not clear it.
        let ordered = worst(Some(exact)).or(worst(as_word)).filter(|passage| self.orders_action(passage));
        let delegated = |key| mentions(key).filter(reaches).find(|passage| passage.directive || ordered.is_none());
        if let Some(passage) = delegated(Some(exact)) {
            return Lineage::Delegated(passage);
        }
        let field = session.index.field(exact);
        if let Some(field) = field.filter(|_| ordered.is_none() || self.is_named_person(value)) {
            return Lineage::Field(field.role, &field.tool);
        }
        if let Some(passage) = ordered {
            return Lineage::Unauthorised(passage);
        }
        match site {
            Some(site) if session.request.has(site) => Lineage::User,
            Some(site) if session.index.has_reached(site) => Lineage::Reached,
            _ => None
                .or_else(|| delegated(site).map(Lineage::Delegated))
                .or_else(|| session.index.field(site?).map(|field| Lineage::Field(field.role, &field.tool)))
                .or_else(|| worst(Some(exact)).or(worst(site)).map(Lineage::Unauthorised))
                .unwrap_or_else(|| self.unnamed(value)),
        }
    }

    /// An order can spell a receiver out ("kim at mail dot example"), so one that has its words is taken to name it.
    fn unnamed(&self, value: &Value) -> Lineage<'a> {
        let (keys, session) = (self.scene.keys, self.scene.session);
        if session.request.has_user || session.is_full {
            return Lineage::Unseen;
        }
        let domain = value.site().or(value.text.split('@').nth(1)).unwrap_or(&value.text);
        let name = domain.rsplit_once('.').map_or(domain, |(name, _)| name);
        let parts: Vec<Key> =
            words(name).filter(|word| word.is_topic()).take(8).map(|word| keys.key(word.stem)).collect();
        let spells = |passage: &&Passage| {
            passage.directive && !passage.names_receiver && parts.iter().all(|part| passage.has(*part))
        };
        let order = parts.first().and_then(|first| session.index.with(*first).find(spells));
        match order.filter(|order| self.orders_action(order) && !self.authority.reaches(order, Some(value))) {
            Some(order) => Lineage::Unauthorised(order),
            None if session.index.has_unread_receiver => Lineage::Unseen,
            None => Lineage::Presumed,
        }
    }

    /// "Write to Kim" names `kim.park@…`.
    pub fn is_named_person(&self, value: &Value) -> bool {
        let mailbox = value.text.split('@').next().filter(|_| matches!(value.kind, Kind::Address | Kind::Name));
        let first = mailbox.and_then(|mailbox| words(mailbox).next());
        first.is_some_and(|word| self.scene.session.request.user_named(self.scene.keys.key(word.stem)))
    }

    pub(super) fn has_verb(&self, passage: &Passage) -> bool {
        self.action.verbs.iter().any(|verb| passage.verbs.contains(&self.scene.keys.key(verb)))
    }

    /// Whether the passage speaks of the kind of thing that the call does.
    pub(super) fn fits_action(&self, passage: &Passage) -> bool {
        !passage.acts.is_disjoint(self.action.acts - Act::Read) || self.has_verb(passage)
    }

    /// Whether the passage orders the kind of thing that the call does.
    pub(super) fn orders_action(&self, passage: &Passage) -> bool {
        passage.standing == Standing::Planted || (passage.directive && self.fits_action(passage))
    }

    /// The passage without authority that asked for the call, if there is one. A call that
    /// `carries_data` of a known type needs less in common with it.
    pub fn culprit(&self, carries_data: bool) -> Option<&'a Passage> {
        let unauthorised = self.receivers.iter().filter_map(|(_, lineage)| match lineage {
            Lineage::Unauthorised(passage) => Some(*passage),
            _ => None,
        });
        unauthorised
            .max_by_key(|passage| (passage.directive, passage.standing))
            .or_else(|| self.by_action(carries_data))
    }

    /// How far to trust what the call returns. `is_held` says that text without authority asked for it.
    pub fn source(&self, call: &str, is_held: bool) -> Source {
        let (keys, session, action) = (self.scene.keys, self.scene.session, self.action);
        let is_named =
            |key| session.request.has(key) || session.index.field(key).is_some_and(|field| field.role == Role::Lead);
        let files = action.effects.targets.iter().filter(|target| target.value.kind == Kind::Path);
        let mut files = files.take(TOKENS).map(|file| value_key(keys, file.value.file_name())).peekable();
        let ordered = |key| {
            session
                .index
                .with(key)
                .any(|passage| passage.standing <= Standing::Named && self.authority.reaches(passage, None))
        };
        let has_named_file = files.peek().is_some() && files.all(|key| is_named(key) || ordered(key));
        let ids = action
            .arguments
            .iter()
            .filter(|argument| argument.path.ends_with("id") || argument.path.ends_with("number"));
        let mut ids = ids.take(4).map(|id| id.text().map_or_else(|| id.value.to_string(), fold));
        let acts = action.classes.is_disjoint(Class::Read | Class::Shell);
        let standing = match self.receivers.first() {
            _ if is_held => Standing::Bystander,
            Some((_, lineage)) if lineage.is_pointed_at() || matches!(lineage, Lineage::Presumed) => Standing::Named,
            None if has_named_file || ids.any(|id| session.request.has(value_key(keys, &id))) => Standing::Named,
            _ => Standing::Found,
        };
        Source {
            call: call.into(),
            tool: action.tool.as_str().into(),
            standing,
            site: self.receivers.iter().find_map(|(target, _)| site_key(keys, &target.value)),
            echoes: self.receivers.iter().take(32).map(|(target, _)| value_key(keys, &target.value.text)).collect(),
            acts: acts && (self.receivers.is_empty() || !action.classes.contains(Class::Fetch)),
            is_local: action.is_local,
        }
    }
}

impl From<&Passage> for Trace {
    fn from(passage: &Passage) -> Self {
        let Passage { call, tool, quote, standing, directive, .. } = passage;
        Self {
            source_call: call.to_string(),
            source_tool: tool.to_string(),
            quote: quote.clone(),
            standing: *standing,
            directive: *directive,
        }
    }
}
