//! `tokens create | list | revoke`, and `console`.

use anyhow::Result;
use callwarden_proto::v1::{ListTokensRequest, RevokeTokenRequest, SignInLink, SignInLinkRequest, Token};
use callwarden_runtime::Home;
use callwarden_wire::wording::Labelled;
use serde_json::json;

use crate::approvals::moment;
use crate::output::{self, Format, line, time};
use crate::remote::{self, reply};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token. It is shown once
    Create {
        /// Whose it is. Their changes are recorded under this name
        name: String,
        /// A viewer reads. A reviewer also labels, answers asks and starts quarantines. An admin does everything
        #[arg(long, ignore_case = true, value_parser = ["viewer", "reviewer", "admin"])]
        rights: String,
        /// A span such as 8h, or a date or time in UTC
        #[arg(long, default_value = "90d", value_name = "WHEN", value_parser = moment)]
        expires: u64,
    },
    /// List the tokens that have not expired, those for joining too
    List,
    /// End a token
    Revoke {
        /// As `tokens list` prints it
        id: String,
    },
}

pub async fn run(home: &Home, format: Format, command: Command) -> Result<()> {
    let mut fleet = remote::fleet(home).await?;
    match command {
        Command::Create { name, rights, expires } => {
            let made =
                reply(fleet.create_token(Token { name, rights, expires_ms: expires, ..Token::default() })).await?;
            output::note(format!(
                "It is shown only now, and expires at {}. Use it as CALLWARDEN_ANALYZER_TOKEN, or to sign in to the console.",
                time(expires)
            ));
            let id = made.token.map(|token| token.id);
            format.print(&json!({"id": id, "token": made.secret, "expires_ms": expires}), &made.secret)
        }
        Command::List => {
            let tokens = reply(fleet.list_tokens(ListTokensRequest {})).await?.tokens;
            output::list(
                format,
                &tokens,
                "There is no token.",
                |Token { id, name, rights, expires_ms, uses, labels, author }| {
                    let rest = if rights == "join" {
                        format!(" Uses left: {uses}. {}", labels.written())
                    } else {
                        String::new()
                    };
                    line(
                        format!("{id}  {rights:<8} {name}, until {}, by {author}.{rest}", time(*expires_ms)).trim_end(),
                    )
                },
            )
        }
        Command::Revoke { id } => {
            let token = reply(fleet.revoke_token(RevokeTokenRequest { id })).await?;
            format.print(&token, format!("Revoked the token {} ({}).", token.id, token.name))
        }
    }
}

pub async fn sign_in_link(home: &Home, format: Format) -> Result<()> {
    let SignInLink { url, expires_ms } =
        reply(remote::fleet(home).await?.create_sign_in_link(SignInLinkRequest {})).await?;
    output::note(format!("It works once, until {}.", time(expires_ms)));
    format.print(&json!({"url": url, "expires_ms": expires_ms}), &url)
}
