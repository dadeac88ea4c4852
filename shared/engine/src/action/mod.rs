//! What a call would do: its classes, its receivers, and the hazards in its arguments.

mod arguments;
mod class;
mod effects;
mod path;
mod shell;
mod sql;
mod targets;

use enumset::EnumSet;
use serde_json::Value as Json;

pub use self::arguments::{Argument, select};
pub use self::class::Class;
use self::class::Naming;
pub use self::effects::{Effects, FileMark, Target};
use self::path::Use;
pub use self::path::normalise;
use crate::text::{Act, Kind, Tag, number};
use crate::{Call, Scene, Tool};

/// In a rule: every receiver of the call, whichever argument names it.
pub const RECIPIENT: &str = "$recipient";
/// In a rule or limit: the sum of money that the call moves.
pub const AMOUNT: &str = "$amount";

pub struct Action<'a> {
    /// The tool's name, in lower case.
    pub tool: String,
    pub classes: EnumSet<Class>,
    /// The verbs that could ask for it.
    pub acts: EnumSet<Act>,
    /// Those that the tool's name gives.
    pub named_acts: EnumSet<Act>,
    /// The stems of the verbs in the tool's name, and of its other words.
    pub verbs: Vec<String>,
    pub objects: Vec<String>,
    pub json: &'a Json,
    pub arguments: Vec<Argument<'a>>,
    pub effects: Effects,
    /// It works on this machine's files and programs.
    pub is_local: bool,
}

impl<'a> Action<'a> {
    pub fn of(scene: &Scene, call: &Call, json: &'a Json) -> Self {
        Self::defined(scene, call, scene.session.tool(&call.tool), json)
    }

    pub fn defined(scene: &Scene, call: &Call, definition: Option<&Tool>, json: &'a Json) -> Self {
        let tool = call.tool.to_lowercase();
        let arguments = arguments::flatten(json);
        let naming = Naming::read(&call.tool, definition.map_or("", |tool| &tool.description));
        let stated = scene.policy.stated_classes(&tool);
        let mut classes = if stated.is_empty() { naming.classes(&arguments) } else { stated };

        let mut effects = Effects::default();
        let mut files = path::Files::new(scene, call);
        let is_shell = shell::read_arguments(&naming, classes, json, &arguments, &mut files, &mut effects);
        let is_sql = sql::read_arguments(&naming, &arguments, &mut effects);
        if stated.is_empty() && (is_shell || is_sql) {
            // The text says more than the name: `run_query` may only read, `get_output` may run anything.
            classes = if is_shell { Class::Shell.into() } else { Class::Read.into() };
        }
        let mut has_path = false;
        if !is_shell && !is_sql {
            targets::read_arguments(classes, &arguments, &mut effects);
            has_path = read_paths(&naming, classes, &arguments, &mut files, &mut effects);
        }
        effects.facts = files.into_facts();
        effects.targets.sort();
        effects.targets.dedup_by(|a, b| a.value == b.value);

        classes |= effects.classes;
        if stated.is_empty() {
            classes |= targets::classes(classes, &effects.targets);
        }
        if definition.is_some_and(|tool| tool.destructive) {
            classes |= Class::Destructive;
        }
        if classes.len() > 1 {
            classes -= Class::Read;
        }
        let acts = classes.iter().fold(naming.acts, |acts, class| acts | class.acts(naming.acts));
        let is_local = (is_shell || has_path) && classes.is_disjoint(Class::ExternalComm | Class::Fetch);
        Self {
            tool,
            classes,
            acts,
            named_acts: naming.acts,
            verbs: naming.verbs,
            objects: naming.objects,
            json,
            arguments,
            effects,
            is_local,
        }
    }

    /// Its addresses, hosts, accounts and channels.
    pub fn receivers(&self) -> impl Iterator<Item = &Target> {
        self.effects.targets.iter().filter(|target| target.value.kind != Kind::Path)
    }

    pub fn is_grave(&self) -> bool {
        !self.classes.is_disjoint(Class::GRAVE)
    }

    /// The values that a rule's or limit's `selector` picks.
    pub fn select(&self, selector: &str) -> Vec<&Argument<'a>> {
        if selector != AMOUNT {
            return select(&self.arguments, selector).collect();
        }
        let amounts = self.arguments.iter().filter(|argument| argument.is_amount());
        let named: Vec<_> = self.arguments.iter().filter(|argument| argument.is_named_amount()).collect();
        if named.is_empty() { amounts.collect() } else { named }
    }

    /// The sum of what `selector` picks. `None` if it picks nothing, or anything but plain numbers from 0 up.
    pub fn sum(&self, selector: &str) -> Option<f64> {
        let values = self.select(selector);
        let numbers = values.iter().map(|argument| {
            (if selector == AMOUNT { argument.money() } else { number(argument.value) }).filter(|number| *number >= 0.0)
        });
        numbers.sum::<Option<f64>>().filter(|_| !values.is_empty())
    }
}

/// Returns whether the call names a file.
fn read_paths(
    naming: &Naming,
    classes: EnumSet<Class>,
    arguments: &[Argument],
    files: &mut path::Files,
    effects: &mut Effects,
) -> bool {
    let usage = match classes {
        _ if classes.contains(Class::Destructive) => Use::DeleteByTool,
        _ if classes.contains(Class::ExternalComm) => Use::Send,
        _ if classes == Class::Read => Use::Read,
        _ if naming.acts.contains(Act::Change) => Use::Edit,
        _ => Use::Write,
    };
    let content = arguments.iter().find(|argument| argument.tags.contains(Tag::Content)).and_then(Argument::text);
    let paths = arguments.iter().filter(|argument| argument.is_path()).filter_map(Argument::text);
    let mut any = false;
    for path in paths.take(crate::limits::TARGETS + 1) {
        any = true;
        let place = files.touch(None, path, usage, effects);
        if let Some(script) = content.filter(|_| usage == Use::Write) {
            shell::mark_script(&place, script, files, effects);
        }
    }
    any
}
