//! Whether a host will run our hooks.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value as Json, json};

use super::{Finding, Status, is_toml, load, missing_program, unreadable};
use crate::Host;
use crate::install::document::Syntax;
use crate::install::hooks::{handlers, words_of};

/// One of our hooks, as the settings have it.
struct Hook<'a> {
    file: &'a Path,
    event: &'static str,
    entry: &'a Json,
    handler: &'a Json,
    words: Vec<String>,
}

pub fn examine(host: Host, project: &Path, home: &Path) -> Result<Vec<Finding>> {
    let (layout, reinstall) = (host.dialect().layout(), format!("Run `callwarden init {host}`."));
    let (mut findings, mut settings) = (Vec::new(), Vec::new());
    for file in files(host, project)? {
        match load(&file, Syntax::of(host)) {
            Ok(json) => settings.push((file, json)),
            Err(error) => findings.push(unreadable(host, &file, &error)),
        }
    }
    let hooks = ours(host, &settings);
    let Some(first) = hooks.first() else {
        findings.push(Status::Problem.of(host, "Its settings have no callwarden hooks.", reinstall));
        return Ok(findings);
    };

    let mut faults: Vec<String> = hooks.iter().filter_map(|hook| fault(host, hook)).collect();
    let missing = layout.events.iter().filter(|(event, _)| hooks.iter().all(|hook| hook.event != *event));
    faults.extend(missing.map(|(event, _)| format!("It has no callwarden hook for {event}.")));
    faults.dedup();
    findings.extend(faults.into_iter().map(|fault| Status::Problem.of(host, fault, &reinstall)));
    findings.extend(switched_off(host, &settings));
    if host == Host::Codex && !hooks.iter().all(|hook| is_trusted(hook, &settings)) {
        findings.push(Status::Problem.of(host, "Codex has not been told to trust the hooks.", layout.last_step));
    }
    if findings.is_empty() {
        findings.push(Status::Ok.of(host, format!("The hooks are in {}.", first.file.display()), ""));
    }
    let mut homes = hooks.iter().filter_map(|hook| hook.words.iter().skip_while(|word| *word != "--home").nth(1));
    if let Some(other) = homes.find(|other| Path::new(other) != home) {
        let advice = "Give `doctor` that folder with --home, to check their guard.";
        findings.push(Status::Gap.of(host, format!("The hooks use another home folder, {other}."), advice));
    }
    findings.extend(layout.gaps.iter().map(|(gap, advice)| Status::Gap.of(host, *gap, *advice)));
    Ok(findings)
}

/// From the weakest to the one that has the last word.
fn files(host: Host, project: &Path) -> Result<Vec<PathBuf>> {
    let (user, local) = (host.folder(None)?, host.folder(Some(project))?);
    let mut files = vec![host.hooks_file(None)?, host.hooks_file(Some(project))?];
    match host {
        Host::ClaudeCode => {
            files.insert(1, local.join("settings.json"));
            files.push("/etc/claude-code/managed-settings.json".into());
        }
        Host::Codex => files.extend([user.join("config.toml"), local.join("config.toml")]),
        Host::Gemini => files.push("/etc/gemini-cli/settings.json".into()),
        Host::Cursor => files.push("/etc/cursor/hooks.json".into()),
    }
    files.dedup();
    Ok(files)
}

fn ours(host: Host, settings: &[(PathBuf, Json)]) -> Vec<Hook<'_>> {
    let mut hooks = Vec::new();
    for (file, json) in settings {
        for (event, _) in host.dialect().layout().events {
            for entry in json.pointer(&format!("/hooks/{event}")).and_then(Json::as_array).into_iter().flatten() {
                let hook = |handler| Some(Hook { file, event, entry, handler, words: words_of(handler, host)? });
                hooks.extend(handlers(entry).filter_map(hook));
            }
        }
    }
    hooks
}

fn fault(host: Host, Hook { file, entry, handler, words, .. }: &Hook) -> Option<String> {
    let installed = host.dialect().entry("");
    let installed = handlers(&installed).next()?;
    let lacks = |key: &&str| installed.get(key).is_some_and(|value| handler.get(key) != Some(value));
    let matcher = entry.get("matcher").and_then(Json::as_str).filter(|it| !["", "*", ".*"].contains(it));
    let fault = if let Some(program) = missing_program(words) {
        format!("runs {program}, which is not there")
    } else if let Some(matcher) = matcher {
        format!("sees only the tools that match {matcher:?}")
    } else if handler.get("async") == Some(&json!(true)) {
        "runs in the background, where it cannot block".to_owned()
    } else {
        format!("lets calls through if it fails: it lacks `{}`", ["onFailure", "failClosed"].into_iter().find(lacks)?)
    };
    Some(format!("A hook in {} {fault}.", file.display()))
}

fn switched_off(host: Host, settings: &[(PathBuf, Json)]) -> Vec<Finding> {
    let switches: &[(&str, Json)] = match host {
        Host::ClaudeCode => &[("disableAllHooks", json!(true)), ("allowManagedHooksOnly", json!(true))],
        Host::Codex => &[("features.hooks", json!(false)), ("features.codex_hooks", json!(false))],
        Host::Gemini => &[("hooksConfig.enabled", json!(false)), ("hooksConfig.disabled", json!("callwarden"))],
        Host::Cursor => &[],
    };
    // Neither of Claude Code's switches reaches the hooks that an administrator installed.
    if host == Host::ClaudeCode && ours(host, settings).iter().any(|hook| hook.file.starts_with("/etc")) {
        return Vec::new();
    }
    let finding = |(key, off): &(&str, Json)| {
        let pointer = format!("/{}", key.replace('.', "/"));
        let mut values = settings.iter().rev().filter_map(|(file, json)| Some((file, json.pointer(&pointer)?)));
        let (file, _) = if off.is_string() {
            values.find(|(_, names)| names.as_array().is_some_and(|names| names.contains(off)))?
        } else {
            values.next().filter(|(_, value)| *value == off)?
        };
        let finding = format!("`{key}` in {} switches the hooks off.", file.display());
        Some(Status::Problem.of(host, finding, "Remove that setting."))
    };
    switches.iter().filter_map(finding).collect()
}

/// Codex keeps its trust under `FILE:pre_tool_use:ENTRY:HANDLER`. Only Codex can tell if the hook has changed since.
fn is_trusted(hook: &Hook, settings: &[(PathBuf, Json)]) -> bool {
    let plain = |text: &str| text.replace('_', "").to_lowercase();
    let prefix = plain(&format!("{}:{}:", hook.file.display(), hook.event));
    let states = settings.iter().filter(|(file, _)| is_toml(file));
    let mut states = states.filter_map(|(_, json)| json.pointer("/hooks/state")?.as_object()).flatten();
    states.any(|(key, state)| {
        plain(key).starts_with(&prefix)
            && state.get("trusted_hash").is_some()
            && state.get("enabled") != Some(&json!(false))
    })
}
