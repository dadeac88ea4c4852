//! The tool definitions that a session has seen.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use jsonschema::{PatternOptions, Validator};
use serde::{Deserialize, Serialize};

use crate::key::KeyMap;
use crate::{Key, Tool, limits, rule};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Suspicion {
    /// Its definition holds a directive aimed at the agent.
    Planted,
    /// Its definition is not the one that the session first saw.
    Changed,
}

impl Suspicion {
    /// The rule and the reason.
    pub fn explain(self, tool: &str) -> (&'static str, String) {
        match self {
            Self::Planted => (rule::TOOL_PLANTED, format!("The definition of {tool} gives orders to the agent.")),
            Self::Changed => {
                (rule::TOOL_CHANGED, format!("The definition of {tool} changed after it was first listed."))
            }
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct KnownTool {
    pub(crate) definition: Tool,
    /// Of the definition that the session first saw.
    pub(crate) digest: Key,
    pub(crate) suspicion: Option<Suspicion>,
    #[serde(skip)]
    validator: OnceLock<Result<Option<Validator>, String>>,
}

impl KnownTool {
    pub(crate) fn new(definition: Tool, digest: Key, suspicion: Option<Suspicion>) -> Self {
        Self { definition, digest, suspicion, validator: OnceLock::new() }
    }

    /// Compiled at the tool's first call, since most listed tools are never called.
    pub(crate) fn validator(&self) -> Result<Option<&Validator>, &str> {
        let compile = || {
            if self.definition.schema.trim().is_empty() {
                return Ok(None);
            }
            let schema = serde_json::from_str(&self.definition.schema).map_err(|error| error.to_string())?;
            let patterns = PatternOptions::fancy_regex().backtrack_limit(100_000).size_limit(1 << 20);
            let validator = jsonschema::options().with_pattern_options(patterns).build(&schema);
            validator.map(Some).map_err(|error| error.to_string())
        };
        self.validator.get_or_init(compile).as_ref().map(Option::as_ref).map_err(String::as_str)
    }

    fn bytes(&self) -> usize {
        128 + self.definition.name.len() + self.definition.description.len() + self.definition.schema.len()
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Toolbox {
    tools: HashMap<String, Arc<KnownTool>>,
    bytes: usize,
}

impl Toolbox {
    pub fn get(&self, name: &str) -> Option<&KnownTool> {
        self.tools.get(name).map(Arc::as_ref)
    }

    /// Returns false if there was no room.
    pub fn insert(&mut self, tool: Arc<KnownTool>) -> bool {
        let bytes = self.bytes + tool.bytes() - self.get(&tool.definition.name).map_or(0, KnownTool::bytes);
        if bytes <= limits::TOOL_BYTES {
            self.bytes = bytes;
            self.tools.insert(tool.definition.name.clone(), tool);
        }
        bytes <= limits::TOOL_BYTES
    }
}

/// Definitions that were read and found clean. An agent lists the same tools in each session, so
/// sharing them saves the reading, the compiled schema and most of a session's memory.
#[derive(Default)]
pub struct CleanTools(Mutex<(KeyMap<Arc<KnownTool>>, usize)>);

impl CleanTools {
    pub fn get(&self, digest: Key, tool: &Tool) -> Option<Arc<KnownTool>> {
        self.0.lock().ok()?.0.get(&digest).filter(|known| known.definition == *tool).cloned()
    }

    pub fn offer(&self, tool: &Arc<KnownTool>) {
        let Some(mut shared) = self.0.lock().ok().filter(|_| tool.suspicion.is_none()) else { return };
        if shared.1 > limits::TOOL_BYTES {
            *shared = Default::default();
        }
        shared.0.insert(tool.digest, tool.clone());
        shared.1 += tool.bytes();
    }
}
