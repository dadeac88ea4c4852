//! `up`, `guard` and `analyzer`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use callwarden_runtime::{Home, Tier, settings, telemetry};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

#[derive(clap::Args)]
pub struct GuardFlags {
    /// The policy file, reloaded when it changes [default: policy.yaml in the home folder, if it exists]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Alone {
    #[command(flatten)]
    guard: GuardFlags,
    /// Run in the background, with its log in guard.log in the home folder, and return once it is ready
    #[arg(long)]
    detach: bool,
    /// Leave the terminal and the process group of whoever started it
    #[arg(long, hide = true)]
    own_session: bool,
}

pub fn guard_settings(home: &Home, policy: Option<PathBuf>) -> Result<callwarden_guard::Settings> {
    let policy = policy.map(std::path::absolute).transpose()?.map(|path| path.display().to_string());
    settings::load(home, Tier::Guard, &[("policy", policy)])
}

/// Cancelled by SIGINT or SIGTERM.
pub fn stop_signal() -> Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // A limit on file size then fails the write, as a full disk does, and does not kill the process.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    let stop = CancellationToken::new();
    let trigger = stop.clone();
    tokio::spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        trigger.cancel();
    });
    Ok(stop)
}

pub async fn guard(home: &Home, Alone { guard: flags, detach, own_session }: Alone) -> Result<ExitCode> {
    if detach {
        let policy = flags.policy.map(std::path::absolute).transpose()?;
        anyhow::ensure!(
            policy.is_none() || home.holder(Tier::Guard).is_none(),
            "a guard is already running, under its own policy; end it with `callwarden stop`"
        );
        let flags: Vec<_> = policy.into_iter().flat_map(|policy| ["--policy".into(), policy.into()]).collect();
        crate::background::start(home, &guard_settings(home, None)?.socket(home), &flags)?;
        crate::output::note("The guard runs in the background. `callwarden stop` ends it.");
        return Ok(ExitCode::SUCCESS);
    }
    if own_session {
        rustix::process::setsid()?;
    }
    let (stop, settings) = (stop_signal()?, guard_settings(home, flags.policy)?);
    let _telemetry = telemetry::start("callwarden-guard", settings.metrics.listen.is_some())?;
    callwarden_guard::Server::start(home, settings).await?.run(stop).await?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(feature = "analyzer")]
pub async fn analyzer(home: &Home) -> Result<ExitCode> {
    let (stop, settings): (_, callwarden_analyzer::Settings) =
        (stop_signal()?, settings::load(home, Tier::Analyzer, &[])?);
    let _telemetry = telemetry::start("callwarden-analyzer", settings.metrics.listen.is_some())?;
    callwarden_analyzer::Server::start(home, settings).await?.run(stop).await?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(feature = "analyzer")]
pub async fn both(home: &Home, flags: GuardFlags, demo: bool) -> Result<ExitCode> {
    let (stop, guard_settings) = (stop_signal()?, guard_settings(home, flags.policy)?);
    let settings: callwarden_analyzer::Settings = settings::load(home, Tier::Analyzer, &[])?;
    let _telemetry =
        telemetry::start("callwarden", settings.metrics.listen.or(guard_settings.metrics.listen).is_some())?;
    let socket = guard_settings.socket(home);
    // The analyzer starts first, so that the guard finds its key and `status` knows to wait for both.
    let analyzer = callwarden_analyzer::Server::start(home, settings.with_console()).await?;
    let guard = callwarden_guard::Server::start(home, guard_settings).await?;
    crate::output::note(format!("Open the console: {}", analyzer.owners_link().await?));
    crate::output::note("The link works once, for ten minutes. `callwarden console` prints another.");
    let demo = async {
        if demo && let Some(Err(error)) = stop.run_until_cancelled(crate::analysis::demo::play(home, &socket)).await {
            crate::output::note(format!("The demo ended early: {error:#}"));
        }
        Ok(())
    };
    // The analyzer stops last, so that the guard can empty its spool.
    let drained = CancellationToken::new();
    let guard = async { guard.run(stop.clone()).await.inspect(|()| drained.cancel()) };
    tokio::try_join!(analyzer.run(drained.clone()), guard, demo)?;
    Ok(ExitCode::SUCCESS)
}
