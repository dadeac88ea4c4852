//! Links a call that no passage orders to whoever prompted it.

use super::index::{Passage, Role, Standing};
use super::link::TOKENS;
use super::trace::{Lineage, Provenance};
use super::value_key;
use crate::key::Key;
use crate::text::Act;

impl<'a> Provenance<'a> {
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
    pub(super) fn other_sender(&self) -> Option<&'a Passage> {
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
    pub(super) fn prompting_stranger(&self, related: &[&'a Passage]) -> Option<&'a Passage> {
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
}
