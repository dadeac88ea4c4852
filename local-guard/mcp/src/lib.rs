//! The MCP proxy: relays JSON-RPC between a client and a server, and shows the guard what it must check.
//!
//! A message is passed on as it was written unless the guard changes it, so the proxy needs no model of the protocol
//! and serves both of its eras. `link` is the core; `stdio`, `child` and `http` only carry messages to and from it.

mod ask;
mod call;
mod child;
mod http;
mod json;
#[cfg(test)]
mod laws;
mod link;
mod message;
pub mod names;
mod proxy;
mod screen;
mod stdio;
mod texts;
mod tools;

pub use http::{Upstream, listen};
pub use proxy::{Proxy, Settings};
pub use stdio::{Server, serve};
