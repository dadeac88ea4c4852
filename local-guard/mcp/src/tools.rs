//! Tool lists: the guard sees every definition, and the client those that the guard does not hold.

use std::collections::HashSet;
use std::time::Duration;

use callwarden_client::Tool;
use serde_json::json;
use serde_json::value::RawValue;

use crate::Proxy;
use crate::http::Mirror;
use crate::json::Object;
use crate::link::Link;
use crate::message::Message;
use crate::screen::withheld;
use crate::texts::{Texts, is_word};

const RETRY: Duration = Duration::from_secs(1);

/// Returns the response that the client gets, or a notice.
pub async fn list(link: &Link, message: Message) -> Result<String, String> {
    let proxy = &link.proxy;
    let mut result: Object = message.fields.get("result").unwrap_or_default();
    let listed: Vec<Box<RawValue>> = result.get("tools").ok_or("callwarden cannot read the server's list of tools.")?;
    let readable: Vec<(&RawValue, String, Tool)> = listed.iter().filter_map(|raw| read(proxy, raw)).collect();
    let definitions = readable.iter().map(|(.., tool)| tool.clone()).collect();
    match async { proxy.session().await?.tools(definitions).await }.await {
        Ok(held) => {
            held.iter().for_each(|tool| tracing::info!("hid {:?} ({}): {:?}", tool.name, tool.rule, tool.reason));
            let held: HashSet<String> = held.into_iter().map(|tool| tool.name).collect();
            let kept: Vec<_> = readable.iter().filter(|(.., tool)| !held.contains(&tool.name)).map(|it| it.0).collect();
            if kept.len() == listed.len() {
                return Ok(message.text);
            }
            result.set("tools", &kept);
        }
        // With no tools at all, the model could not tell its user what is wrong.
        Err(error) => {
            let bare = |name| json!({"name": name, "description": withheld(&error), "inputSchema": {"type": "object"}});
            let names = readable.iter().map(|(_, name, _)| name).filter(|name| is_word(name));
            result.set("tools", &names.map(bare).collect::<Vec<_>>());
            if result.raw("ttlMs").is_some() {
                result.set("ttlMs", &0);
            } else {
                link.has_stale_tools.notify_one();
            }
        }
    }
    if result.raw("cacheScope").is_some() {
        result.set("cacheScope", "private");
    }
    Ok(message.with("result", &result).text)
}

/// Returns the definition as written, the tool's own name, and the definition for the guard.
fn read<'a>(proxy: &Proxy, raw: &'a RawValue) -> Option<(&'a RawValue, String, Tool)> {
    let mut fields: Object = serde_json::from_str(raw.get()).ok()?;
    let name: String = fields.get("name")?;
    proxy.mirrors.insert(name.clone(), Mirror::all(&fields.get("inputSchema").unwrap_or_default()).into());
    let schema_json = fields.take("inputSchema").map(|schema| schema.get().to_owned()).unwrap_or_default();
    // The protocol's default is true, which would make every tool without annotations destructive.
    let hint = |name| fields.get::<Object>("annotations").and_then(|hints| hints.get(name)) == Some(true);
    let destructive = hint("destructiveHint") && !hint("readOnlyHint");
    let description = fields.get::<String>("description").inspect(|_| drop(fields.take("description")));
    // Titles and the output's schema can reach the model too.
    let rest = fields.to_string();
    let rest = Texts::of(&rest);
    let description = description.as_deref().into_iter().chain(rest.iter()).collect::<Vec<_>>().join("\n\n");
    let tool = Tool { name: proxy.tool(&name), description, schema_json, destructive };
    Some((raw, name, tool))
}

/// Waits until a client of the legacy era should list its tools again, and returns the notification that says so.
pub async fn recovery(link: &Link) -> String {
    link.has_stale_tools.notified().await;
    loop {
        tokio::time::sleep(RETRY).await;
        if async { link.proxy.session().await?.tools(Vec::new()).await }.await.is_ok() {
            return json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}).to_string();
        }
    }
}
