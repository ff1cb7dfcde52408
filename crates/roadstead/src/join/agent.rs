//! `roadstead join --agent`: makes a Cluster wait for its agent, and prints that agent's kubeconfig.

use std::io::Write;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context as _, bail};
use clap::Args;
use http::Uri;
use roadstead_fleet::AgentToken;
use roadstead_kinds::roadstead::cluster::agent::{LIFETIME_SECONDS, dials_in};
use roadstead_model::{Value, value};
use roadstead_outbound::Context;

use super::enrolment::{CLUSTERS, Enrolment};
use super::{JoinFlags, clusters};
use crate::client::ServerConnection;
use crate::flags::duration;
use crate::terminal::remark;

#[derive(Args)]
#[command(next_help_heading = "Members that dial in")]
pub struct AgentJoinFlags {
    /// Print a kubeconfig for `roadstead agent`, which connects a member that the hub cannot reach
    #[arg(long, conflicts_with_all = ["from", "from_context", "timeout"])]
    agent: bool,

    /// The hub's address as the agent sees it [default: that in the hub's kubeconfig]
    #[arg(long, value_name = "URL", conflicts_with = "from")]
    hub_url: Option<String>,

    /// How long the agent's credential is good for unless it is renewed [default: 2160h, or what the member has]
    #[arg(long, value_name = "DURATION", value_parser = lifetime, conflicts_with = "from")]
    credential_lifetime: Option<Duration>,
}

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let lifetime = duration(text)?;
    let is_allowed = i64::try_from(lifetime.as_secs()).is_ok_and(|seconds| LIFETIME_SECONDS.contains(&seconds));
    if is_allowed { Ok(lifetime) } else { Err("give at least 5s, and at most 87600h") }
}

pub(super) async fn join(flags: &JoinFlags) -> anyhow::Result<()> {
    let name = flags.name.as_str();
    let own = flags.hub.context().context("the hub's kubeconfig")?;
    let token = AgentToken::generate(name);
    let server = flags.agent.hub_url.as_deref().unwrap_or(own.server());
    let for_agent = own.for_another_machine(server, &token.to_text()).context("--hub-url")?;

    let hub = ServerConnection::to(&own).context("the hub's kubeconfig")?;
    let clusters = clusters(&hub).await?;
    let present = clusters["items"].items().iter().find(|cluster| cluster.name() == name);
    if present.is_some_and(Value::is_deleting) {
        bail!("the member {name:?} is still being removed");
    }

    let mut wanted = value!({"metadata": {"name": name}, "spec": {"agent": {}}});
    flags.labels.iter().for_each(|(key, value)| wanted.set_label(key, value));
    wanted.set("spec.identity", flags.identity.map(|identity| format!("{identity:?}")));
    let seconds = flags.agent.credential_lifetime.map(|lifetime| lifetime.as_secs() as i64);
    wanted.set("spec.agent.credentialLifetimeSeconds", seconds);

    // The hash is tied to the Cluster's uid, so a new Cluster gets it in a second write.
    let uid = match present {
        Some(present) => present.uid().to_owned(),
        None => hub.api.post(CLUSTERS, &wanted).await.map_err(|error| hub.explain(error))?.uid().to_owned(),
    };
    wanted.set("spec.agent.credentialHash", token.hash(&uid));
    wanted.set("metadata.uid", uid);
    Enrolment { hub: &hub, wanted, present }.hand_to_agent().await?;

    let mut out = std::io::stdout();
    let printed = out.write_all(&for_agent.to_kubeconfig(name)).and_then(|()| out.flush());
    printed.context("cannot print the kubeconfig; join again for another")?;
    match present {
        Some(present) if dials_in(present) => {
            remark(format_args!("cluster/{name} updated: its earlier credential is revoked"))
        }
        Some(_) => remark(format_args!(
            "cluster/{name} updated: the hub no longer uses its earlier credential, which only the member can revoke"
        )),
        None => remark(format_args!("cluster/{name} joined: it is ready once `roadstead agent --hub FILE` runs")),
    }
    if is_loopback(&for_agent) {
        remark(format_args!("only an agent on this machine reaches {}; --hub-url gives another", for_agent.server()));
    }
    Ok(())
}

fn is_loopback(context: &Context) -> bool {
    let url: Uri = context.server().parse().unwrap_or_default();
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
