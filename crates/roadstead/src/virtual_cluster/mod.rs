//! `roadstead virtual`: makes, resets and deletes virtual clusters, and points kubectl at them.

mod create;
pub mod host;
pub mod import;
mod kubeconfig;

use anyhow::Context;
use clap::{Args, Subcommand};
use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Value, value};

use self::host::HostedCluster;
use crate::client::{self, ConnectionFlags};
use crate::terminal::{remark, say};

pub const EXAMPLES: &str = r#"Examples:
  eval "$(roadstead virtual create demo --simulated-nodes 3)"
  roadstead virtual reset demo
  roadstead virtual delete demo"#;

#[derive(Subcommand)]
pub enum VirtualCommand {
    /// Make a virtual cluster, and print the line that points kubectl at it
    Create(Box<create::CreateFlags>),
    /// Print the line that points kubectl at a virtual cluster
    Kubeconfig(ClusterFlags),
    /// Take a virtual cluster back to how it was made
    Reset(ClusterFlags),
    /// Delete a virtual cluster with all that is in it, and its kubeconfig
    Delete(ClusterFlags),
}

/// Which virtual cluster, of which host.
#[derive(Args)]
pub struct ClusterFlags {
    /// The virtual cluster's name
    #[arg(value_parser = name)]
    name: String,

    /// Its namespace on the host [default: the context's, or that of the virtual cluster which the context is in]
    #[arg(short, long, value_parser = namespace)]
    namespace: Option<String>,

    #[command(flatten)]
    connection: ConnectionFlags,
}

fn name(text: &str) -> Result<String, &'static str> {
    if DNS_SUBDOMAIN.accepts(text) { Ok(text.into()) } else { Err("give lower-case letters, digits, '-' and '.'") }
}

fn namespace(text: &str) -> Result<String, &'static str> {
    if DNS_LABEL.accepts(text) { Ok(text.into()) } else { Err("give up to 63 lower-case letters, digits and '-'") }
}

pub fn run(command: &VirtualCommand) -> anyhow::Result<()> {
    client::block_on(async {
        match command {
            VirtualCommand::Create(flags) => create::create(flags).await,
            VirtualCommand::Kubeconfig(flags) => print_kubeconfig(&HostedCluster::of(flags)?).await,
            VirtualCommand::Reset(flags) => reset(&HostedCluster::of(flags)?).await,
            VirtualCommand::Delete(flags) => delete(&HostedCluster::of(flags)?).await,
        }
    })
}

async fn print_kubeconfig(cluster: &HostedCluster) -> anyhow::Result<()> {
    let api = &cluster.host.api;
    let found = match api.get(&cluster.object_path()).await {
        // A user may be let in without being allowed to read the object.
        Err(refusal) if refusal.code() == Some(403) => {
            cluster.require_entry().await?;
            let version = api.get(&format!("{}/version", cluster.inner_path())).await;
            version.map(|_| Value::Null)
        }
        found => found,
    };
    let object = found.map_err(|error| cluster.explain(error))?;

    if let Some(ready) = object.condition("Ready").filter(|ready| ready["status"] != "True") {
        remark(format_args!("warning: it is not ready: {}: {}", ready["reason"].str(), ready["message"].str()));
    }
    cluster.warn_without_entry().await;
    kubeconfig::export(cluster)
}

async fn reset(cluster: &HostedCluster) -> anyhow::Result<()> {
    let (path, body) = (format!("{}/reset", cluster.object_path()), value!({"metadata": {"name": &cluster.name}}));
    cluster.host.api.post(&path, &body).await.map_err(|error| cluster.explain(error))?;
    say(format_args!("virtualcluster/{} reset", cluster.name));
    Ok(())
}

async fn delete(cluster: &HostedCluster) -> anyhow::Result<()> {
    let deleted = cluster.host.api.delete(&cluster.object_path(), &Value::Null).await;
    let is_held = |object: &Value| object.is_deleting() && !object.at("metadata.finalizers").is_zero();
    if let Some(held) = deleted.as_ref().ok().filter(|object| is_held(object)) {
        let finalizers = held.at("metadata.finalizers").strs().collect::<Vec<_>>().join(", ");
        say(format_args!("virtualcluster/{} is served until its finalizers are removed: {finalizers}", cluster.name));
        return Ok(());
    }

    // One that has expired has left its kubeconfig behind.
    if deleted.as_ref().err().is_none_or(|error| error.code() == Some(404)) {
        kubeconfig::remove(cluster).context("cannot remove its kubeconfig")?;
    }
    deleted.map_err(|error| cluster.explain(error))?;
    say(format_args!("virtualcluster/{} deleted", cluster.name));
    Ok(())
}
