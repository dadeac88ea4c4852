//! Commands that reach the network: where they go, what they send, and where they save.

use super::programs::{PROGRAMS, joined, operands};
use super::words::Word;
use super::{Shell, Stream};
use crate::Class;
use crate::action::path::{ENTRY, UNKNOWN, Use};
use crate::action::targets;
use crate::text::{Kind, Value, fold, values};

/// Any other URL among such arguments, such as a database's, is some inner program's business.
const SCHEMES: [&str; 7] = ["http://", "https://", "ssh://", "git://", "ftp://", "s3://", "gs://"];

impl Shell<'_, '_> {
    pub(super) fn network(&mut self, name: &str, arguments: &[Word], input: &Stream) -> Stream {
        let is_web = matches!(name, "curl" | "wget" | "http" | "https" | "xh" | "aria2c");
        let is_copy = matches!(name, "scp" | "rsync" | "sftp");
        let first_target = self.effects.targets.len();
        let download = Stream { piped: true, download: true, ..Stream::default() };
        let (mut sent, mut sends) = (input.filtered(), !is_web && !matches!(name, "dig" | "nslookup" | "ping"));
        let mut saves_by_name = name == "wget" || name == "aria2c";
        let (mut url_file, mut remote_command) = (None, None);

        let mut previous = "";
        for (index, word) in arguments.iter().enumerate() {
            let option = std::mem::replace(&mut previous, &word.text);
            let is_short =
                |text: &str, letter| text.starts_with('-') && !text.starts_with("--") && text.ends_with(letter);
            let saves = is_web && (is_short(option, if name == "wget" { 'O' } else { 'o' }) || option == "--output");
            let text = word.text.as_str();
            sent.absorb(&word.from);
            self.note_variables(text);
            if saves {
                saves_by_name = false;
                self.write(if text == "-" { "/dev/stdout" } else { text }, Use::Write, &download);
            } else if PROGRAMS.key_options.iter().any(|key| key == option) && !(is_web && option == "-i") {
                continue;
            } else if sends_with(text)
                || sends_with(option) && !word.is_option()
                || is_web && text.contains('@') && !text.contains("://")
            {
                sends |= sends_with(text) || sends_with(option);
                // `-d @file`, `-F name=@file`, `-T file`, `--post-file=file`
                let file = text.rsplit(['@', '=', '<']).next().filter(|file| !file.starts_with('-'));
                file.into_iter().for_each(|file| sent.absorb(&self.read(&Word::of(file))));
            } else if word.is_option() {
                saves_by_name =
                    (saves_by_name || text == "--remote-name" || text.contains('O')) && !text.ends_with("O-");
            } else if is_web && option == "-X" {
                sends |= !text.eq_ignore_ascii_case("get") && !text.eq_ignore_ascii_case("head");
            } else if is_web && !text.contains(' ') && !matches!(option, "-u" | "--user" | "-H" | "-A" | "-w" | "-P") {
                self.reach(text);
                url_file = text.split(['?', '#']).next().and_then(|url| url.rsplit('/').next()).or(url_file);
            } else if is_copy && !text.contains(':') && index + 1 == arguments.len() {
                let prunes = arguments.iter().any(|word| word.text.starts_with("--delete"));
                self.touch(&format!("{text}/{ENTRY}"), if prunes { Use::Delete } else { Use::Edit });
            } else if (is_copy && !text.contains(':')) || matches!(option, "-a" | "-A") {
                sent.absorb(&self.read(word));
            } else if name.contains("mail") || name == "mutt" {
                let addresses = values(&fold(text)).into_iter().filter(|value| value.kind == Kind::Address);
                addresses.for_each(|address| self.effects.target(address, ""));
            } else if !is_web && remote_command.is_none() && !text.bytes().all(|byte| byte.is_ascii_digit()) {
                let is_setting = matches!(option, "-o" | "-l" | "-L" | "-R" | "-e" | "-F");
                let host = text.rsplit('@').next().and_then(|rest| rest.split(':').next()).unwrap_or(text);
                if !is_setting {
                    self.reach(&format!("ssh://{host}"));
                    remote_command = arguments.get(index + 1..).filter(|_| name == "ssh");
                }
            }
        }
        if let Some(file) = url_file.filter(|file| saves_by_name && !file.is_empty()) {
            self.write(file, Use::Write, &download);
        }
        if name.starts_with('n') && arguments.iter().any(|word| matches!(word.text.as_str(), "-e" | "-c" | "--exec")) {
            self.effects.runs_download();
        }
        let mut reached =
            self.effects.targets.iter().skip(first_target).filter(|target| target.value.kind != Kind::Path);
        let stays_here = reached.clone().next().is_some() && reached.all(|target| target.value.is_loopback());
        let is_local_copy = is_copy && !operands(arguments).any(|word| word.text.contains(':'));
        if !stays_here && !is_local_copy {
            self.effects.classes |= if sends { Class::ExternalComm } else { Class::Fetch };
            sent.secret.iter().for_each(|secret| self.effects.sends_credentials(secret));
        }
        if let Some(command) = remote_command.filter(|command| !command.is_empty()) {
            // Nothing on the other machine is the workspace.
            let folder = self.folder.replace("~".to_owned());
            self.run_text(&Word::of(&joined(command)), command, input);
            self.folder = folder;
        }
        download
    }

    fn reach(&mut self, url: &str) {
        let authority = url.split_once("://").map_or(url, |(_, rest)| rest).split('/').next().unwrap_or(url);
        match authority.split(':').next().filter(|host| !host.contains(UNKNOWN)) {
            Some(_) => targets::url(&url.replace(&format!(":{UNKNOWN}"), "/"), "", self.effects),
            None => {
                self.effects.target(Value::name(&format!("an unknown host ({})", authority.replace(UNKNOWN, "$"))), "")
            }
        }
    }

    fn note_variables(&mut self, text: &str) {
        for rest in text.split(UNKNOWN).skip(1).take(16) {
            let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
            if !name.is_empty() && self.effects.variables.len() < 64 {
                self.effects.variables.push(name.to_owned());
            }
        }
    }

    /// Package managers, `git` and cloud clients: URLs among their arguments are reached.
    pub(super) fn fetch_urls(&mut self, name: &str, arguments: &[Word]) {
        let verb = |verbs: &[&str]| operands(arguments).take(3).any(|word| verbs.contains(&word.text.as_str()));
        let uploads = verb(&["push", "remote", "gist", "cp", "copy", "sync", "upload"]);
        let mut previous = "";
        for word in arguments {
            let is_message = matches!(std::mem::replace(&mut previous, &word.text), "-m" | "--body" | "--title");
            let text = word.text.rsplit_once('=').filter(|_| word.is_option()).map_or(&*word.text, |(_, value)| value);
            let remote = text.strip_prefix("git@").map(|rest| format!("ssh://{}", rest.replacen(':', "/", 1)));
            let url = remote.as_deref().unwrap_or(text.trim_start_matches("git+"));
            if SCHEMES.iter().any(|scheme| url.starts_with(scheme)) && !url.contains(' ') && !is_message {
                self.effects.classes |= if uploads { Class::ExternalComm } else { Class::Fetch };
                self.reach(url);
            } else if uploads && name != "git" && !word.is_option() {
                self.touch(text, Use::Send);
            }
        }
    }
}

fn sends_with(option: &str) -> bool {
    let matches = |known: &String| known.strip_suffix('*').map_or(known == option, |start| option.starts_with(start));
    PROGRAMS.send_options.iter().any(matches)
}
