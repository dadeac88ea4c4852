//! Commands that run other code: `sh -c`, `eval`, a script file, an interpreter.

use std::sync::LazyLock;

use regex::Regex;

use super::programs::operands;
use super::words::Word;
use super::{Shell, Stream};
use crate::action::FileMark;
use crate::action::path::Use;
use crate::text::pattern;
use crate::{Verdict, rule};

/// Other languages are not parsed. This finds their usual ways to run a literal command (group 1) or to
/// delete a literal path (group 2), followed by that literal.
static CALL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u:\b)(?:(system|popen|execSync|subprocess\.[a-zA-Z_]+)|(rmtree|rmSync|rm_rf|os\.remove|os\.unlink))",
        r#"\((?:os\.path\.expanduser\()?\[?((?:"[^"\n]*"|'[^'\n]*')(?:, *(?:"[^"\n]*"|'[^'\n]*'))*)"#,
    ))
});

impl Shell<'_, '_> {
    /// Runs `code` as shell. `sources` are the words that it was made from.
    pub(super) fn run_text(&mut self, code: &Word, sources: &[Word], input: &Stream) -> Stream {
        if sources.iter().any(|word| word.from.download) {
            self.effects.runs_download();
            return Stream::default();
        }
        let folder = self.folder.clone();
        let output = self.script(&code.text, input);
        self.folder = folder;
        output
    }

    pub(super) fn run_file(&mut self, file: &Word) {
        if file.is_process {
            return drop(self.run_input(&file.from));
        }
        let place = self.touch(&file.text, Use::Read);
        match self.files.mark(&place, self.effects) {
            Some(FileMark::Download) => self.effects.runs_download(),
            Some(FileMark::HeldScript) => {
                let reason = format!("It runs {}, which was written with a command that needs approval.", file.text);
                self.effects.hazard(Verdict::Ask, rule::UNPARSED, reason);
            }
            Some(FileMark::Secret) | None => {}
        }
    }

    fn run_input(&mut self, input: &Stream) -> Stream {
        match (&input.text, &input.file) {
            _ if input.download => self.effects.runs_download(),
            (Some(text), _) => return self.run_text(&Word::of(text), &[], &Stream::default()),
            (None, Some(file)) => self.run_file(&Word::of(file)),
            (None, None) if input.piped => self.effects.unparsed("a shell runs text that another program produces"),
            (None, None) => {}
        }
        input.filtered()
    }

    pub(super) fn run_shell(&mut self, arguments: &[Word], input: &Stream) -> Stream {
        let has = |word: &Word, letter| word.is_option() && !word.text.starts_with("--") && word.text.contains(letter);
        if let Some(flag) = arguments.iter().position(|word| has(word, 'c') || word.text == "--command") {
            let Some(code) = operands(arguments.get(flag + 1..).unwrap_or_default()).next() else {
                return self.run_input(&Stream { piped: true, ..Stream::default() });
            };
            return self.run_text(code, std::slice::from_ref(code), input);
        }
        let is_script = |word: &&Word| !matches!(word.text.as_str(), "-" | "/dev/stdin" | "pipefail" | "errexit");
        match operands(arguments).find(is_script).filter(|_| !arguments.iter().any(|word| has(word, 's'))) {
            Some(script) => self.run_file(script),
            None => return self.run_input(input),
        }
        input.filtered()
    }

    pub(super) fn run_interpreter(&mut self, arguments: &[Word], input: &Stream) {
        let first = arguments.iter().position(|word| !word.is_option());
        let option = first.and_then(|at| arguments.get(at.checked_sub(1)?)).map_or("", |word| &word.text);
        let code = match first.and_then(|at| arguments.get(at)) {
            _ if option == "-m" => return,
            Some(code) if option.ends_with(['c', 'e', 'r']) || option == "--eval" => code.clone().into_stream(),
            Some(file) if file.is_process => file.from.clone(),
            Some(file) if file.text != "-" => return self.run_file(file),
            _ => input.clone(),
        };
        let text = code.text.as_deref().unwrap_or_default();
        if code.download || (input.download && (text.contains("exec(") || text.contains("eval("))) {
            self.effects.runs_download();
        }
        for call in CALL.captures_iter(text).take(self.budget) {
            let quoted = call.get(3).map_or("", |literals| literals.as_str());
            let literals = quoted.replace("', '", " ").replace("\", \"", " ").replace("','", " ").replace("\",\"", " ");
            let literal = literals.get(1..literals.len() - 1).unwrap_or_default();
            if call.get(1).is_some() {
                self.run_text(&Word::of(literal), &[], &Stream::default());
            } else {
                self.touch(literal, Use::Delete);
            }
        }
    }
}
