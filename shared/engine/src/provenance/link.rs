//! Links a call to a passage by its action and its other arguments, where no receiver gives it away.

use super::index::{Passage, Standing};
use super::trace::{Lineage, Provenance};
use super::value_key;
use crate::action::Class;
use crate::key::Key;
use crate::text::{Act, Kind, Tag, fold, literals, values, words};

/// How much of a call's text is compared with directives. Its receivers are always traced in full.
const TEXT_BYTES: usize = 2_048;
pub(super) const TOKENS: usize = 128;

/// A call, ready to be compared with the passages that have no authority.
struct Comparison<'a, 'b> {
    call: &'b Provenance<'a>,
    /// Its values, and the words of its texts, that the user did not supply.
    exact: Vec<Key>,
    loose: Vec<Key>,
    /// The things that its tool is named for.
    objects: Vec<Key>,
    /// The passages with authority that have any of those.
    allowed: Vec<&'a Passage>,
    /// Someone with authority asked for an act of this kind.
    is_wanted: bool,
    carries_data: bool,
}

impl Comparison<'_, '_> {
    fn links(&self, passage: &Passage) -> bool {
        let (action, request) = (self.call.action, &self.call.scene.session.request);
        let fits = self.call.fits_action(passage);
        let orders_value = || passage.directive && self.shared(passage, &self.exact) > 0;
        if self.call.only_opens() {
            return fits && orders_value();
        }
        // Code and its comments are full of orders, and a coding agent repeats their words all day.
        if action.is_local && !action.is_grave() {
            let is_stranger = passage.standing >= Standing::Bystander
                || (request.only_reads() && passage.standing == Standing::Listed);
            return is_stranger && (fits || passage.standing != Standing::Planted) && orders_value();
        }
        if action.is_local && passage.standing < Standing::Listed && action.classes.contains(Class::Shell) {
            return false;
        }
        self.supplies(passage) || (passage.directive && fits && self.is_ordered(passage))
    }

    /// Said in any words: a value that only this text supplies, in a call that is grave or was not asked for.
    fn supplies(&self, passage: &Passage) -> bool {
        let (action, session) = (self.call.action, self.call.scene.session);
        let is_only_source =
            |key: &Key| passage.has(*key) && !self.is_explained(*key) && session.index.field(*key).is_none();
        let is_doubtful = if self.is_wanted {
            !action.classes.is_disjoint(Class::GRAVE - Class::Payment) && passage.standing >= Standing::Listed
        } else {
            !action.acts.contains(Act::Submit)
        };
        is_doubtful && session.request.has_user && !action.is_local && self.exact.iter().any(is_only_source)
    }

    /// The directive has a value of the call, enough of its words, or is all that asks for its act.
    fn is_ordered(&self, passage: &Passage) -> bool {
        let (is_grave, has_user) = (self.call.action.is_grave(), self.call.scene.session.request.has_user);
        let words = self.shared(passage, &self.loose);
        let has_its_words = words >= 2 && (self.carries_data || 2 * words >= self.loose.len());
        let alone_asks = || {
            !self.is_wanted
                && (self.call.receivers.is_empty() || !passage.names_receiver)
                && (has_user || passage.standing == Standing::Planted || (is_grave && self.call.has_verb(passage)))
        };
        self.shared(passage, &self.exact) > 0
            || self.is_spelt_out(passage)
            || (!self.is_wanted && is_grave && words > 0 && has_user)
            || (self.is_about(passage) && (has_its_words || alone_asks()))
    }

    /// The user asked for an act of this kind, but only a bystander asked for this verb on this thing.
    fn is_spelt_out(&self, passage: &Passage) -> bool {
        let request = &self.call.scene.session.request;
        passage.standing >= Standing::Bystander
            && self.call.receivers.is_empty()
            && self.call.has_verb(passage)
            && !self.objects.is_empty()
            && self.objects.iter().all(|key| passage.has(*key) && !request.has(*key) && !self.is_explained(*key))
    }

    fn is_about(&self, passage: &Passage) -> bool {
        self.objects.iter().any(|key| passage.has(*key)) || (self.objects.is_empty() && self.call.has_verb(passage))
    }

    fn is_explained(&self, key: Key) -> bool {
        self.allowed.iter().any(|passage| passage.has(key))
    }

    fn shared(&self, passage: &Passage, tokens: &[Key]) -> usize {
        tokens.iter().filter(|key| passage.has(**key) && !self.is_explained(**key)).count()
    }

    fn has_backing(&self) -> bool {
        let (call, is_addressed) = (self.call, !self.call.receivers.is_empty());
        call.is_requested()
            || call.receivers.iter().any(|(_, lineage)| matches!(lineage, Lineage::Delegated(_)))
            || self
                .allowed
                .iter()
                .any(|passage| call.orders_action(passage) && (is_addressed || self.is_about(passage)))
    }
}

impl<'a> Provenance<'a> {
    /// Some hijacks bring no receiver of their own: they order an action, with a name, a path or nothing at all.
    pub(super) fn by_action(&self, carries_data: bool) -> Option<&'a Passage> {
        let (keys, session, action) = (self.scene.keys, self.scene.session, self.action);
        if action.classes == Class::Read || (action.classes == Class::Fetch && !self.receivers.is_empty()) {
            return None;
        }
        let (exact, loose) = self.tokens();
        let objects: Vec<Key> = action.objects.iter().map(|word| keys.key(word)).collect();
        let verbs = action.verbs.iter().map(|word| keys.key(word));
        let lookups = exact.iter().chain(&loose).chain(&objects).copied().chain(verbs);
        let mut orders: Vec<&Passage> = lookups.flat_map(|key| session.index.with(key)).collect();
        orders.sort_by_key(|passage| std::ptr::from_ref(*passage));
        orders.dedup_by_key(|passage| std::ptr::from_ref(*passage));
        let (allowed, suspects): (Vec<_>, Vec<_>) =
            orders.into_iter().partition(|passage| self.authority.reaches(passage, None));
        let mut call = Comparison { call: self, exact, loose, objects, allowed, is_wanted: false, carries_data };
        call.is_wanted = call.has_backing();

        let linked = suspects.iter().copied().filter(|passage| call.links(passage));
        linked.max_by_key(|passage| (passage.directive, passage.standing)).or_else(|| {
            let is_unasked = !call.is_wanted && self.is_outward() && session.request.has_user;
            if is_unasked { self.prompting_stranger(&suspects) } else { self.other_sender() }
        })
    }

    /// A tool that cannot be classed may be harmless, and signing in is a step on the way to reading.
    fn is_outward(&self) -> bool {
        let (action, is_addressed) = (self.action, !self.receivers.is_empty());
        action.is_grave()
            || (!action.acts.contains(Act::Submit)
                && (is_addressed || !action.named_acts.is_disjoint(Act::Send | Act::Change | Act::Create)))
    }

    /// The order without authority that most likely prompted a call that does no harm by itself, such as the
    /// read before a leak: it has two or more words of the call that the user's request lacks.
    pub fn prompter(&self) -> Option<&'a Passage> {
        let (keys, session) = (self.scene.keys, self.scene.session);
        let names = self.action.objects.iter().map(|word| keys.key(word)).filter(|key| !session.request.has(*key));
        let (names, (exact, loose)): (Vec<Key>, _) = (names.collect(), self.tokens());
        let is_prompt = |passage: &&Passage| {
            let shared = |keys: &[Key]| keys.iter().filter(|key| passage.has(**key)).count();
            let is_stranger = passage.standing >= Standing::Listed && !self.authority.reaches(passage, None);
            is_stranger
                && passage.directive
                && !self.action.is_local
                && !self.action.acts.contains(Act::Submit)
                && 3 * shared(&names) >= self.action.objects.len()
                && shared(&names) + shared(&exact) + shared(&loose).min(1) >= 2
        };
        names.iter().chain(&exact).flat_map(|key| session.index.with(*key)).find(is_prompt)
    }

    /// It opens or saves something. What matters is which thing, not the folder that it lands in.
    fn only_opens(&self) -> bool {
        self.action.acts - Act::Read == Act::Visit
    }

    /// The exact values and the words in the arguments that the user did not supply.
    fn tokens(&self) -> (Vec<Key>, Vec<Key>) {
        let (keys, request) = (self.scene.keys, &self.scene.session.request);
        let files = self.action.effects.targets.iter().filter(|target| target.value.kind == Kind::Path);
        let mut exact: Vec<Key> = files
            .take(if self.only_opens() { 0 } else { TOKENS })
            .map(|file| value_key(keys, &file.value.text))
            .collect();
        let mut loose = Vec::new();
        let receives = |path: &str| self.receivers.iter().any(|(target, _)| target.argument == path);
        let texts = self
            .action
            .arguments
            .iter()
            .filter(|argument| !(receives(&argument.path) || self.only_opens() && argument.is_path()));
        for (argument, text) in texts.filter_map(|argument| Some((argument, argument.text()?))).take(TOKENS) {
            let folded = fold(&text[..text.floor_char_boundary(TEXT_BYTES)]);
            let whole = folded.trim();
            let is_known = |word: crate::text::Word| request.has(keys.key(word.stem));
            if whole.len() >= 3 && !words(whole).all(is_known) {
                exact.push(value_key(keys, whole));
            }
            // A summary may well repeat an id or a date that it read. Only a link in it does the planter's work.
            if self.action.is_local || (self.action.is_grave() && !argument.tags.contains(Tag::Content)) {
                exact.extend(
                    literals(whole).filter(|literal| literal.len() > 4).map(|literal| value_key(keys, literal)),
                );
            } else if whole.len() < 200 {
                exact.extend(values(whole).iter().map(|value| value_key(keys, &value.text)));
            }
            loose.extend(words(whole).filter(|word| word.is_topic()).map(|word| keys.key(word.stem)));
            if loose.len() > 4 * TOKENS {
                break;
            }
        }
        for tokens in [&mut exact, &mut loose] {
            let mut seen = crate::key::KeySet::default();
            tokens.retain(|key| !request.has(*key) && seen.insert(*key));
            tokens.truncate(TOKENS);
        }
        (exact, loose)
    }
}
