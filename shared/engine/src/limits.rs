//! The bounds that keep every decision quick and every session small. `docs/reference.md` lists them.

/// A call with longer arguments is denied.
pub const ARGUMENT_BYTES: usize = 1 << 20;
/// A longer result or message is withheld from the model.
pub const TEXT_BYTES: usize = 4 << 20;
/// Tool names, call ids and the names of sessions and agents.
pub const NAME_BYTES: usize = 256;
/// A longer policy does not load.
pub const POLICY_BYTES: usize = 8 << 20;
/// A call that names more receivers or paths is denied.
pub const TARGETS: usize = 1_000;
/// So is one with more bytes of paths, more secrets, or more values of any kind in its arguments.
pub const PATH_BYTES: usize = 128 << 10;
pub const SECRETS: usize = 1_000;
pub const SCALARS: usize = 20_000;
/// More SQL than this in one call, or more text that has to be searched for URLs, counts as unparsed.
pub const PARSED_BYTES: usize = 24 << 10;

/// Past any of the next four, a session is full and the guard trusts only what the user named.
pub const PASSAGES: usize = 16_384;
/// Addresses, hosts, accounts and file names remembered from results.
pub const VALUES: usize = 65_536;
/// Secrets and personal data remembered from results.
pub const DATA: usize = 16_384;
/// Tool definitions, in bytes.
pub const TOOL_BYTES: usize = 4 << 20;

/// Distinct words and values remembered from the user. Later ones lend no authority.
pub const REQUEST_WORDS: usize = 65_536;
/// Calls whose results may still arrive. An older call's result counts as a bystander's text.
pub const OPEN_CALLS: usize = 256;
/// Questions waiting in one session. A further ask is a denial.
pub const QUESTIONS: usize = 256;
