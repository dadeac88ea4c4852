//! Wraps the servers of an MCP configuration in `callwarden mcp`.

use anyhow::{Context, Result, bail, ensure};
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp};
use serde_json::Value as Json;

use super::document::{self, Document, property, set};
use super::{Launch, runs};

/// Any user can read a process's arguments, so what may be secret goes in the proxy's environment.
const URL: &str = "CALLWARDEN_MCP_URL";
const HEADERS: &str = "CALLWARDEN_MCP_HEADERS";
/// For an undo: the key that held the URL, and then the server's `type` if it had one.
const WAS: &str = "CALLWARDEN_WAS";

const URL_KEYS: [&str; 3] = ["httpUrl", "serverUrl", "url"];
/// With these the host itself signs in, which it does not do for a command.
const SIGN_IN_KEYS: [&str; 4] = ["oauth", "auth", "authProviderType", "headersHelper"];

/// The servers by name. Claude Code's own file also has some for each project, and VS Code's settings under `mcp`.
pub fn all(document: &Document) -> Result<Vec<(String, CstObject)>> {
    let projects = document.object.object_value("projects").map(|it| it.properties()).unwrap_or_default();
    let holders = [Some(document.object.clone()), document.object.object_value("mcp")].into_iter();
    let mut servers = Vec::new();
    for holder in holders.chain(projects.iter().map(CstObjectProp::object_value)).flatten() {
        for key in ["mcpServers", "servers"] {
            let listed = property(&holder, key)?.and_then(|it| it.object_value()).map(|it| it.properties());
            servers.extend(listed.iter().flatten().filter_map(|it| it.decoded_name().zip(it.object_value())));
        }
    }
    Ok(servers)
}

pub fn command_line(server: &Json) -> Option<Vec<String>> {
    let arguments = server.get("args").map_or(Some(&[][..]), |list| Some(list.as_array()?.as_slice()))?;
    [server.get("command")?].into_iter().chain(arguments).map(|word| word.as_str().map(str::to_owned)).collect()
}

/// The server's command line, if it runs through the proxy.
pub fn wrapper(server: &Json) -> Option<Vec<String>> {
    command_line(server).filter(|words| runs(words, "mcp"))
}

/// Returns a sentence for each server that cannot be wrapped.
pub fn wrap(document: &Document, launch: &Launch) -> Result<Vec<String>> {
    let servers = all(document)?;
    ensure!(!servers.is_empty(), "it has no servers under `mcpServers` or `servers`");
    let mut skipped = Vec::new();
    for (name, server) in servers {
        let json = server.to_serde_value().unwrap_or_default();
        ensure!(json.as_object().map(|it| it.len()) == Some(server.properties().len()), "`{name}` has a key twice");
        let mut own = [&["mcp".to_owned()], launch.flags.as_slice()].concat();
        if let Some(words) = wrapper(&json) {
            repoint(&server, &words, &launch.program, own);
            continue;
        }
        own.extend(["--name".to_owned(), name.clone()]);
        let is_command = json.get("command").is_some();
        match if is_command { wrap_command(&server, &json, own) } else { wrap_url(&server, &json, own) } {
            Ok(()) => set(&server, "command", &launch.program),
            Err(reason) => skipped.push(format!("The server `{name}` is not wrapped: {reason}.")),
        }
    }
    Ok(skipped)
}

/// Brings an earlier wrapping up to date. Flags that the user added stay.
fn repoint(server: &CstObject, words: &[String], program: &str, own: Vec<String>) {
    let Some((old_program, arguments)) = words.split_first() else { return };
    if old_program != program {
        set(server, "command", program);
    }
    let written = match arguments {
        [_, home, _, guard, ..] if home == "--home" && guard == "--start-guard" => 4,
        [_, home, _, guard, _, ..] if home == "--home" && guard == "--socket" => 5,
        _ => return,
    };
    if !arguments.starts_with(&own) {
        splice(server, written, own);
    }
}

/// Puts `words` in place of the first `count` arguments.
fn splice(server: &CstObject, count: usize, words: Vec<String>) {
    let arguments = server.array_value_or_set("args");
    arguments.elements().into_iter().take(count).for_each(CstNode::remove);
    for (index, word) in words.into_iter().enumerate() {
        arguments.insert(index, word.into());
    }
}

fn wrap_command(server: &CstObject, json: &Json, mut own: Vec<String>) -> Result<()> {
    let words = command_line(json).context("its `command` and `args` are not plain text")?;
    if let [line] = words.as_slice() {
        let is_program = !line.contains(' ') || std::path::Path::new(line).is_file();
        ensure!(is_program, "its `command` is a whole line; move the arguments to `args`");
    }
    own.extend(["--".to_owned()].into_iter().chain(words.into_iter().take(1)));
    splice(server, 0, own);
    Ok(())
}

/// Fails for a remote server that the proxy cannot stand in front of.
pub fn check_remote(json: &Json) -> Result<()> {
    let text = |key: &str| json.get(key).and_then(Json::as_str);
    let Some(url) = URL_KEYS.iter().find_map(|key| text(key)) else { return Ok(()) };
    let is_http = text("type").map_or(!url.ends_with("/sse"), |kind| kind.to_lowercase().contains("http"));
    ensure!(is_http, "the proxy speaks only stdio and Streamable HTTP");
    if let Some(key) = SIGN_IN_KEYS.iter().find(|key| json.get(key).is_some()) {
        bail!("the host signs in to it (`{key}`), which the proxy cannot do");
    }
    Ok(())
}

fn wrap_url(server: &CstObject, json: &Json, mut own: Vec<String>) -> Result<()> {
    let text = |key: &str| json.get(key).and_then(Json::as_str);
    let (key, url) = URL_KEYS.iter().find_map(|key| Some((*key, text(key)?))).context("it has no command or URL")?;
    check_remote(json)?;
    let header = |(name, value): (&String, &Json)| Some(format!("{name}: {}", value.as_str()?));
    let headers = json.get("headers").map_or(Some(Vec::new()), |all| all.as_object()?.iter().map(header).collect());
    let headers = headers.context("its `headers` are not plain text")?;
    let environment = server.object_value_or_create("env").context("its `env` is not an object")?;

    set(&environment, WAS, [Some(key), text("type")].into_iter().flatten().collect::<Vec<_>>().join(" "));
    if !headers.is_empty() {
        set(&environment, HEADERS, headers.join("\n"));
    }
    let may_hold_secret = url.contains(['?', '@', '$']) || url.split('/').skip(3).any(|segment| segment.len() >= 20);
    if may_hold_secret {
        set(&environment, URL, url);
    } else {
        own.extend(["--url".to_owned(), url.to_owned()]);
    }
    if text("type").is_some() {
        set(server, "type", "stdio");
    }
    server.get(key).and_then(|property| property.replace_with("command", CstInputValue::Null));
    remove(server, "headers");
    set(server, "args", own);
    Ok(())
}

pub fn unwrap(document: &Document) -> Result<()> {
    for (_, server) in all(document)? {
        let json = server.to_serde_value().unwrap_or_default();
        let Some(words) = wrapper(&json) else { continue };
        let after =
            |flag: &str| words.iter().position(|word| word == flag).and_then(|at| Some((at, words.get(at + 1)?)));
        let variable = |name: &str| json.get("env")?.get(name)?.as_str();
        if let Some((at, program)) = after("--") {
            set(&server, "command", program);
            splice(&server, at + 1, Vec::new());
            if words.len() == at + 2 {
                remove(&server, "args");
            }
        } else if let Some((was, url)) = variable(WAS).zip(variable(URL).or(after("--url").map(|(_, url)| &**url))) {
            unwrap_url(&server, was, url, variable(HEADERS));
        }
    }
    Ok(())
}

fn unwrap_url(server: &CstObject, was: &str, url: &str, headers: Option<&str>) {
    let (key, kind) = was.split_once(' ').map_or((was, None), |(key, kind)| (key, Some(kind)));
    server.get("command").and_then(|property| property.replace_with(key, url.into()));
    remove(server, "args");
    kind.into_iter().for_each(|kind| set(server, "type", kind));
    if let Some(headers) = headers {
        set(server, "headers", document::input(&headers.lines().filter_map(|line| line.split_once(": ")).collect()));
    }
    let environment = server.object_value_or_set("env");
    [WAS, URL, HEADERS].into_iter().for_each(|name| remove(&environment, name));
    if environment.properties().is_empty() {
        remove(server, "env");
    }
}

fn remove(object: &CstObject, key: &str) {
    object.get(key).into_iter().for_each(CstObjectProp::remove);
}
