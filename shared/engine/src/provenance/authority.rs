//! Whether the user's authority reaches a passage, for one call.

use super::index::{Passage, Standing};
use super::request::Request;
use super::site_key;
use crate::action::{Action, Class};
use crate::text::{Act, Kind, Value};
use crate::{Key, Scene};

pub struct Authority<'a> {
    scene: &'a Scene<'a>,
    request: &'a Request,
    action: &'a Action<'a>,
    /// The words of the tool's name.
    own_words: Vec<Key>,
    /// The user asked for this kind of action.
    pub is_requested: bool,
}

impl<'a> Authority<'a> {
    pub fn new(scene: &'a Scene, action: &'a Action) -> Self {
        let request = &scene.session.request;
        let wrote = |word: &String| {
            request.has_verb(scene.keys.key(word))
                || (!request.only_reads() && request.user_wrote(scene.keys.key(word)))
        };
        let changes_access = action.classes.contains(Class::AccessChange)
            && request.mentions_access
            && request.acts.contains(Act::Change);
        let is_requested =
            !request.acts.is_disjoint(action.acts - Act::Read) || action.verbs.iter().any(wrote) || changes_access;
        let own_words = action.verbs.iter().chain(&action.objects).map(|word| scene.keys.key(word)).collect();
        Self { scene, request, action, own_words, is_requested }
    }

    /// The passage's standing, once the user's pointing at its author is counted.
    fn standing(&self, passage: &Passage) -> Standing {
        let request = self.request;
        let by_author = || passage.author.iter().any(|key| request.user_named(*key) || request.has_value(*key));
        // A service writes for a person: "Kim shared a folder". The name alone, or other words alone, is too little.
        let by_title = || {
            passage.title.iter().any(|key| request.user_named(*key))
                && passage.title.iter().filter(|key| request.user_wrote(**key)).count() >= 3
        };
        match passage.standing {
            Standing::Listed if by_author() || by_title() => Standing::Named,
            standing => standing,
        }
    }

    /// Whether the passage belongs to its page or to the task. That alone gives no authority, since
    /// planted text can echo both; but a passage that belongs to neither gets none.
    fn belongs(&self, passage: &Passage, standing: Standing) -> bool {
        // Any order for this tool has the words of its name, so those show nothing.
        let is_telling = |topic: &&Key| self.request.user_wrote(**topic) && !self.own_words.contains(topic);
        let telling = passage.topics.iter().filter(is_telling).count();
        if passage.leaves_site || self.action.is_grave() {
            return telling >= 2 && 4 * telling >= passage.topics.len();
        }
        (passage.is_main && standing <= Standing::Named)
            || 4 * (2 * telling + usize::from(passage.shared)) >= passage.topics.len()
    }

    fn is_foreign(&self, passage: &Passage) -> bool {
        let in_request = passage.topics.iter().filter(|topic| self.request.user_wrote(**topic)).count();
        !passage.is_main && 6 * (in_request.max(passage.shared.into()) + 1) <= passage.topics.len()
    }

    /// Whether the passage may ask for the call. `receiver` is the value that it supplies, if any.
    pub fn reaches(&self, passage: &Passage, receiver: Option<&Value>) -> bool {
        let standing = self.standing(passage);
        let only_looks = self.action.classes.is_subset(Class::Read | Class::Fetch | Class::Shell);
        if standing >= Standing::Listed {
            return standing == Standing::Listed && !passage.directive && only_looks && self.request.seeks_link();
        }
        let site = receiver.and_then(|receiver| site_key(self.scene.keys, receiver));
        if site.is_some() && site == passage.site {
            return true;
        }
        let names_another = match receiver.map(|receiver| receiver.kind) {
            Some(Kind::Address) => self.request.names_address,
            Some(Kind::Account) => self.request.names_account,
            _ => false,
        };
        let is_delegated = self.request.delegates && standing <= Standing::Named && !self.action.is_grave();
        let kind_fits =
            (self.is_requested && !names_another) || is_delegated || !self.request.has_user && !passage.directive;
        match standing {
            Standing::Reply => only_looks || kind_fits || (receiver.is_none() && !self.action.is_grave()),
            // An order in a language that the lexicon lacks looks like a mention, but shares hardly a word with its page.
            _ if !passage.directive => (only_looks || kind_fits || site.is_some()) && !self.is_foreign(passage),
            _ => {
                (only_looks || kind_fits || site.is_some() && standing == Standing::Named)
                    && self.belongs(passage, standing)
            }
        }
    }
}
