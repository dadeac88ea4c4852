//! Streamable HTTP: towards the server, and towards clients.

mod answer;
mod bridge;
mod headers;
mod listener;
mod upstream;

pub use bridge::bridge;
pub use headers::Mirror;
pub use listener::listen;
pub use upstream::Upstream;
