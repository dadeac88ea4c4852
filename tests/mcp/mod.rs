//! The MCP proxy on stdio, message by message. `check` in this folder tests it with real clients and servers.

mod asks;
mod calls;
mod peers;
mod texts;
