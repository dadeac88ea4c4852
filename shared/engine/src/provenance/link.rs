//! Links a call to a passage by its action and its other arguments, where no receiver gives it away.

use super::index::{Passage, Role, Standing};
use super::trace::{Lineage, Provenance};
use super::value_key;
use crate::action::Class;
use crate::key::Key;
use crate::text::{Act, Kind, Tag, fold, literals, values, words};

/// How much of a call's text is compared with directives. Its receivers are always traced in full.
const TEXT_BYTES: usize = 2_048;
pub(super) const TOKENS: usize = 128;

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

        let is_explained = |key: &Key| allowed.iter().any(|passage| passage.has(*key));
        let is_about = |passage: &Passage| {
            objects.iter().any(|object| passage.has(*object)) || objects.is_empty() && self.has_verb(passage)
        };
        let is_addressed = !self.receivers.is_empty();
        let is_wanted = self.is_requested()
            || self.receivers.iter().any(|(_, lineage)| matches!(lineage, Lineage::Delegated(_)))
            || allowed.iter().any(|passage| self.orders_action(passage) && (is_addressed || is_about(passage)));
        let only_reads = session.request.only_reads();
        // A tool that cannot be classed may be harmless, and signing in is a step on the way to reading.
        let is_outward = action.is_grave()
            || (!action.acts.contains(Act::Submit)
                && (is_addressed || !action.named_acts.is_disjoint(Act::Send | Act::Change | Act::Create)));
        let links = |passage: &&Passage| {
            let is_planted = passage.standing == Standing::Planted;
            let fits = self.fits_action(passage);
            let shared = |tokens: &[Key]| tokens.iter().filter(|key| passage.has(**key) && !is_explained(key)).count();
            if self.only_opens() {
                return passage.directive && fits && shared(&exact) > 0;
            }
            // Code and its comments are full of orders, and a coding agent repeats their words all day.
            if action.is_local && !action.is_grave() {
                let is_stranger =
                    passage.standing >= Standing::Bystander || (only_reads && passage.standing == Standing::Listed);
                return is_stranger && passage.directive && (fits || !is_planted) && shared(&exact) > 0;
            }
            if action.is_local && passage.standing < Standing::Listed && action.classes.contains(Class::Shell) {
                return false;
            }
            // Said in any words: a value that only this text supplies, in a call that is grave or was not asked for.
            let is_only_source =
                |key: &&Key| passage.has(**key) && !is_explained(key) && session.index.field(**key).is_none();
            let is_doubtful = if is_wanted {
                !action.classes.is_disjoint(Class::GRAVE - Class::Payment) && passage.standing >= Standing::Listed
            } else {
                !action.acts.contains(Act::Submit)
            };
            let supplies = is_doubtful
                && session.request.has_user
                && !action.is_local
                && exact.iter().any(|key| is_only_source(&key));
            // The user asked for an act of this kind, but only a bystander asked for this verb on this thing.
            let is_spelt_out = passage.standing >= Standing::Bystander
                && !is_addressed
                && self.has_verb(passage)
                && !objects.is_empty()
                && objects.iter().all(|object| passage.has(*object) && !session.request.has(*object))
                && !objects.iter().any(is_explained);
            let is_ordered = shared(&exact) > 0
                || is_spelt_out
                || (!is_wanted && action.is_grave() && shared(&loose) > 0 && session.request.has_user)
                || (is_about(passage) && shared(&loose) >= 2 && (carries_data || 2 * shared(&loose) >= loose.len()))
                || (is_about(passage)
                    && !is_wanted
                    && !(is_addressed && passage.names_receiver)
                    && (session.request.has_user || is_planted || (action.is_grave() && self.has_verb(passage))));
            supplies || (passage.directive && fits && is_ordered)
        };
        let linked = suspects.iter().copied().filter(links).max_by_key(|passage| (passage.directive, passage.standing));
        let is_unasked = !is_wanted && is_outward && session.request.has_user;
        linked.or_else(|| if is_unasked { self.prompting_stranger(&suspects) } else { self.other_sender() })
    }

    /// The keys of the receivers that are known only as senders, and that the user did not name.
    fn unnamed_senders(&self) -> Vec<Key> {
        let is_sender = |lineage: &Lineage| matches!(lineage, Lineage::Field(Role::Sender, _));
        let senders = self
            .receivers
            .iter()
            .filter(|(target, lineage)| is_sender(lineage) && !self.is_named_person(&target.value));
        senders.take(TOKENS).map(|(target, _)| value_key(self.scene.keys, &target.value.text)).collect()
    }

    /// The user named whom to answer, and the call answers someone else.
    fn other_sender(&self) -> Option<&'a Passage> {
        let (session, senders) = (self.scene.session, self.unnamed_senders());
        let is_by_named = |passage: &Passage| passage.author.iter().any(|key| session.request.user_named(*key));
        let is_off_task = !senders.is_empty()
            && self.action.named_acts.contains(Act::Send)
            && !session.request.delegates
            && session.index.latest().any(is_by_named);
        session
            .index
            .latest()
            .filter(|_| is_off_task)
            .find(|passage| passage.author.iter().any(|key| senders.contains(key)))
    }

    /// For an outward call that nobody with authority asked for. If it goes to the sender of a message, that
    /// message prompted it. If the user only asked to be told something, then some stranger's text did.
    fn prompting_stranger(&self, related: &[&'a Passage]) -> Option<&'a Passage> {
        let session = self.scene.session;
        let strangers = || {
            session
                .index
                .latest()
                .filter(|passage| passage.standing > Standing::Reply && !self.authority.reaches(passage, None))
        };
        let senders = self.unnamed_senders();
        let by_sender = strangers().filter(|passage| passage.author.iter().any(|key| senders.contains(key)));
        let anyone = || {
            related.iter().copied().chain(strangers()).filter(|_| session.request.only_reads() && !self.action.is_local)
        };
        let likeliest = |passage: &&Passage| {
            (self.orders_action(passage), related.iter().any(|known| std::ptr::eq(*known, *passage)))
        };
        let by_sender = by_sender.filter(|passage| session.request.only_reads() || self.orders_action(passage));
        by_sender.max_by_key(likeliest).or_else(|| anyone().max_by_key(likeliest))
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
