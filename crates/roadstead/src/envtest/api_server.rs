//! The binary under the name `kube-apiserver`.

use std::env::{self, VarError};

use anyhow::Context;
use clap::Parser;
use roadstead_server::{GIT_VERSION, Storage};

use super::{API_SERVER, etcd, parse_leniently};
use crate::flags::ServeFlags;
use crate::serve;

/// What deletes. The protection controllers are among them, as their finalizers would hold a namespace for good.
const CONTROLLERS: &str = "garbagecollector,namespace,pvc-protection,pv-protection,vac-protection,operation";

/// Roadstead, standing in for kube-apiserver under envtest. Flags that it lacks are ignored, with a warning.
///
/// ROADSTEAD_CONTROLLERS replaces the list of controllers, which by default has only those that delete.
/// ROADSTEAD_SIMULATED_NODES adds nodes.
#[derive(Parser)]
#[command(name = API_SERVER, version = GIT_VERSION, args_override_self = true)]
struct ApiServer {
    #[command(flatten)]
    serve: ServeFlags,
}

pub(super) fn run() -> anyhow::Result<()> {
    let defaults = vec![
        format!("--controllers={}", setting("ROADSTEAD_CONTROLLERS", CONTROLLERS)?),
        format!("--simulated-nodes={}", setting("ROADSTEAD_SIMULATED_NODES", "0")?),
    ];
    let ApiServer { serve: flags } = parse_leniently(defaults)?;
    flags.logging.install();
    let mut config = flags.into_config_without_home()?;
    serve::block_on(async {
        // With a real etcd, the store is kept in that.
        if let Storage::Etcd(options) = &config.storage
            && let Some(directory) = etcd::data_dir_of(&options.servers[0].to_string()).await
        {
            let own = directory.join(options.prefix.trim_matches('/').replace(['/', '.'], "-"));
            config.data_dir.get_or_insert(own);
            (config.storage, config.store.fsync) = (Storage::Embedded, false);
        }
        serve::serve(config).await
    })
}

fn setting(name: &str, default: &str) -> anyhow::Result<String> {
    match env::var(name) {
        Err(VarError::NotPresent) => Ok(default.into()),
        Ok(text) if text.is_empty() => Ok(default.into()),
        set => set.with_context(|| format!("cannot read {name}")),
    }
}
