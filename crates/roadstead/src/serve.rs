//! `roadstead serve`.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Context;
use roadstead_server::{Config, Server};
use tokio::signal::unix::{SignalKind, signal};

use crate::flags::ServeFlags;
use crate::terminal::shell_word;

const SIGXFSZ: i32 = 25;

/// Serves until SIGTERM or SIGINT.
pub fn run(flags: ServeFlags) -> anyhow::Result<()> {
    flags.logging.install();
    let config = flags.into_config()?;
    let runtime = tokio::runtime::Runtime::new().context("cannot start threads")?;
    let outcome = runtime.block_on(serve(config));
    runtime.shutdown_background();
    outcome
}

async fn serve(config: Config) -> anyhow::Result<()> {
    // Caught before the start, so that an early signal also ends in an orderly shutdown.
    let mut terminate = signal(SignalKind::terminate()).context("cannot catch SIGTERM")?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot catch SIGINT")?;
    // A limit on the size of files then fails writes as a full disk does, rather than killing the server.
    let _too_large = signal(SignalKind::from_raw(SIGXFSZ)).context("cannot catch SIGXFSZ")?;
    let server = Server::start(config).await?;
    // Nobody needs to be reading.
    std::io::stdout().write_all(&export_line(server.kubeconfig())).ok();
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping");
    server.shutdown().await;
    Ok(())
}

/// The line for a POSIX shell.
fn export_line(kubeconfig: &Path) -> Vec<u8> {
    [b"export KUBECONFIG=", &shell_word(kubeconfig.as_os_str().as_bytes())[..], b"\n"].concat()
}
