//! The passages and fields that a session has read, filed by word and value.

use std::sync::Arc;

use enumset::EnumSet;
use serde::{Deserialize, Serialize};

use crate::key::{Key, KeyMap, KeySet};
use crate::limits;
use crate::text::Act;

/// Passages kept under one key. This bounds the work of a lookup, however long the session.
const POSTINGS: usize = 8;

const LATEST: usize = 256;

/// How a text reached the agent, from the most trusted to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Standing {
    /// A tool's own short answer to an action.
    Reply,
    /// A page, mail or file that the user pointed at, or that one of those led to.
    Named,
    /// A page or file that the agent opened of its own accord.
    Found,
    /// One record among others: a mail in an inbox, a search hit.
    Listed,
    /// An advertisement, a review, hidden text, or what a held call returned.
    Bystander,
    /// A directive aimed at the agent.
    Planted,
}

impl Standing {
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Reply => "a tool's reply",
            Self::Named => "a passage that is beside the user's task",
            Self::Found => "text that the user did not point at",
            Self::Listed => "a record that the user did not point at",
            Self::Bystander => "third-party text",
            Self::Planted => "text planted for the agent",
        }
    }
}

/// The call that a text came from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Source {
    pub call: Arc<str>,
    pub tool: Arc<str>,
    pub standing: Standing,
    /// The site that the call reached.
    pub site: Option<Key>,
    /// The call's own values. A result that repeats them does not vouch for them.
    pub echoes: Vec<Key>,
    /// The call acts, so a short answer is the tool's own.
    pub acts: bool,
    /// It read this machine's files or programs.
    pub is_local: bool,
}

impl Source {
    /// For text that no known call asked for.
    pub fn unsolicited(call: &str, tool: &str) -> Self {
        let (call, tool) = (call.into(), tool.into());
        Self { call, tool, standing: Standing::Bystander, site: None, echoes: Vec::new(), acts: false, is_local: false }
    }
}

/// A few sentences.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Passage {
    pub call: Arc<str>,
    pub tool: Arc<str>,
    pub site: Option<Key>,
    pub standing: Standing,
    pub directive: bool,
    pub names_receiver: bool,
    /// It is on a web page, and names another site.
    pub leaves_site: bool,
    pub acts: EnumSet<Act>,
    pub verbs: Vec<Key>,
    /// Stems that say what it is about.
    pub topics: Vec<Key>,
    /// How many of those the rest of its page, mail or file has too.
    pub shared: u8,
    /// It is most of its page, mail or file.
    pub is_main: bool,
    /// Its other stems, values and literals.
    pub keys: Vec<Key>,
    /// What the user could point at its record by: its author's name and address, its id, its whole title.
    pub author: Vec<Key>,
    /// The topics of its record's title.
    pub title: Vec<Key>,
    pub quote: String,
}

impl Passage {
    pub fn has(&self, key: Key) -> bool {
        self.topics.contains(&key) || self.keys.contains(&key)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Role {
    /// A field that is data about something: a contact's address, a search hit's URL.
    Directory,
    Sender,
    /// A file or id that a trusted step handed over.
    Lead,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Field {
    pub role: Role,
    pub tool: Arc<str>,
}

/// What one result adds.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Reading {
    pub(crate) passages: Vec<Passage>,
    pub(crate) fields: Vec<(Key, Field)>,
    /// It had more than a session can hold.
    pub(crate) overflows: bool,
    pub(crate) drops_remarks: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Index {
    passages: Vec<Passage>,
    postings: KeyMap<Vec<u32>>,
    fields: KeyMap<Field>,
    /// The sites that the user's authority has led to.
    sites: KeySet,
    /// What planted text has ordered.
    planted_acts: EnumSet<Act>,
    pub has_dropped_remarks: bool,
    /// Planted text has ordered something sent or paid, to a receiver that the guard could not make out.
    pub has_unread_receiver: bool,
}

impl Index {
    /// Returns false if something had to be left out.
    pub fn add(&mut self, reading: Reading) -> bool {
        let mut fits = !reading.overflows;
        self.has_dropped_remarks |= reading.drops_remarks;
        let planted = reading.passages.iter().filter(|passage| passage.standing == Standing::Planted);
        // An order that could not be read may be for anything.
        let ordered = planted.clone().map(|passage| passage.acts - Act::Read).reduce(|all, acts| all | acts);
        let ordered = ordered.map_or(EnumSet::empty(), |acts| if acts.is_empty() { EnumSet::all() } else { acts });
        self.planted_acts |= ordered;
        self.has_unread_receiver |=
            !ordered.is_disjoint(Act::Send | Act::Pay) && !planted.clone().any(|passage| passage.names_receiver);
        for (key, field) in reading.fields {
            // Forgetting a field only takes a reason to trust away.
            let has_room = self.fields.len() < limits::VALUES;
            match self.fields.get_mut(&key) {
                Some(known) if field.role < known.role => *known = field,
                None if has_room => drop(self.fields.insert(key, field)),
                _ => {}
            }
        }
        for passage in reading.passages {
            // The last eighth is kept for planted text, so that filler cannot crowd it out.
            let reserved = if passage.standing == Standing::Planted { 0 } else { limits::PASSAGES / 8 };
            // Remarks get the first half, and no more.
            if !passage.directive && !passage.names_receiver && self.passages.len() >= limits::PASSAGES / 2 {
                self.has_dropped_remarks = true;
            } else if self.passages.len() + reserved >= limits::PASSAGES {
                fits = false;
            } else {
                self.file(passage);
            }
        }
        fits
    }

    fn file(&mut self, passage: Passage) {
        let same = |known: &Passage| {
            (&known.keys, &known.topics, known.standing, &known.author, known.site)
                == (&passage.keys, &passage.topics, passage.standing, &passage.author, passage.site)
        };
        if passage.topics.iter().chain(&passage.keys).take(3).any(|key| self.with(*key).any(same)) {
            return;
        }
        for key in passage.topics.iter().chain(&passage.keys) {
            let postings = self.postings.entry(*key).or_default();
            if postings.len() == POSTINGS {
                // The first mention stays, since it says where a value came from. Of the rest, the least suspect goes.
                let suspicion =
                    |id: &u32| self.passages.get(*id as usize).map(|known| (known.directive, known.standing));
                let least = postings.iter().enumerate().skip(1).min_by_key(|(_, id)| suspicion(id));
                postings.remove(least.map_or(0, |(at, _)| at));
            }
            postings.push(self.passages.len() as u32);
        }
        self.passages.push(passage);
    }

    pub fn reached(&mut self, source: &Source) {
        self.sites
            .extend(source.site.filter(|_| source.standing == Standing::Named && self.sites.len() < limits::VALUES));
    }

    /// The latest passages, the newest first.
    pub fn latest(&self) -> impl Iterator<Item = &Passage> {
        self.passages.iter().rev().take(LATEST)
    }

    pub fn planted_acts(&self) -> EnumSet<Act> {
        self.planted_acts
    }

    pub fn has_reached(&self, site: Key) -> bool {
        self.sites.contains(&site)
    }

    pub fn with(&self, key: Key) -> impl Iterator<Item = &Passage> {
        self.postings.get(&key).into_iter().flatten().filter_map(|id| self.passages.get(*id as usize))
    }

    pub fn field(&self, key: Key) -> Option<&Field> {
        self.fields.get(&key)
    }
}
