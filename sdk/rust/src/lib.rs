#![doc = include_str!("../README.md")]

mod client;
mod outcome;
mod session;

pub use callwarden_proto::v1::{
    Author, Call, Decision, HeldTool, Message, Screening, Setup, Tool, ToolResult, Verdict,
};
pub use client::{Client, Error};
pub use outcome::{Ask, Outcome};
pub use session::{Options, Session};
