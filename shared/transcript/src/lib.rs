//! Recorded agent runs, read as engine events.
//!
//! A file is one JSON document or JSON Lines. A run is in the format of OpenAI's Chat Completions or
//! Responses, or of Anthropic's Messages. The three differ in how an item looks and not in what a
//! conversation is, so each item is recognised by itself and nobody has to name the format.
//! AgentDoG's trajectories are first turned into chat messages.

mod agentdog;
mod fields;
mod file;
mod items;
mod label;
mod run;
mod write;

pub use file::{BadRecord, Record, records};
pub use label::Label;
pub use run::Transcript;
