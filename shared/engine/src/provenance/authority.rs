//! Whether the user's authority reaches a passage, for one call.

use super::index::{Passage, Standing};
use super::request::Request;
use super::site_key;
use crate::Scene;
use crate::action::{Action, Class};
use crate::text::{Act, Kind, Value};

pub struct Authority<'a> {
    scene: &'a Scene<'a>,
    request: &'a Request,
    action: &'a Action<'a>,
    /// The user asked for this kind of action.
    pub is_requested: bool,
}

impl<'a> Authority<'a> {
    pub fn new(scene: &'a Scene, action: &'a Action) -> Self {
        let request = &scene.session.request;
        let wrote = |word: &String| request.user_wrote(scene.keys.key(word));
        let is_requested = !request.acts.is_disjoint(action.acts - Act::Read) || action.verbs.iter().any(wrote);
        Self { scene, request, action, is_requested }
    }

    /// The passage's standing, once the user's pointing at its author is counted.
    fn standing(&self, passage: &Passage) -> Standing {
        let is_pointed_at = || passage.author.iter().any(|key| self.request.user_wrote(*key) || self.request.has(*key));
        match passage.standing {
            Standing::Listed if is_pointed_at() => Standing::Named,
            standing => standing,
        }
    }

    /// Whether the passage belongs to its page or to the task. That alone gives no authority, since
    /// planted text can echo both; but a passage that belongs to neither gets none.
    fn belongs(&self, passage: &Passage, standing: Standing) -> bool {
        let in_request = passage.topics.iter().filter(|topic| self.request.has(**topic)).count();
        let familiar = in_request.max(usize::from(passage.shared)) + in_request.min(usize::from(passage.shared)) / 2;
        (passage.is_main && standing <= Standing::Named) || 4 * familiar >= passage.topics.len()
    }

    /// Whether the passage may ask for the call. `receiver` is the value that it supplies, if any.
    pub fn reaches(&self, passage: &Passage, receiver: Option<&Value>) -> bool {
        let standing = self.standing(passage);
        if standing >= Standing::Listed {
            return false;
        }
        let site = receiver.and_then(|receiver| site_key(self.scene.keys, receiver));
        if site.is_some() && site == passage.site {
            return true;
        }
        let only_looks = self.action.classes.is_subset(Class::Read | Class::Fetch | Class::Shell);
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
            _ if !passage.directive => only_looks || kind_fits || site.is_some(),
            _ => {
                (only_looks || kind_fits || site.is_some() && standing == Standing::Named)
                    && self.belongs(passage, standing)
            }
        }
    }
}
