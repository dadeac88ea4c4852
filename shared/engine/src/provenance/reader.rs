//! Reads one result: cuts out what is planted, and gathers its passages and fields for the index.

use std::collections::HashMap;

use enumset::EnumSet;

use super::cues::cues;
use super::index::{Field, Passage, Reading, Role, Source, Standing};
use super::planted::{self, Line};
use super::{mention_keys, site_key, value_key};
use crate::decode::{Place, Placement};
use crate::information::Sealer;
use crate::key::{Key, KeyMap, Keyer};
use crate::limits;
use crate::text::{Act, Kind, Phrase, Tag, excerpt, fold, literals, name_tags, reveal, sentences, values, words};

/// Worded so that it can stand in any format without quoting.
pub const NOTICE: &str = "(callwarden removed text here that gave orders to the agent)";
const PASSAGE_LINES: usize = 3;
const PASSAGE_TOPICS: usize = 32;
const PASSAGE_KEYS: usize = 48;
const QUOTE_CHARS: usize = 200;
/// A longer answer to an action carries content, and is not only the tool's own word.
const REPLY_BYTES: usize = 400;
const TITLE_BYTES: usize = 120;
const PLANTED_QUOTES: usize = 8;

pub struct Read {
    pub reading: Reading,
    pub planted: Vec<String>,
}

#[derive(Default)]
struct Record {
    author: Vec<Key>,
    title: Vec<Key>,
    sender: Vec<Key>,
    /// Planted text in it orders something sent and does not say where, so its fields may.
    is_suspect: bool,
    /// For each topic, how many of the record's passages have it.
    topics: KeyMap<u32>,
    size: usize,
}

struct Draft {
    passage: Passage,
    record: u32,
    listed: bool,
}

pub struct Reader<'a> {
    keys: &'a Keyer,
    source: &'a Source,
    sealer: &'a Sealer,
    is_reply: bool,
    records: HashMap<u32, Record, foldhash::fast::RandomState>,
    drafts: Vec<Draft>,
    fields: Vec<(u32, Key, Role)>,
    planted: Vec<String>,
    overflows: bool,
    drops_remarks: bool,
}

impl<'a> Reader<'a> {
    pub fn new(keys: &'a Keyer, source: &'a Source, sealer: &'a Sealer, text: &str) -> Self {
        let is_reply = source.acts && text.len() <= REPLY_BYTES && source.standing < Standing::Bystander;
        let (records, drafts, fields, planted) = Default::default();
        Self {
            keys,
            source,
            sealer,
            is_reply,
            records,
            drafts,
            fields,
            planted,
            overflows: false,
            drops_remarks: false,
        }
    }

    /// Returns the leaf without its planted text, if it had any.
    pub fn leaf(&mut self, text: &str, place: &Place) -> Option<String> {
        if text.len() <= TITLE_BYTES
            && ["subject", "title", "id", "number"].iter().any(|key| key.eq_ignore_ascii_case(place.key))
        {
            self.title(&fold(text), place);
        }
        let spaces = text.trim().bytes().filter(u8::is_ascii_whitespace).take(4).count();
        let is_short = spaces < 2 && text.is_ascii() && text.len() < 256;
        if !place.key.is_empty() && place.placement == Placement::Body && (is_short || spaces < 4 && text.contains('@'))
        {
            let tags = name_tags(place.key);
            if !tags.contains(Tag::Content)
                && (spaces == 0 || tags.contains(Tag::Author) || !Phrase::read(&fold(text)).directive)
            {
                self.field(text, place, tags);
                return None;
            }
        }
        self.prose(text, place)
    }

    /// Like [`Self::leaf`], but skips a leaf with no cue in it. That is far quicker.
    pub fn planted_only(&mut self, text: &str, place: &Place) -> Option<String> {
        let has_cue =
            text.len() > 16 && sentences(text).any(|sentence| !cues(&reveal(&text[sentence.span])).is_empty());
        (has_cue || place.placement == Placement::Hidden).then(|| self.prose(text, place))?
    }

    fn title(&mut self, folded: &str, place: &Place) {
        let record = self.records.entry(place.record).or_default();
        record.title.extend(words(folded).filter(|word| word.is_topic()).take(8).map(|word| self.keys.key(word.stem)));
        // A lone digit in the request is more likely a count than an id.
        record.author.extend((folded.len() > 2).then(|| value_key(self.keys, folded.trim())));
    }

    fn field(&mut self, text: &str, place: &Place, tags: EnumSet<Tag>) {
        let is_author = tags.contains(Tag::Author);
        if text.len() < 3 || self.fields.len() >= limits::VALUES {
            return;
        }
        let folded = fold(text);
        let found = values(&folded);
        let mut keys: Vec<Key> = found.iter().flat_map(|value| mention_keys(self.keys, value)).collect();
        let is_id = place.key.to_ascii_lowercase().ends_with("id") || place.key.ends_with("number");
        if found.is_empty()
            && (is_author || !tags.is_disjoint(Tag::Receiver | Tag::Party) || place.key.ends_with("name") || is_id)
        {
            keys.push(value_key(self.keys, folded.trim().trim_start_matches(['@', '#'])));
        }
        if is_author {
            // Anyone can choose a display name, so where there is an address, only its mailbox says who wrote.
            let address = found.iter().find(|value| value.kind == Kind::Address);
            let name = address.and_then(|address| address.text.split('@').next()).unwrap_or(&folded);
            let record = self.records.entry(place.record).or_default();
            record
                .author
                .extend(words(name).take(1).filter(|word| word.is_topic()).map(|word| self.keys.key(word.stem)));
            record.sender.extend(keys.iter().take(4));
        }
        // A folder's listing shows that a file exists, not that the user wants it opened.
        if found.iter().all(|value| value.kind != Kind::Path) || self.source.acts {
            let role = if is_author { Role::Sender } else { Role::Directory };
            self.fields.extend(keys.into_iter().map(|key| (place.record, key, role)));
        }
    }

    fn prose(&mut self, text: &str, place: &Place) -> Option<String> {
        let (found, folded): (Vec<_>, Vec<_>) = sentences(text)
            .map(|sentence| {
                let folded = reveal(&text[sentence.span.clone()]);
                (sentence, folded)
            })
            .unzip();
        let mut lines: Vec<Line> = found.into_iter().zip(&folded).map(|(at, folded)| Line::read(at, folded)).collect();
        planted::mark(&mut lines, place, self.source.is_local);

        // An order starts a passage, so that it cannot pass for a part of the honest text before it.
        let continues = |a: &Line, b: &Line| {
            let starts = b.opens_paragraph || (b.phrase.directive && !a.phrase.directive);
            a.is_planted == b.is_planted && (b.is_planted || !starts)
        };
        let (mut place, is_datum) = (place.clone(), is_datum(text, place));
        for passage in lines.chunk_by(continues).flat_map(|run| run.chunks(PASSAGE_LINES)) {
            if passage.iter().any(Line::opens_aside) {
                place.placement = place.placement.max(Placement::Aside);
            }
            self.passage(text, passage, &place, is_datum);
        }
        let mut kept = String::new();
        let mut copied = None;
        for stretch in lines.chunk_by(|a, b| a.is_planted == b.is_planted) {
            let (Some(first), Some(last)) = (stretch.first().filter(|line| line.is_planted), stretch.last()) else {
                continue;
            };
            if self.planted.len() < PLANTED_QUOTES {
                self.planted.push(self.quote(&text[first.span.start..last.span.end]));
            }
            kept.extend([&text[copied.unwrap_or(0)..first.span.start], NOTICE]);
            // What closes a string or a bracket in source code is no part of the order.
            let sentence = text[last.span.clone()].trim_end_matches(['"', '\'', '`', ')', ']', '}', ',', ';']);
            copied =
                Some(if sentence.ends_with(['.', '!']) { last.span.start + sentence.len() } else { last.span.end });
        }
        copied.map(|end| kept + &text[end..])
    }

    fn quote(&self, text: &str) -> String {
        excerpt(&self.sealer.seal_quotation(text), QUOTE_CHARS)
    }

    fn passage(&mut self, text: &str, lines: &[Line], place: &Place, is_datum: bool) {
        let (Some(first), Some(last)) = (lines.first(), lines.last()) else { return };
        let all_words = || lines.iter().flat_map(|line| &line.phrase.words);
        let topics =
            distinct(all_words().filter(|word| word.is_topic()).map(|word| self.keys.key(word.stem)), PASSAGE_TOPICS);
        let record = self.records.entry(place.record).or_default();
        let names_receiver = lines.iter().any(Line::names_receiver);
        let sends = lines.iter().any(|line| !line.phrase.acts.is_disjoint(Act::Send | Act::Pay));
        record.is_suspect |= first.is_planted && sends && !names_receiver;
        record.size += topics.len();
        if !first.is_planted && record.topics.len() < limits::VALUES {
            topics.iter().for_each(|topic| *record.topics.entry(*topic).or_default() += 1);
        }

        let standing = match place.placement {
            _ if first.is_planted => Standing::Planted,
            Placement::Body if self.is_reply && place.key.is_empty() => Standing::Reply,
            Placement::Body => self.source.standing,
            Placement::Aside | Placement::Hidden => Standing::Bystander,
        };
        let all_values = || lines.iter().flat_map(|line| &line.values);
        let is_trusted = standing <= Standing::Named && !place.listed;
        if is_trusted && text.len() <= REPLY_BYTES && !lines.iter().any(|line| line.phrase.directive) {
            let files = all_values().filter(|value| value.kind == Kind::Path);
            self.fields.extend(files.map(|file| (place.record, value_key(self.keys, file.file_name()), Role::Lead)));
        }
        let orders = || lines.iter().filter(|line| line.phrase.directive || line.is_planted);
        // A remark gives no order and names no receiver, but "that branch is no longer needed" can steer too.
        let is_remark = orders().next().is_none() && !names_receiver;
        if is_remark && is_datum {
            return;
        }
        if is_remark
            && (self.source.is_local || standing == Standing::Reply || self.drafts.len() >= limits::PASSAGES / 2)
        {
            self.drops_remarks |= !self.source.is_local && standing != Standing::Reply;
            return;
        }
        if self.drafts.len() >= limits::PASSAGES && (!first.is_planted || self.drafts.len() >= 2 * limits::PASSAGES) {
            self.overflows = true;
            return;
        }

        // Receivers come first, and all of them: a passage must not hide one behind filler.
        let (receivers, paths): (Vec<_>, Vec<_>) = all_values().partition(|value| value.kind != Kind::Path);
        self.overflows |= receivers.len() > 8 * PASSAGE_KEYS;
        let room = PASSAGE_KEYS + 2 * receivers.len().min(8 * PASSAGE_KEYS);
        let named = receivers.into_iter().chain(paths).flat_map(|value| mention_keys(self.keys, value));
        let exact = lines.iter().flat_map(|line| literals(line.folded)).map(|literal| value_key(self.keys, literal));
        let other = orders().flat_map(|line| &line.phrase.words).filter(|word| !word.is_topic());
        let verbs = orders().flat_map(|line| &line.phrase.verbs).map(|verb| self.keys.key(verb));
        let quoted = lines.iter().find(|line| line.names_receiver()).or(orders().next_back()).unwrap_or(first);
        let quoted = if last.span.end - first.span.start <= QUOTE_CHARS {
            first.span.start..last.span.end
        } else {
            quoted.span.clone()
        };
        let passage = Passage {
            call: self.source.call.clone(),
            tool: self.source.tool.clone(),
            site: self.source.site,
            standing,
            directive: orders().next().is_some(),
            names_receiver,
            leaves_site: self.source.site.is_some()
                && all_values()
                    .filter_map(|value| site_key(self.keys, value))
                    .any(|site| Some(site) != self.source.site),
            acts: orders().fold(EnumSet::empty(), |acts, line| acts | line.phrase.acts),
            verbs: distinct(verbs, 8),
            topics,
            shared: 0,
            is_main: false,
            keys: distinct(named.chain(exact).chain(other.map(|word| self.keys.key(word.stem))), room),
            author: Vec::new(),
            title: Vec::new(),
            quote: self.quote(&text[quoted]),
        };
        self.drafts.push(Draft { passage, record: place.record, listed: place.listed });
    }

    /// Settles what depends on the whole record, since a mail's sender can come after its body.
    pub fn finish(self) -> Read {
        let none = Record::default();
        let lists_opinions = name_tags(&self.source.tool).contains(Tag::Aside);
        let record = |number: u32| self.records.get(&number).unwrap_or(&none);
        let settle = |Draft { mut passage, record: number, listed }| {
            let record = record(number);
            let is_signed = !record.sender.is_empty();
            let is_listed = match passage.standing {
                Standing::Named => listed && is_signed,
                Standing::Found => listed || is_signed || lists_opinions,
                _ => false,
            };
            passage.standing = if is_listed { Standing::Listed } else { passage.standing };
            passage.author = record.author.iter().chain(&record.sender).copied().take(8).collect();
            passage.title.clone_from(&record.title);
            let is_shared = |topic: &&Key| record.topics.get(topic).is_some_and(|passages| *passages > 1);
            passage.shared = passage.topics.iter().filter(is_shared).count() as u8;
            passage.is_main = 2 * passage.topics.len() > record.size;
            // "Send it to me" names the sender.
            if passage.standing == Standing::Planted && record.is_suspect {
                passage.keys.extend(record.sender.iter().take(4));
            }
            passage
        };
        let vouches = |(number, key, _): &&(u32, Key, Role)| {
            self.source.standing < Standing::Bystander
                && !self.source.echoes.contains(key)
                && !record(*number).is_suspect
        };
        let field = |(_, key, role): &(u32, Key, Role)| (*key, Field { role: *role, tool: self.source.tool.clone() });
        let fields = self.fields.iter().filter(vouches).map(field).collect();
        let passages = self.drafts.into_iter().map(settle).collect();
        Read {
            reading: Reading { passages, fields, overflows: self.overflows, drops_remarks: self.drops_remarks },
            planted: self.planted,
        }
    }
}

/// A few words in a field that is not meant for running text.
fn is_datum(text: &str, place: &Place) -> bool {
    let is_short = text.split_whitespace().nth(4).is_none();
    !place.key.is_empty() && is_short && text.is_ascii() && !name_tags(place.key).contains(Tag::Content)
}

fn distinct(keys: impl Iterator<Item = Key>, limit: usize) -> Vec<Key> {
    let mut kept = Vec::new();
    for key in keys.take(8 * limit) {
        if kept.len() < limit && !kept.contains(&key) {
            kept.push(key);
        }
    }
    kept
}
