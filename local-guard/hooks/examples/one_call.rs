//! The yardstick for `hook_speed`: the least that a program can do to make one gRPC call to a guard.
//!
//! `one_call SOCKET SESSION call|result ID < TEXT`, where the text is a call's arguments or its result.

use anyhow::{Result, bail, ensure};
use callwarden_proto::v1::guard_client::GuardClient;
use callwarden_proto::v1::{Call, CheckCallRequest, CheckResultRequest, ToolResult, Verdict};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Ok([_, socket, session, kind, id]) = <[String; 5]>::try_from(std::env::args().collect::<Vec<_>>()) else {
        bail!("usage: one_call SOCKET SESSION call|result ID < TEXT");
    };
    let text = std::io::read_to_string(std::io::stdin())?;
    let mut guard = GuardClient::connect(format!("unix://{socket}")).await?;
    if kind == "call" {
        let call = Some(Call { id, tool: "Bash".into(), arguments_json: text });
        let decision = guard.check_call(CheckCallRequest { session, call, ..Default::default() }).await?;
        ensure!(decision.get_ref().verdict() == Verdict::Allow, "the call was not allowed");
    } else {
        let result = Some(ToolResult { call_id: id, text, is_error: false });
        guard.check_result(CheckResultRequest { session, result }).await?;
    }
    Ok(())
}
