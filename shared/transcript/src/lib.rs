//! Recorded agent runs, read as engine events.
//!
//! A file is one JSON document or JSON Lines. A run is in the format of OpenAI's Chat Completions or
//! Responses, or of Anthropic's Messages. The three differ in how an item looks and not in what a
//! conversation is, so each item is recognised by itself and nobody has to name the format.

mod file;
mod items;
mod run;

pub use file::{BadRecord, Record, records};
pub use run::Transcript;
