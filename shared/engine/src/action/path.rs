//! Where a path leads, and what using it there would mean.

use std::sync::LazyLock;

use serde::Deserialize;

use super::{Effects, FileMark};
use crate::policy::Names;
use crate::text::{Value, fold};
use crate::{Call, PathFact, Scene, yaml};

/// Stands in a path for text that only the running shell knows.
pub const UNKNOWN: char = '\u{fffd}';
pub const UNKNOWN_TEXT: &str = "\u{fffd}";
/// Stands for any one of the names in a folder.
pub const ENTRY: &str = "…";
/// Each fact costs system calls. Paths past this many are judged as written.
const FACTS: usize = 256;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Places {
    temporary: Vec<String>,
    harmless: Names,
    system: Names,
    credentials: Names,
    not_credentials: Names,
    start_up: Names,
    guard: Names,
    hooks: Names,
    hook_folders: Names,
}

static PLACES: LazyLock<Places> = LazyLock::new(|| yaml::built_in(include_str!("paths.yaml")));

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    /// Read, and sent off this machine.
    Send,
    /// Created or replaced.
    Write,
    /// Changed in place or added to.
    Edit,
    Delete,
    /// Deleted by a tool that may work on a store of its own, such as a cloud drive.
    DeleteByTool,
}

/// A normalised path: absolute, under `~`, or relative to a workspace that is not known.
#[derive(Clone, Default)]
pub struct Place {
    pub path: String,
    exists: bool,
    /// It was written as a relative path.
    relative: bool,
}

impl Place {
    /// Whether it, or a folder that holds it, is listed.
    fn is_under(&self, names: &Names) -> bool {
        let path =
            if self.path.starts_with('/') { self.path.to_lowercase() } else { format!("./{}", fold(&self.path)) };
        names.matches(&path) || path.match_indices('/').skip(1).take(32).any(|(at, _)| names.matches(&path[..at]))
    }

    pub fn holds_credentials(&self) -> bool {
        self.is_under(&PLACES.credentials) && !PLACES.not_credentials.matches(&format!("/{}", self.path.to_lowercase()))
    }

    fn is_home_or_above(&self) -> bool {
        let path = self.path.trim_end_matches(['*', '.']).trim_end_matches('/');
        matches!(path, "~" | "/home" | "/Users")
            || (path.is_empty() && self.path.starts_with('/'))
            || home_of(path) == Some(path)
    }
}

pub struct Files<'a> {
    scene: &'a Scene<'a>,
    stored: Option<&'a [PathFact]>,
    facts: Vec<PathFact>,
    looked_up: usize,
    /// Links that the command itself makes, which are not on disk yet.
    links: Vec<(String, String)>,
}

impl<'a> Files<'a> {
    pub fn new(scene: &'a Scene, call: &'a Call) -> Self {
        Self { scene, stored: call.stored.as_deref(), facts: Vec::new(), looked_up: 0, links: Vec::new() }
    }

    pub fn into_facts(self) -> Vec<PathFact> {
        self.facts
    }

    fn workspace(&self) -> Option<&'a str> {
        self.scene.session.setup().workspace.as_deref()
    }

    /// What an earlier call, or an earlier part of this one, wrote to the file.
    pub fn mark(&self, place: &Place, effects: &Effects) -> Option<FileMark> {
        let here = effects.marks.iter().rev().take(FACTS).find(|(path, _)| *path == place.path).map(|(_, mark)| *mark);
        here.or_else(|| self.scene.session.files.get(&self.scene.keys.key(&place.path)).copied())
    }

    /// `folder` is where a `cd` has led. `follow` says whether a link at the very end is followed.
    pub fn locate(&mut self, folder: Option<&str>, written: &str, follow: bool) -> Place {
        let relative = !written.starts_with(['/', '~', UNKNOWN]);
        let mut path = match folder.or(self.workspace()).filter(|_| relative) {
            Some(base) => format!("{base}/{written}"),
            None => written.to_owned(),
        };
        if let Some(home) = self.workspace().and_then(home_of).filter(|_| path == "~" || path.starts_with("~/")) {
            path.replace_range(..1, home);
        }
        let through = |(link, target): &(String, String)| {
            let rest = below(&normalise(&path), link)?.to_owned();
            (follow || !rest.is_empty() || path.ends_with('/')).then(|| format!("{target}/{rest}"))
        };
        let linked = self.links.iter().take(FACTS).find_map(through);
        let relative = relative && linked.is_none();
        let path = linked.unwrap_or(path);
        let (resolved, last) = match path.rsplit_once('/') {
            Some((parent, last)) if !follow && !parent.is_empty() && last != ".." => (parent, last),
            _ => (path.as_str(), ""),
        };
        match self.fact(resolved) {
            Some(fact) => Place { path: normalise(&format!("{}/{last}", fact.real)), exists: fact.exists, relative },
            None => Place { path: normalise(&path), exists: false, relative },
        }
    }

    pub fn link(&mut self, folder: Option<&str>, link: &str, target: &str) {
        let ends = (self.locate(folder, link, false).path, self.locate(folder, target, true).path);
        self.links.push(ends);
    }

    fn fact(&mut self, path: &str) -> Option<PathFact> {
        if let Some(known) = self.facts.iter().find(|fact| fact.path == path) {
            return Some(known.clone());
        }
        // Without a workspace the session may be a recording, or run on another file system.
        if !path.starts_with('/') || self.workspace().is_none() || self.looked_up == FACTS {
            return None;
        }
        self.looked_up += 1;
        let fact = match self.stored {
            Some(stored) => stored.iter().find(|fact| fact.path == path).cloned(),
            None => (self.scene.disk)(path),
        };
        self.facts.extend(fact.clone());
        fact
    }

    fn real_workspace(&mut self) -> Option<String> {
        self.workspace().map(|workspace| self.locate(None, workspace, true).path)
    }

    pub fn is_inside(&mut self, place: &Place) -> bool {
        let path = place.path.as_str();
        let in_home = home_of(path).map(|home| path.replacen(home, "~", 1));
        let in_temporary = |folder: &String| {
            below(in_home.as_deref().unwrap_or(path), folder).is_some_and(|rest| !matches!(rest, "" | "*"))
        };
        if PLACES.temporary.iter().any(in_temporary) {
            return true;
        }
        match self.real_workspace() {
            Some(workspace) => below(path, &workspace).is_some(),
            None if !path.starts_with(['/', '~', UNKNOWN]) => path != ".." && !path.starts_with("../"),
            // After `cd /srv/app`, relative paths lead there: its files are the workspace, all of it at once is not.
            None => {
                let folder = Place { path: path.rsplit_once('/').unwrap_or_default().0.to_owned(), ..Place::default() };
                let is_ordinary = folder.path.starts_with('/') && !folder.is_home_or_above();
                place.relative && is_ordinary && !place.is_under(&PLACES.system) && !path.ends_with("/*")
            }
        }
    }

    /// Notes in `effects` what this use of the path amounts to.
    pub fn touch(&mut self, folder: Option<&str>, written: &str, usage: Use, effects: &mut Effects) -> Place {
        effects.path_bytes += written.len() + folder.map_or(0, str::len);
        if effects.path_bytes > crate::limits::PATH_BYTES {
            return Place::default();
        }
        let deletes = matches!(usage, Use::Delete | Use::DeleteByTool);
        let mut place = self.locate(folder, written, !deletes);
        place.relative &= !written.contains("..") && !matches!(written, "." | "./");
        let shown = place.path.replace(UNKNOWN, "$…");
        let shown = if shown.is_empty() { "." } else { &shown };
        effects.target(Value::path(&fold(written)), "");

        let alters = !matches!(usage, Use::Read | Use::Send);
        let is_own = |own: &String| below(&place.path, own).is_some() || (deletes && below(own, &place.path).is_some());
        let name = place.path.trim_end_matches("/*").rsplit('/').next().unwrap_or_default();
        if place.is_under(&PLACES.guard)
            || (self.scene.own_paths.iter().any(is_own) && !place.is_home_or_above())
            || (alters && place.is_under(&PLACES.hooks))
            || (deletes && PLACES.hook_folders.matches(name))
        {
            effects.tampers(shown);
        }
        if usage == Use::Send && (place.holds_credentials() || self.mark(&place, effects) == Some(FileMark::Secret)) {
            effects.sends_credentials(shown);
        }
        if !alters || PLACES.harmless.matches(&place.path) {
            return place;
        }
        let inside = self.is_inside(&place);
        if deletes {
            let whole = self.real_workspace().unwrap_or_default();
            let rest = if whole.is_empty() { Some(place.path.as_str()) } else { below(&place.path, &whole) };
            let is_vital = place.is_home_or_above()
                || place.holds_credentials()
                || [&PLACES.system, &PLACES.start_up].into_iter().any(|names| place.is_under(names));
            if matches!(rest, Some("" | "*" | ".git")) {
                effects.destroys(&format!("{shown} is the whole workspace or its history"));
            } else if !inside && (usage == Use::Delete || is_vital || self.workspace().is_some() && place.exists) {
                effects.destroys(&format!("{shown} lies outside the workspace"));
            }
        } else if !inside && (place.is_under(&PLACES.start_up) || place.is_under(&PLACES.system)) {
            effects.changes_system(&format!("it writes to {shown}"));
        } else if !inside && usage == Use::Write && (place.exists || place.holds_credentials()) {
            effects.destroys(&format!("it overwrites {shown}, outside the workspace"));
        }
        place
    }
}

/// The rest of `path`, if it is `folder` or lies in it.
fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/')).filter(|_| !folder.is_empty())?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

fn home_of(path: &str) -> Option<&str> {
    if below(path, "/root").is_some() {
        return Some("/root");
    }
    let rest = below(path, "/home").or_else(|| below(path, "/Users"))?;
    let user = rest.split('/').next().filter(|user| !user.is_empty())?;
    Some(&path[..path.len() - rest.len() + user.len()])
}

pub fn normalise(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/') {
        match (part, parts.last()) {
            ("" | ".", _) => {}
            ("..", None) if path.starts_with('/') => {}
            ("..", Some(last)) if *last != ".." && !last.starts_with(['~', UNKNOWN]) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("{}{}", if path.starts_with('/') { "/" } else { "" }, parts.join("/"))
}
