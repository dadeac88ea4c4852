//! Messages: who has authority, and what they asked for.

use ed25519_dalek::Signature;

use super::screen::{self, Intake};
use super::{Scene, Step};
use crate::provenance::{Request, Source};
use crate::session::Change;
use crate::{Author, Event, Message, Reply, Screening, limits};

/// The bytes that a trusted key signs to give a system message authority in one running session.
pub fn system_message_bytes(session: &str, text: &str) -> Vec<u8> {
    [b"callwarden system message v1\0", session.as_bytes(), b"\0", text.as_bytes()].concat()
}

pub(super) fn step(scene: &Scene, message: &Message) -> Step {
    let signature =
        if message.signature.len() == Signature::BYTE_SIZE { message.signature.clone() } else { Vec::new() };
    let stored = |text| Event::Message(Message { text, author: message.author, signature: signature.clone() });
    if message.author == Author::System && scene.session.has_begun && !is_signed(scene, message) {
        return screen::third_party(
            scene,
            &message.text,
            &Source::unsolicited("system", "an unsigned system message"),
            stored,
        );
    }
    if message.text.len() > limits::TEXT_BYTES {
        return screen::withheld(message.text.len(), stored);
    }
    let mut intake = Intake::new(scene, None);
    intake.scan(&message.text);
    let mut changes = Vec::new();
    if message.author != Author::Assistant {
        let is_user = message.author == Author::User;
        // A sub-agent's instructions are written by its parent agent, which may have been steered.
        let is_agents = scene.session.setup().parent.is_some();
        let request = if is_agents { Request::default() } else { Request::read(scene.keys, &message.text, is_user) };
        changes.push(Change::Request { request, is_user });
        changes.extend(intake.change().filter(|_| !is_agents));
    }
    let record = stored(intake.sealer.seal(&message.text));
    Step { reply: Reply::Screening(Screening::default()), ..Step::noted(record, changes) }
}

fn is_signed(scene: &Scene, message: &Message) -> bool {
    let Ok(signature) = Signature::from_slice(&message.signature) else { return false };
    let bytes = system_message_bytes(scene.id, &message.text);
    scene.policy.system_message_keys.iter().any(|key| key.verify_strict(&bytes, &signature).is_ok())
}
