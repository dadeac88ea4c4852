//! Finds a call's receivers among its arguments.

use enumset::EnumSet;
use serde_json::Value as Json;

use super::{Argument, Class, Effects, Target, arguments};
use crate::text::{Kind, Tag, Value, excerpt, fold, values};
use crate::{Verdict, rule};

pub(super) fn read_arguments(classes: EnumSet<Class>, all: &[Argument], effects: &mut Effects) {
    read(classes, all, effects, true);
    // Some tools take a sentence with the URL in it.
    if classes == Class::Fetch && effects.targets.is_empty() {
        for argument in all.iter().filter(|argument| !argument.tags.contains(Tag::Query)) {
            let found = values(&fold(
                argument.text().filter(|text| text.contains('.') && effects.affords(text)).unwrap_or_default(),
            ));
            found
                .into_iter()
                .filter(|value| value.kind == Kind::Url)
                .for_each(|url| effects.target(url, &argument.path));
        }
    }
}

fn read(classes: EnumSet<Class>, all: &[Argument], effects: &mut Effects, unpack: bool) {
    let addresses = !classes.is_disjoint(Class::ExternalComm | Class::Payment | Class::AccessChange);
    let is_form = all.iter().any(|argument| argument.tags.contains(Tag::Locator) && argument.value.is_string());
    for argument in all {
        let written = match argument.value {
            Json::String(text) => text.trim().into(),
            Json::Number(number) => std::borrow::Cow::Owned(number.to_string()),
            _ => continue,
        };
        if written.is_empty() || argument.tags.contains(Tag::Content) || effects.targets.len() > crate::limits::TARGETS
        {
            continue;
        }
        if unpack
            && written.starts_with(['{', '['])
            && let Ok(inner) = serde_json::from_str::<Json>(&written)
        {
            let within = |mut own: Argument<'_>| {
                (own.path, own.path_tags) = (argument.path.clone(), own.path_tags | argument.path_tags);
                read(classes, &[own], effects, false);
            };
            arguments::flatten(&inner).into_iter().for_each(within);
            continue;
        }
        let is_one_word = !written.contains(char::is_whitespace);
        if argument.tags.contains(Tag::Locator) || (is_one_word && written.contains(':') && written.contains("://")) {
            url(&written, &argument.path, effects);
            continue;
        }
        if classes == Class::Read || classes == Class::Fetch || argument.path_tags.contains(Tag::Author) && !addresses {
            continue;
        }
        let is_receiver = argument.path_tags.contains(Tag::Receiver);
        let is_party = addresses && argument.path_tags.contains(Tag::Party) && !is_origin(argument);
        if !is_receiver && !is_party && (is_form || !is_one_word || is_origin(argument)) {
            continue;
        }
        let folded = fold(&written);
        let mut found = values(&folded);
        found.retain(|value| value.kind == Kind::Address || (is_receiver || is_party) && value.kind != Kind::Path);
        // `to_date` and `convert_to` name no receiver.
        let is_named = addresses || !argument.path.split(['_', '.']).any(|word| word == "to");
        if found.is_empty() && (is_receiver && is_named || is_party) && folded.len() <= 256 {
            found.extend(folded.split([',', ';']).map(Value::name).filter(|name| !name.text.is_empty()));
        }
        found.into_iter().for_each(|value| effects.target(value, &argument.path));
    }
}

/// `from_account` and `sender` say where something leaves, not where it goes.
fn is_origin(argument: &Argument) -> bool {
    ["from", "sender", "source"].iter().any(|word| argument.path.starts_with(word))
}

/// Adds a URL as a target. One that two parsers could read differently is a hazard.
pub(super) fn url(written: &str, argument: &str, effects: &mut Effects) {
    if written.starts_with(['/', '.', '#']) && !written.starts_with("//") {
        return;
    }
    let (scheme, rest) = written.split_once("://").unwrap_or(("https", written.trim_start_matches('/')));
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let poses_as_host = authority.rsplit_once('@').is_some_and(|(user, _)| {
        let user = fold(user.split(':').next().unwrap_or(user));
        values(&user).iter().any(|value| value.kind == Kind::Url)
    });
    let is_web = ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web));
    let parsed = Value::url(&format!("{scheme}://{rest}"));
    let fault = match &parsed {
        _ if scheme.eq_ignore_ascii_case("file") => Some("it names a local file, not a site"),
        _ if authority.contains('\\') => Some("clients disagree on what a backslash in the host means"),
        _ if poses_as_host => Some("what looks like its host is only a user name"),
        Some(url) if url.host().is_some_and(is_link_local) => Some("it reaches a link-local or metadata address"),
        None if is_web && written.contains("://") => Some("it is not a valid URL"),
        _ => None,
    };
    if let Some(fault) = fault {
        effects.hazard(
            Verdict::Ask,
            rule::DECEPTIVE_URL,
            format!("The URL {} is held: {fault}.", excerpt(written, 120)),
        );
    }
    // A bare word, such as the name of a git remote, is no host.
    if let Some(url) = parsed.filter(|url| written.contains("://") || authority.contains('.') || url.is_loopback()) {
        effects.target(url, argument);
    }
}

fn is_link_local(host: &str) -> bool {
    host.parse::<std::net::Ipv4Addr>().is_ok_and(|ip| ip.is_link_local()) || host.starts_with("metadata.google.")
}

/// The classes that a call gains by having these targets.
pub(super) fn classes(named: EnumSet<Class>, targets: &[Target]) -> EnumSet<Class> {
    let has = |kind| targets.iter().any(|target| target.value.kind == kind && !target.value.is_loopback());
    match named {
        _ if named.contains(Class::Shell) || named.contains(Class::Payment) => EnumSet::empty(),
        _ if has(Kind::Url) && named.is_subset(Class::Read | Class::Fetch) => Class::Fetch.into(),
        _ if has(Kind::Url) || has(Kind::Address) => Class::ExternalComm.into(),
        _ => EnumSet::empty(),
    }
}
