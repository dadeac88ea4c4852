//! A user's JSON file, edited so that its order, layout and comments stay.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value as Json;

use crate::Host;

const FILE_BYTES: u64 = 16 << 20;
/// As many links as Linux follows.
const LINKS: usize = 40;

/// A host ignores or refuses a file that goes beyond its syntax, and any hooks in it with that.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Strict,
    Comments,
    /// Comments and trailing commas, as in VS Code.
    Loose,
}

impl Syntax {
    pub fn of(host: Host) -> Self {
        if host.dialect().layout().allows_comments { Self::Comments } else { Self::Strict }
    }
}

pub struct Document {
    root: CstRootNode,
    pub object: CstObject,
    parsed: String,
}

impl Document {
    /// No file, or an empty one, is an empty object.
    pub fn parse(text: Option<&str>, syntax: Syntax) -> Result<Self> {
        let options = ParseOptions {
            allow_comments: syntax != Syntax::Strict,
            allow_trailing_commas: syntax == Syntax::Loose,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        // Not every host reads past a byte-order mark, so it is not written back.
        let text = text.map(|text| text.trim_start_matches('\u{feff}')).filter(|text| !text.trim().is_empty());
        let root = CstRootNode::parse(text.unwrap_or("{}\n"), &options).context("it is not valid JSON")?;
        let object = root.object_value_or_create().context("it is not a JSON object")?;
        Ok(Self { parsed: root.to_string(), root, object })
    }

    pub fn changed_text(&self) -> Option<String> {
        Some(self.root.to_string()).filter(|text| *text != self.parsed)
    }

    pub fn json(&self) -> Json {
        self.object.to_serde_value().unwrap_or_default()
    }
}

/// Of two equal keys, the host would read the one that was not edited.
pub fn property(object: &CstObject, name: &str) -> Result<Option<CstObjectProp>> {
    let mut found = object.properties().into_iter().filter(|it| it.decoded_name().is_some_and(|own| own == name));
    let first = found.next();
    ensure!(found.next().is_none(), "it has the key `{name}` twice");
    Ok(first)
}

/// Gives a key its value, in its old place if it has one.
pub fn set(object: &CstObject, name: &str, value: impl Into<CstInputValue>) {
    match object.get(name) {
        Some(property) => property.set_value(value.into()),
        None => drop(object.append(name, value.into())),
    }
}

pub fn input(json: &Json) -> CstInputValue {
    match json {
        Json::Null => CstInputValue::Null,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => CstInputValue::Number(number.to_string()),
        Json::String(text) => text.into(),
        Json::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Json::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}

pub fn json(node: &CstNode) -> Json {
    node.to_serde_value().unwrap_or_default()
}

/// Follows links, also to a file that does not exist yet, so that writing does not replace them.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    bail!("its symbolic links go round in a circle")
}

pub fn read(path: &Path) -> Result<Option<String>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        metadata => {
            let metadata = metadata?;
            ensure!(metadata.is_file(), "it is not a file");
            ensure!(metadata.len() <= FILE_BYTES, "it has more than {} MiB", FILE_BYTES >> 20);
            Ok(Some(String::from_utf8(fs::read(path)?).ok().context("it is not UTF-8; save it as that")?))
        }
    }
}

/// Replaces the file in one step, with its mode and owner. A new one is private. `None` removes it.
pub fn write(path: &Path, text: Option<&str>) -> Result<()> {
    let Some(text) = text else { return Ok(fs::remove_file(path)?) };
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(path) {
        fchown(file.as_file(), Some(old.uid()), Some(old.gid()))?;
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
