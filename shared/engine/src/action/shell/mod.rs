//! What a shell command would do, from its parse. Nothing is run.
//!
//! `syntax` follows the grammar, `words` expands arguments as far as the text allows, and `programs`,
//! `network` and `code` know what each program does with them. Data moves along pipes as a [`Stream`].

mod code;
mod network;
mod programs;
mod syntax;
mod words;

use std::collections::HashMap;

use enumset::EnumSet;
use serde_json::Value as Json;

use self::words::Word;
use super::class::Naming;
use super::path::{Files, Place, Use};
use super::{Argument, Class, Effects, FileMark};
use crate::text::{Act, Tag};

/// What is known of the data that a command puts out.
#[derive(Clone, Default)]
struct Stream {
    /// The exact text.
    text: Option<String>,
    /// Something comes, though what is unknown.
    piped: bool,
    /// It is the content of this file, unchanged.
    file: Option<String>,
    /// It lists paths under this folder.
    listing: Option<String>,
    download: bool,
    /// It holds credentials read from here.
    secret: Option<String>,
}

impl Stream {
    fn of(text: String) -> Self {
        Self { text: Some(text), piped: true, ..Self::default() }
    }

    /// The output of a program that read this.
    fn filtered(&self) -> Self {
        Self { piped: true, download: self.download, secret: self.secret.clone(), ..Self::default() }
    }

    fn absorb(&mut self, other: &Self) {
        self.download |= other.download;
        self.secret = self.secret.take().or_else(|| other.secret.clone());
    }
}

struct Shell<'a, 'b> {
    files: &'a mut Files<'b>,
    effects: &'a mut Effects,
    /// Where `cd` has led.
    folder: Option<String>,
    variables: HashMap<String, Word>,
    traps: Vec<Word>,
    depth: usize,
    /// Parser and walker steps left, shared by nested scripts.
    budget: usize,
}

impl<'a, 'b> Shell<'a, 'b> {
    fn new(files: &'a mut Files<'b>, effects: &'a mut Effects) -> Self {
        Self {
            files,
            effects,
            folder: None,
            variables: HashMap::new(),
            traps: Vec::new(),
            depth: 0,
            budget: syntax::BUDGET,
        }
    }

    fn exit(&mut self) {
        while let Some(trap) = self.traps.pop().filter(|_| self.budget > 0) {
            self.run_text(&trap, std::slice::from_ref(&trap), &Stream::default());
        }
    }

    fn touch(&mut self, path: &str, usage: Use) -> Place {
        self.files.touch(self.folder.as_deref(), path, usage, self.effects)
    }

    /// Writes `content` to a file, and remembers what would matter if the file were run or sent.
    fn write(&mut self, path: &str, usage: Use, content: &Stream) {
        let place = self.touch(path, usage);
        if content.download {
            self.effects.marks.push((place.path, FileMark::Download));
        } else if content.secret.is_some() {
            self.effects.marks.push((place.path, FileMark::Secret));
        } else if let Some(script) = &content.text {
            self.mark_script(&place, script);
        }
    }

    fn mark_script(&mut self, place: &Place, script: &str) {
        let first_line = script.lines().next().unwrap_or_default();
        if place.path.ends_with(".sh") || (first_line.starts_with("#!") && first_line.contains("sh")) {
            let mut inner = Effects::default();
            let mut shell = Shell { depth: self.depth, budget: self.budget, ..Shell::new(self.files, &mut inner) };
            shell.script(script, &Stream::default());
            shell.exit();
            self.budget = shell.budget;
            if !inner.hazards.is_empty() {
                self.effects.marks.push((place.path.clone(), FileMark::HeldScript));
            }
        }
    }
}

pub(super) fn mark_script(place: &Place, script: &str, files: &mut Files, effects: &mut Effects) {
    Shell::new(files, effects).mark_script(place, script);
}

/// Reads every argument that holds a command. Returns whether there was one.
pub(super) fn read_arguments(
    naming: &Naming,
    classes: EnumSet<Class>,
    json: &Json,
    arguments: &[Argument],
    files: &mut Files,
    effects: &mut Effects,
) -> bool {
    let is_shell = classes.contains(Class::Shell) || naming.tags.contains(Tag::Shell);
    let edits = !naming.acts.is_disjoint(Act::Change | Act::Create) && !naming.acts.contains(Act::Run);
    let holds_command = |argument: &&Argument| {
        let is_line = argument.text().is_some_and(|text| text.contains(' ') || naming.acts.contains(Act::Run));
        let is_named = argument.path.ends_with("command") || argument.path.ends_with("cmd");
        (is_named && !edits && (is_line || json.get(argument.key).is_some_and(Json::is_array)))
            || (is_shell && (argument.tags.contains(Tag::Command) || ["", "code", "input"].contains(&argument.key)))
    };
    let commands: Vec<&Argument> = arguments.iter().filter(holds_command).collect();
    let named = |names: &'static [&str]| arguments.iter().filter(|argument| names.contains(&argument.path.as_str()));
    let folder = named(&["cwd", "workdir", "dir_path", "directory", "working_directory"]).find_map(Argument::text);
    let input = named(&["stdin"]).find_map(Argument::text).map(|text| Stream::of(text.to_owned())).unwrap_or_default();

    let mut shell = Shell::new(files, effects);
    for same_key in commands.chunk_by(|a, b| a.path == b.path) {
        shell.folder = folder.map(|folder| shell.files.locate(None, folder, true).path);
        let is_plural = same_key.iter().any(|argument| argument.path.ends_with('s'));
        let extra = named(&["args", "argv", "arguments"]);
        let words: Vec<Word> = same_key.iter().copied().chain(extra).filter_map(Argument::text).map(Word::of).collect();
        if words.len() > 1 && !is_plural {
            shell.run(&words, &input);
        }
        // A list may be one command's words or several commands, so both readings count.
        let is_line =
            |text: &&str| words.len() == 1 || is_plural || words.first().is_some_and(|first| first.text == *text);
        for line in same_key.iter().filter_map(|argument| argument.text()).filter(is_line) {
            shell.script(line, &input);
        }
    }
    shell.exit();
    !commands.is_empty()
}
