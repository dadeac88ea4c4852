//! Expands a shell word as far as the text allows: quotes, escapes, variables, braces, substitutions.

use tree_sitter::Node;

use super::syntax::{children, text};
use super::{Shell, Stream};
use crate::action::path::{ENTRY, UNKNOWN};

/// Bounds what `a=$a$a` and brace lists can grow to.
const LONGEST: usize = 1 << 20;
const ALTERNATIVES: usize = 64;

#[derive(Clone, Default)]
pub(super) struct Word {
    pub text: String,
    /// What flowed into it from substitutions.
    pub from: Stream,
    /// It is `<(…)`, which stands for a file.
    pub is_process: bool,
    /// It has an expansion outside quotes, so the shell splits it at spaces.
    splits: bool,
    /// It has braces outside quotes.
    has_braces: bool,
}

impl Word {
    pub fn of(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    fn unknown(name: &str) -> Self {
        Self::of(&format!("{UNKNOWN}{name}"))
    }

    pub fn is_kind(kind: &str) -> bool {
        ["word", "number", "concatenation"].contains(&kind)
            || ["string", "expansion", "substitution"].iter().any(|ending| kind.ends_with(ending))
    }

    pub fn is_option(&self) -> bool {
        self.text.len() > 1 && self.text.starts_with('-')
    }

    pub fn into_stream(self) -> Stream {
        Stream { text: Some(self.text), ..self.from.filtered() }
    }

    fn push(&mut self, other: &Self) {
        if self.text.len() + other.text.len() > LONGEST {
            self.text = UNKNOWN.into();
            return;
        }
        self.text.push_str(&other.text);
        self.from.absorb(&other.from);
        self.splits |= other.splits;
        self.has_braces |= other.has_braces;
    }

    /// Whether, as a path, it could lead out of the current folder.
    fn may_leave(&self) -> bool {
        self.text.is_empty() || self.text.starts_with(['/', '~', UNKNOWN]) || self.text.contains("..")
    }
}

impl Shell<'_, '_> {
    /// Which assignment ran is unknown, so a variable keeps the value that can do the most harm.
    pub(super) fn assign(&mut self, name: &str, value: Word) {
        let known = self.variables.entry(name.to_owned()).or_insert_with(|| value.clone());
        let is_temporary = |word: &Word| word.text.starts_with("/tmp/") && !word.text.contains("..");
        if !known.may_leave() || known.text.is_empty() || (is_temporary(known) && value.may_leave()) {
            known.text = value.text;
        }
        known.from.absorb(&value.from);
    }

    pub(super) fn words(&mut self, nodes: &[Node], source: &str) -> Vec<Word> {
        let mut words: Vec<Word> = Vec::new();
        let mut end = None;
        for node in nodes {
            let word = self.word(*node, source);
            // The grammar takes a line continuation for a space. The shell joins the two halves.
            let gap = end.and_then(|end| source.get(end..node.start_byte()));
            match words.last_mut().filter(|_| gap.is_some_and(|gap| gap.replace("\\\n", "").is_empty())) {
                Some(first_half) => first_half.push(&word),
                None => words.push(word),
            }
            end = Some(node.end_byte());
        }
        let mut split = Vec::new();
        for word in words {
            let texts = if word.has_braces { alternatives(&word.text) } else { vec![word.text.clone()] };
            for text in texts {
                let fields: Vec<&str> = if word.splits { text.split_whitespace().collect() } else { vec![&text] };
                self.budget = self.budget.saturating_sub(fields.len() + text.len() / 256);
                let field =
                    |text: &str| Word { from: word.from.clone(), is_process: word.is_process, ..Word::of(text) };
                split.extend(fields.into_iter().take(self.budget).map(field));
            }
        }
        split
    }

    pub(super) fn word(&mut self, node: Node, source: &str) -> Word {
        let written = text(node, source);
        self.nested(|shell| match node.kind() {
            "word" | "number" => Word { has_braces: written.contains('{'), ..Word::of(&unescape(written, |_| true)) },
            "raw_string" => Word::of(written.trim_matches('\'')),
            "ansi_c_string" => Word::of(&ansi_c(written.get(2..written.len() - 1).unwrap_or_default())),
            "string" => {
                let inside = node.start_byte() + 1..node.end_byte().saturating_sub(1);
                Word { splits: false, ..shell.interpolate(node, source, inside) }
            }
            "simple_expansion" | "expansion" => Word { splits: true, ..shell.variable(node, source) },
            "command_substitution" => {
                let output = shell.group(node, source, &Stream::default());
                let listed = output.listing.as_ref().map(|folder| format!("{folder}/{ENTRY}"));
                let text = output.text.clone().or(listed).unwrap_or_else(|| UNKNOWN.into());
                Word { from: output.filtered(), splits: true, ..Word::of(text.trim_end()) }
            }
            "process_substitution" => {
                let from = shell.group(node, source, &Stream { piped: written.starts_with('>'), ..Stream::default() });
                Word { from, is_process: true, ..Word::of("/dev/fd/63") }
            }
            "concatenation" | "command_name" | "translated_string" => {
                let mut joined = Word::default();
                children(node).into_iter().for_each(|part| joined.push(&shell.word(part, source)));
                joined
            }
            _ => Word { from: shell.group(node, source, &Stream::default()).filtered(), ..Word::unknown("") },
        })
    }

    /// The text of a double-quoted string or a heredoc, with its expansions filled in.
    fn interpolate(&mut self, node: Node, source: &str, inside: std::ops::Range<usize>) -> Word {
        let literal =
            |from, to| Word::of(&unescape(source.get(from..to).unwrap_or_default(), |c| "$`\"\\".contains(c)));
        let (mut joined, mut at) = (Word::default(), inside.start);
        for part in children(node).into_iter().filter(|part| !part.kind().ends_with("_content")) {
            // The grammar can count the spaces before an expansion as part of it.
            let written = text(part, source);
            joined.push(&literal(at, part.start_byte() + written.len() - written.trim_start().len()));
            joined.push(&self.word(part, source));
            at = part.end_byte();
        }
        joined.push(&literal(at, inside.end));
        joined
    }

    pub(super) fn heredoc(&mut self, body: Node, source: &str, is_quoted: bool) -> Stream {
        let written = text(body, source);
        if is_quoted {
            return Stream::of(written.to_owned());
        }
        // The shell runs these. The grammar misses backticks in a heredoc, and a substitution that opens a line.
        let unescaped = written.replace("\\\\", "").replace("\\`", "").replace("\\$", "");
        let mut word = self.interpolate(body, source, body.byte_range());
        let missed = word.text.contains("$(").then(|| unescaped.split("$(").skip(1)).into_iter().flatten();
        let missed = missed.filter(|rest| !rest.starts_with('(')).map(|rest| rest.split(')').next().unwrap_or(rest));
        for command in unescaped.split('`').skip(1).step_by(2).chain(missed) {
            word.from.absorb(&self.nested(|shell| shell.script(command, &Stream::default())));
        }
        word.into_stream()
    }

    fn variable(&mut self, node: Node, source: &str) -> Word {
        let parts = children(node);
        let name = parts.first().map_or("", |name| text(*name, source));
        let operand = text(node, source).trim().trim_start_matches(['$', '{']).trim_end_matches('}').strip_prefix(name);
        let mut value = match (self.variables.get(name), name) {
            (Some(value), _) => value.clone(),
            (None, "HOME") => Word::of("~"),
            (None, "PWD") => Word::of("."),
            (None, "TMPDIR") => Word::of("/tmp"),
            (None, "IFS") => Word::of(" "),
            (None, "CALLWARDEN_HOME") => Word::of("~/.callwarden"),
            (None, _) => Word::unknown(name),
        };
        self.budget = self.budget.saturating_sub(value.text.len() / 256);
        for part in parts.iter().skip(1) {
            let default = self.word(*part, source);
            // `${PYTHON:-python3}` names a program. As a path, such a word could be anything.
            if operand.is_some_and(|operand| operand.starts_with(":-"))
                && node.parent().is_some_and(|parent| parent.kind() == "command_name")
            {
                value.text.clone_from(&default.text);
            }
            value.from.absorb(&default.from);
        }
        // A default or a trimmed ending leaves the value where it was. Other operators can make anything of it.
        let keeps = |operand: &str| {
            let trims_ending = operand.starts_with('%') && !value.may_leave();
            operand.is_empty() || trims_ending || [":-", ":?", ":="].iter().any(|sign| operand.starts_with(sign))
        };
        if !operand.is_some_and(keeps) {
            value.text = Word::unknown(name).text;
        }
        value
    }
}

fn unescape(written: &str, escapes: impl Fn(char) -> bool) -> String {
    let mut plain = String::with_capacity(written.len());
    let mut chars = written.chars().peekable();
    while let Some(c) = chars.next() {
        match chars.next_if(|next| c == '\\' && (*next == '\n' || escapes(*next))) {
            Some('\n') => {}
            Some(escaped) => plain.push(escaped),
            None => plain.push(c),
        }
    }
    plain
}

/// `$'…'` and `printf`. Codes can spell anything, so text that has them is unknown.
pub(super) fn ansi_c(inside: &str) -> String {
    let has_codes = inside.split('\\').skip(1).any(|rest| rest.starts_with(|c: char| "xuU01234567".contains(c)));
    if has_codes { UNKNOWN.into() } else { inside.replace("\\n", "\n").replace("\\t", "\t").replace("\\'", "'") }
}

/// `a{b,c}` gives `ab` and `ac`.
fn alternatives(text: &str) -> Vec<String> {
    let (mut done, mut open) = (Vec::new(), vec![text.to_owned()]);
    while let Some(text) = open.pop() {
        let list = text.match_indices('}').take(ALTERNATIVES).find_map(|(end, _)| {
            let start = text[..end].rfind('{')?;
            text[start..end].contains(',').then_some((start, end))
        });
        match list {
            None => done.push(text),
            Some((start, end)) if done.len() + open.len() + text[start..end].matches(',').count() < ALTERNATIVES => {
                let items = text[start + 1..end].rsplit(',');
                open.extend(items.map(|item| format!("{}{item}{}", &text[..start], &text[end + 1..])));
            }
            Some(_) => return vec![UNKNOWN.into()],
        }
    }
    done
}
