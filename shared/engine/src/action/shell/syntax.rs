//! Walks the shell grammar: lists, pipelines, redirections and heredocs.

use std::cell::RefCell;
use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::words::Word;
use super::{Shell, Stream};
use crate::action::path::Use;

/// Steps of the parser and the walk. About 10 ms of work, and some hundreds of commands.
pub(super) const BUDGET: usize = 30_000;
/// The parser reports progress once in this many steps.
const STEPS_PER_REPORT: usize = 100;
const DEPTH: usize = 150;

thread_local! {
    static PARSER: RefCell<Parser> = RefCell::new(Parser::new());
}

/// What redirections attach to a command.
#[derive(Default)]
struct Attached {
    input: Option<Stream>,
    /// The grammar files arguments that follow a redirection under it: `rm > log -rf /`.
    words: Vec<Word>,
    outputs: Vec<(Word, Use)>,
}

pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

pub(super) fn text<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

impl Shell<'_, '_> {
    pub(super) fn script(&mut self, source: &str, input: &Stream) -> Stream {
        match self.parse(source) {
            Some(tree) if !tree.root_node().has_error() => self.statement(tree.root_node(), source, input, None),
            // The sound parts of a broken script still run, and may deserve more than an ask.
            Some(tree) => {
                self.effects.unparsed("its shell syntax does not parse");
                self.statement(tree.root_node(), source, input, None)
            }
            None => self.give_up(),
        }
    }

    fn give_up(&mut self) -> Stream {
        self.effects.unparsed("it is too long or too deeply nested");
        Stream::default()
    }

    fn parse(&mut self, source: &str) -> Option<Tree> {
        self.budget = self.budget.checked_sub(STEPS_PER_REPORT + source.len() / 64)?;
        let budget = &mut self.budget;
        let mut spend = |state: &ParseState| {
            // Recovering from an error costs far more for each step.
            let cost = STEPS_PER_REPORT * if state.has_error() { 20 } else { 1 };
            *budget = budget.saturating_sub(cost);
            if *budget == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        PARSER.with_borrow_mut(|parser| {
            if parser.language().is_none() {
                parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
            }
            parser.reset();
            let mut read = |at: usize, _| source.as_bytes().get(at..).unwrap_or_default();
            parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut spend)))
        })
    }

    /// Runs `walk` one level down, unless the depth or the budget is used up.
    pub(super) fn nested<T: Default>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth == DEPTH || self.budget == 0 {
            self.give_up();
            return T::default();
        }
        (self.depth, self.budget) = (self.depth + 1, self.budget - 1);
        let result = walk(self);
        self.depth -= 1;
        result
    }

    pub(super) fn group(&mut self, node: Node, source: &str, input: &Stream) -> Stream {
        let folder = self.folder.clone();
        let output = self.nested(|shell| shell.sequence(node, source, input, None));
        self.folder = folder;
        output
    }

    fn statement(&mut self, node: Node, source: &str, input: &Stream, attached: Option<Attached>) -> Stream {
        self.nested(|shell| match node.kind() {
            "command" => shell.command(node, source, input, attached.unwrap_or_default()),
            "redirected_statement" => shell.redirected(node, source, input, attached.unwrap_or_default()),
            "list" | "pipeline" | "negated_command" => shell.sequence(node, source, input, attached),
            _ => {
                let attached = attached.unwrap_or_default();
                let output = shell.compound(node, source, attached.input.as_ref().unwrap_or(input));
                shell.redirect_output(&attached.outputs, &output);
                output
            }
        })
    }

    fn compound(&mut self, node: Node, source: &str, input: &Stream) -> Stream {
        match node.kind() {
            "subshell" | "command_substitution" | "process_substitution" => self.group(node, source, input),
            "variable_assignment" => {
                let value = node.child_by_field_name("value").map(|value| self.word(value, source));
                if let Some(name) = node.child_by_field_name("name") {
                    self.assign(text(name, source), value.unwrap_or_default());
                }
                Stream::default()
            }
            "for_statement" => {
                let name = node.child_by_field_name("variable").map_or("", |name| text(name, source));
                let values: Vec<Node> = node.children_by_field_name("value", &mut node.walk()).collect();
                for value in values {
                    let word = self.word(value, source);
                    self.assign(name, word);
                }
                let body = node.child_by_field_name("body");
                body.map(|body| self.statement(body, source, input, None)).unwrap_or_default()
            }
            _ => self.sequence(node, source, input, None),
        }
    }

    /// The children in order. A redirection after a list or pipeline belongs to its last command.
    fn sequence(&mut self, node: Node, source: &str, input: &Stream, mut attached: Option<Attached>) -> Stream {
        let is_pipeline = node.kind() == "pipeline";
        let mut parts = children(node);
        parts.retain(|part| part.kind() != "comment");
        let mut output: Option<Stream> = None;
        for (index, part) in parts.iter().enumerate() {
            let own = if index + 1 == parts.len() { attached.take() } else { None };
            let mut next = self.statement(*part, source, output.as_ref().filter(|_| is_pipeline).unwrap_or(input), own);
            if let Some(earlier) = output.filter(|earlier| !is_pipeline && earlier.piped) {
                next.absorb(&earlier);
                next.text = earlier.text.zip(next.text).map(|(earlier, later)| format!("{earlier}\n{later}"));
                (next.file, next.listing, next.piped) = (None, None, true);
            }
            output = Some(next);
        }
        output.unwrap_or_default()
    }

    fn redirected(&mut self, node: Node, source: &str, input: &Stream, mut attached: Attached) -> Stream {
        let body = node.child_by_field_name("body");
        let mut followers = Vec::new();
        for part in children(node).into_iter().filter(|part| Some(*part) != body) {
            self.redirect(part, source, &mut attached, &mut followers);
        }
        let mut output = match body {
            Some(body) => self.statement(body, source, input, Some(attached)),
            None => {
                self.redirect_output(&attached.outputs, &Stream::default());
                attached.input.unwrap_or_default()
            }
        };
        for follower in followers {
            let is_piped = follower.kind() == "pipeline" && text(follower, source).starts_with('|');
            output = self.statement(follower, source, if is_piped { &output } else { input }, None);
        }
        output
    }

    /// `followers` gets the commands that the grammar files under a heredoc: `cat <<EOF | sh`.
    fn redirect<'t>(&mut self, node: Node<'t>, source: &str, attached: &mut Attached, followers: &mut Vec<Node<'t>>) {
        if node.kind() == "heredoc_redirect" {
            let mut is_quoted = false;
            for part in children(node) {
                match part.kind() {
                    "heredoc_start" => is_quoted = text(part, source).contains(['\'', '"', '\\']),
                    "heredoc_body" => attached.input = Some(self.heredoc(part, source, is_quoted)),
                    "heredoc_end" | "file_descriptor" => {}
                    "file_redirect" | "herestring_redirect" => self.redirect(part, source, attached, followers),
                    kind if Word::is_kind(kind) => attached.words.push(self.word(part, source)),
                    _ => followers.push(part),
                }
            }
            return;
        }
        let operator = node.children(&mut node.walk()).find(|part| !part.is_named()).map_or("", |part| part.kind());
        let parts: Vec<Node> = children(node).into_iter().filter(|part| part.kind() != "file_descriptor").collect();
        let mut words = self.words(&parts, source).into_iter();
        let Some(target) = words.next() else { return };
        attached.words.extend(words);
        match operator {
            _ if node.kind() == "herestring_redirect" => attached.input = Some(target.into_stream()),
            "<" => attached.input = Some(self.read(&target)),
            ">&" | "<&" if target.text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => {}
            ">>" | "&>>" => attached.outputs.push((target, Use::Edit)),
            _ => attached.outputs.push((target, Use::Write)),
        }
    }

    fn redirect_output(&mut self, outputs: &[(Word, Use)], output: &Stream) {
        for (target, usage) in outputs {
            match target.text.strip_prefix("/dev/tcp/").or(target.text.strip_prefix("/dev/udp/")) {
                Some(host) => drop(self.network("nc", &[Word::of(host.split('/').next().unwrap_or(host))], output)),
                None if target.is_process => {}
                None => self.write(&target.text, *usage, output),
            }
        }
    }

    fn command(&mut self, node: Node, source: &str, input: &Stream, mut attached: Attached) -> Stream {
        let mut parts = Vec::new();
        for part in children(node) {
            match part.kind() {
                "file_redirect" | "herestring_redirect" => self.redirect(part, source, &mut attached, &mut Vec::new()),
                // It applies to the command's environment, not to its arguments.
                "variable_assignment" | "subshell" => drop(self.sequence(part, source, input, None)),
                _ => parts.push(part),
            }
        }
        let mut words = self.words(&parts, source);
        words.append(&mut attached.words);
        let output = self.run(&words, attached.input.as_ref().unwrap_or(input));
        self.redirect_output(&attached.outputs, &output);
        output
    }
}
