//! What both tiers need around their logic: the home folder, settings, sockets and telemetry.

mod home;
pub mod http;
pub mod metrics;
pub mod settings;
pub mod socket;
pub mod telemetry;
pub mod tls;

use std::time::{SystemTime, UNIX_EPOCH};

pub use home::{Home, Tier, read_secret, read_text, secret_file, text_of, write_private};

/// Milliseconds since 1970.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as u64)
}

/// A span of time in milliseconds, which is the largest number if it does not fit.
pub fn millis(span: std::time::Duration) -> u64 {
    span.as_millis().try_into().unwrap_or(u64::MAX)
}

pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Random bytes from the operating system, in hex.
pub fn random_hex<const BYTES: usize>() -> anyhow::Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)?;
    Ok(hex::encode(bytes))
}

/// Chooses the TLS implementation for outgoing HTTPS. Call it before building a client.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds with only a C compiler")]
pub fn use_ring_for_tls() {
    // It fails only if the choice was already made.
    let _ = rustls::crypto::ring::default_provider().install_default();
}
