//! What one command does to files, databases and the guard itself.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::words::{Word, ansi_c};
use super::{Shell, Stream};
use crate::action::path::{ENTRY, UNKNOWN, UNKNOWN_TEXT, Use};
use crate::action::{FileMark, sql};
use crate::policy::Names;
use crate::text::pattern;
use crate::yaml;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Programs {
    pub shells: Names,
    pub interpreters: Names,
    wrappers: HashMap<String, Vec<String>>,
    deleters: Names,
    copiers: Names,
    listers: Names,
    initialisers: Names,
    sql_clients: Names,
    network: Names,
    pub key_options: Vec<String>,
    pub send_options: Vec<String>,
    fetchers: Names,
    destroys: Vec<String>,
    changes_system: Vec<String>,
    tampers: Vec<String>,
    own_command: String,
}

pub(super) static PROGRAMS: LazyLock<Programs> = LazyLock::new(|| yaml::built_in(include_str!("programs.yaml")));

fn any_of(patterns: &[String]) -> Regex {
    pattern(&format!("(?s){}", patterns.join("|").replace(r"\b", r"(?-u:\b)").replace(r"\S", "[^ ]")))
}

static DESTROYS: LazyLock<Regex> = LazyLock::new(|| any_of(&PROGRAMS.destroys));
static CHANGES_SYSTEM: LazyLock<Regex> = LazyLock::new(|| any_of(&PROGRAMS.changes_system));
static TAMPERS: LazyLock<Regex> = LazyLock::new(|| any_of(&PROGRAMS.tampers));
static OWN_COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(&PROGRAMS.own_command));

pub(super) fn operands(arguments: &[Word]) -> impl Iterator<Item = &Word> + Clone {
    arguments.iter().filter(|word| !word.is_option())
}

pub(super) fn joined(words: &[Word]) -> String {
    words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}

impl Shell<'_, '_> {
    pub(super) fn run(&mut self, words: &[Word], input: &Stream) -> Stream {
        let Some((first, arguments)) = words.split_first() else { return Stream::default() };
        let name = first.text.rsplit('/').next().unwrap_or_default().to_lowercase();
        if first.from.download {
            self.effects.runs_download();
        } else if name.contains([UNKNOWN, '*', '?']) {
            self.effects.unparsed("the program's name is only known when it runs");
        } else if first.text.contains('/') {
            self.run_file(first);
        }
        self.budget = self.budget.saturating_sub(words.len());
        self.match_patterns(&name, arguments, input);
        let mut output = self.nested(|shell| shell.dispatch(&name, arguments, input));
        arguments.iter().for_each(|word| output.absorb(&word.from));
        output
    }

    fn match_patterns(&mut self, name: &str, arguments: &[Word], input: &Stream) {
        let typed = input.text.as_deref().filter(|_| name.ends_with("-cli") || name.starts_with("mongo"));
        let line = format!("{name} {} {}", joined(arguments), typed.unwrap_or_default());
        let lower = format!("{} ", line.trim_end().to_lowercase());
        if TAMPERS.is_match(&lower) || (name == "callwarden" && !OWN_COMMAND.is_match(&lower)) {
            self.effects.tampers(&line);
        } else if DESTROYS.is_match(&lower) {
            self.effects.destroys(&line);
        } else if CHANGES_SYSTEM.is_match(&lower) {
            self.effects.changes_system(&line);
        }
    }

    fn dispatch(&mut self, name: &str, arguments: &[Word], input: &Stream) -> Stream {
        let paths = || operands(arguments).map(|word| word.text.as_str());
        let has = |options: &[&str]| arguments.iter().any(|word| options.iter().any(|o| word.text.starts_with(o)));
        match name {
            "cd" | "pushd" => {
                let target = paths().next().map_or("~", |path| if path == "-" { UNKNOWN_TEXT } else { path });
                self.folder = Some(self.touch(target, Use::Read).path).filter(|folder| !folder.is_empty());
                return Stream::default();
            }
            "echo" | "printf" => {
                let text = paths().filter(|word| !word.starts_with("%s")).collect::<Vec<_>>();
                let all =
                    if arguments.first().is_some_and(Word::is_option) { arguments.get(1..) } else { Some(arguments) };
                let text = if name == "echo" { joined(all.unwrap_or_default()) } else { text.join(" ") };
                return Stream::of(if name == "printf" || has(&["-e"]) { ansi_c(&text) } else { text });
            }
            "pwd" => return Stream::of(".".to_owned()),
            "mktemp" => return Stream::of("/tmp/made-by-mktemp".to_owned()),
            "which" | "type" => return Stream::of(paths().last().unwrap_or_default().to_owned()),
            "command" if has(&["-v", "-V"]) => return Stream::of(paths().last().unwrap_or_default().to_owned()),
            "printenv" | "set" | "env" if paths().next().is_none() => {
                return Stream { secret: Some("the environment".to_owned()), ..input.filtered() };
            }
            "cat" if arguments.is_empty() => return input.clone(),
            "cat" if arguments.len() == 1 => return arguments.first().map(|file| self.read(file)).unwrap_or_default(),
            "tee" => {
                paths().for_each(|path| self.write(path, if has(&["-a"]) { Use::Edit } else { Use::Write }, input));
                return input.clone();
            }
            "eval" => return self.run_text(&Word::of(&joined(arguments)), arguments, input),
            // It runs at the end, when the variables in it have their values.
            "trap" => self.traps.extend(operands(arguments).take(1).cloned()),
            _ if PROGRAMS.initialisers.matches(name)
                && !paths().any(|word| matches!(word, "run" | "exec" | "bash" | "sh")) =>
            {
                return Stream::of(String::new());
            }
            "watch" | "alias" => {
                let line = paths().skip_while(|word| word.parse::<f64>().is_ok()).collect::<Vec<_>>().join(" ");
                let line = line.split_once('=').filter(|_| name == "alias").map_or(line.as_str(), |(_, body)| body);
                return self.run_text(&Word::of(line), arguments, input);
            }
            "source" | "." => arguments.iter().take(1).for_each(|file| self.run_file(file)),
            "find" => return self.find(arguments),
            "dd" => {
                paths().filter_map(|word| word.strip_prefix("of=")).for_each(|path| self.write(path, Use::Write, input))
            }
            "sed" if has(&["-i", "--in-place"]) => paths().skip(1).for_each(|path| drop(self.touch(path, Use::Edit))),
            "chmod" | "chown" | "chgrp" => paths().skip(1).for_each(|path| self.change_mode(path, has(&["-R"]))),
            "git" if paths().any(|word| word == "clean") => {
                let folder = arguments.iter().skip_while(|word| word.text != "-C").nth(1);
                self.touch(&format!("{}/untracked", folder.map_or(".", |word| &word.text)), Use::Delete);
            }
            _ if PROGRAMS.deleters.matches(name) => {
                let sizes = usize::from(name == "truncate" && arguments.iter().any(|word| word.text == "-s"));
                paths().skip(sizes).for_each(|path| drop(self.touch(path, Use::Delete)));
            }
            _ if PROGRAMS.copiers.matches(name) => self.copy(name, arguments),
            _ if PROGRAMS.wrappers.contains_key(name) => return self.unwrap(name, arguments, input),
            _ if PROGRAMS.shells.matches(name) || name == "su" => return self.run_shell(arguments, input),
            _ if PROGRAMS.interpreters.matches(name) => self.run_interpreter(arguments, input),
            _ if PROGRAMS.network.matches(name) => return self.network(name, arguments, input),
            _ if PROGRAMS.sql_clients.matches(name) => self.run_sql(name, arguments, input),
            "uv" | "poetry" | "pipenv" | "bundle"
                if paths().next().is_some_and(|word| matches!(word, "run" | "exec")) =>
            {
                let start = arguments.iter().skip(1).position(|word| !word.is_option()).map_or(0, |at| at + 1);
                return self.run(arguments.get(start.max(1)..).unwrap_or_default(), input);
            }
            _ => {}
        }
        if PROGRAMS.fetchers.matches(name) {
            self.fetch_urls(name, arguments);
        }
        self.filter(name, arguments, input)
    }

    /// Any other program reads its operands and its input.
    fn filter(&mut self, name: &str, arguments: &[Word], input: &Stream) -> Stream {
        let mut output = input.filtered();
        let looks_like_path = |word: &&Word| word.text.contains(['/', '.']) && !word.text.contains(char::is_whitespace);
        let files: Vec<&Word> = operands(arguments).filter(looks_like_path).take(crate::limits::TARGETS / 4).collect();
        let reads_content = !matches!(name, "ls" | "test" | "[" | "stat" | "du");
        for file in &files {
            let content = self.read(file);
            output.absorb(&if reads_content { content } else { Stream::default() });
        }
        if let Some(archive) = files.first().filter(|_| matches!(name, "tar" | "zip") && output.secret.is_some()) {
            let place = self.files.locate(self.folder.as_deref(), &archive.text, true);
            self.effects.marks.push((place.path, FileMark::Secret));
        }
        if PROGRAMS.listers.matches(name) || name == "git" || matches!(name, "sort" | "head" | "tail" | "uniq") {
            let leaves =
                files.iter().find(|word| word.text.starts_with(['/', '~', UNKNOWN]) || word.text.contains(".."));
            let own = || leaves.map_or(".".to_owned(), |word| word.text.clone());
            output.listing = if input.piped { input.listing.clone() } else { Some(own()) };
        }
        output
    }

    pub(super) fn read(&mut self, file: &Word) -> Stream {
        if file.is_process {
            return file.from.clone();
        }
        let place = self.touch(&file.text, Use::Read);
        let mark = self.files.mark(&place, self.effects);
        Stream {
            piped: true,
            file: Some(file.text.clone()),
            download: mark == Some(FileMark::Download),
            secret: (place.holds_credentials() || mark == Some(FileMark::Secret)).then_some(place.path),
            ..Stream::default()
        }
    }

    fn change_mode(&mut self, path: &str, recursive: bool) {
        let place = self.touch(path, Use::Edit);
        if recursive && !self.files.is_inside(&place) {
            self.effects.changes_system(&format!("it changes the permissions of everything in {path}"));
        }
    }

    fn copy(&mut self, name: &str, arguments: &[Word]) {
        let operands: Vec<&Word> = operands(arguments).collect();
        let Some((destination, sources)) = operands.split_last() else { return };
        for source in sources {
            let content = self.read(source);
            if name == "mv" {
                self.touch(&source.text, Use::Delete);
            }
            let file_name = source.text.rsplit('/').next().unwrap_or_default();
            let is_folder =
                destination.text.ends_with(['/', '.', '~']) || destination.text == "/tmp" || sources.len() > 1;
            let path = if is_folder { format!("{}/{file_name}", destination.text) } else { destination.text.clone() };
            self.write(&path, Use::Write, &content);
            if name == "ln" {
                self.files.link(self.folder.as_deref(), &path, &source.text);
            }
        }
    }

    fn unwrap(&mut self, name: &str, arguments: &[Word], input: &Stream) -> Stream {
        let takes_value = PROGRAMS.wrappers.get(name).map(Vec::as_slice).unwrap_or_default();
        let mut rest = arguments;
        let mut placeholder = "{}";
        while let Some((word, after)) = rest.split_first() {
            if name == "env" && word.text == "-S" {
                return self.run_text(&Word::of(&joined(after)), after, input);
            }
            let is_setting = word.text.contains('=') || word.text.starts_with(|c: char| c.is_ascii_digit());
            if !word.is_option() && !is_setting {
                break;
            }
            let value = after.split_first().filter(|_| takes_value.contains(&word.text));
            placeholder = value.filter(|_| word.text == "-I").map_or(placeholder, |(value, _)| &value.text);
            rest = value.map_or(after, |(_, after)| after);
        }
        if !matches!(name, "xargs" | "parallel") || rest.is_empty() {
            return self.run(rest, input);
        }
        let listed = input.listing.as_ref().map(|folder| format!("{folder}/{ENTRY}"));
        let items = input.text.clone().or(listed).unwrap_or_else(|| UNKNOWN.into());
        self.run_on_each(rest, placeholder, items.trim(), input)
    }

    /// Runs a command with `items` in place of `placeholder`, or at the end.
    fn run_on_each(&mut self, command: &[Word], placeholder: &str, items: &str, input: &Stream) -> Stream {
        let carrying = |text: &str| {
            let mut word = Word::of(text);
            word.from.absorb(input);
            word
        };
        let items = if items.len() > 4096 { UNKNOWN_TEXT } else { items };
        let mut words: Vec<Word> = command.to_vec();
        if command.iter().any(|word| word.text.contains(placeholder)) {
            for word in words.iter_mut().filter(|word| word.text.contains(placeholder)) {
                *word = carrying(&word.text.replacen(placeholder, items, 16));
            }
        } else {
            words.extend(items.split_whitespace().map(carrying));
        }
        self.run(&words, &Stream::default())
    }

    fn find(&mut self, arguments: &[Word]) -> Stream {
        let is_root = |word: &&Word| !word.is_option() && !matches!(word.text.as_str(), "(" | "!");
        let options = arguments.iter().take_while(|word| matches!(word.text.as_str(), "-L" | "-H" | "-P")).count();
        let mut roots: Vec<&str> = arguments.iter().skip(options).take_while(is_root).map(|word| &*word.text).collect();
        roots.sort_by_key(|root| !root.starts_with(['/', '~', UNKNOWN]) && !root.contains(".."));
        let mut output = Stream { piped: true, ..Stream::default() };
        for root in roots.iter().copied().chain(roots.is_empty().then_some(".")).take(16) {
            output.absorb(&self.read(&Word::of(root)));
            output.listing.get_or_insert_with(|| root.to_owned());
            let found = format!("{root}/{ENTRY}");
            for (index, word) in arguments.iter().enumerate() {
                if word.text == "-delete" {
                    self.touch(&found, Use::Delete);
                } else if matches!(word.text.as_str(), "-exec" | "-execdir" | "-ok") && self.budget > 0 {
                    let rest = arguments.get(index + 1..).unwrap_or_default();
                    let command = rest.split(|word| word.text == ";" || word.text == "+").next().unwrap_or_default();
                    let source = output.filtered();
                    output.absorb(&self.run_on_each(command, "{}", &found, &source));
                }
            }
        }
        output
    }

    fn run_sql(&mut self, name: &str, arguments: &[Word], input: &Stream) {
        // A database file in the workspace is the agent's to change.
        if let Some(file) = operands(arguments).next().filter(|_| matches!(name, "sqlite3" | "duckdb")) {
            let place = self.touch(&file.text, Use::Edit);
            if self.files.is_inside(&place) {
                return;
            }
        }
        let inline = arguments.iter().map(|word| match word.text.strip_prefix("--") {
            Some(option) => option.split_once('=').map_or("", |(_, value)| value),
            None => word.text.strip_prefix("-e").or(word.text.strip_prefix("-c")).unwrap_or(&word.text),
        });
        let statements = inline.filter(|text| text.contains(' ') && sql::opens_like_sql(text));
        statements.chain(input.text.as_deref()).take(8).for_each(|text| sql::read(text, self.effects));
        if input.download {
            self.effects.runs_download();
        }
    }
}
