//! An agent's tunnel, from its call to its end.

use std::sync::Arc;
use std::time::Duration;

use roadstead_api::Result;
use roadstead_model::{Status, Str};
use roadstead_outbound::{Tunnel, TunnelSocket};
use tokio::sync::watch;
use tokio::time::Instant;

use super::{AgentToken, AuthenticatedAgent, location};
use crate::Fleet;

/// How long a tunnel that leads to the wrong cluster is kept.
const DISMISSAL_AGE: Duration = Duration::from_secs(10);

/// The tunnel that a Cluster has to this replica, if it has one.
pub(super) type TunnelSlot = watch::Sender<Option<Arc<OpenTunnel>>>;

pub(super) struct OpenTunnel {
    pub tunnel: Tunnel,
    /// What the agent has opened it with.
    pub token: AgentToken,
    /// What the agent calls its process.
    process: Str,
    opened: Instant,
}

/// An agent that may open its tunnel.
pub struct AgentSession {
    agent: AuthenticatedAgent,
    slot: Arc<TunnelSlot>,
    process: Str,
}

impl AuthenticatedAgent {
    /// Lets the agent open its tunnel, or answers 409 while another process has one. If the newcomer won, two agents
    /// would keep breaking each other's watches and terminals.
    pub fn begin_session(self, process: &str) -> Result<AgentSession> {
        let slot = self.fleet.0.agents.slot(&self.cluster_uid);
        if slot.borrow().as_ref().is_some_and(|open| open.process != process) {
            let why = format!("another agent of cluster {:?} is connected", self.cluster());
            return Err(Status::new(409, "Conflict", why));
        }
        Ok(AgentSession { agent: self, slot, process: process.into() })
    }
}

impl AgentSession {
    /// Offers the tunnel to the hub until it fails, is revoked or is replaced.
    pub async fn run(self, socket: TunnelSocket) {
        let Self { agent, slot, process } = self;
        let Ok((tunnel, working)) = Tunnel::over(socket).await else { return };
        let own = Arc::new(OpenTunnel { tunnel, token: agent.token.clone(), process, opened: Instant::now() });
        let is_own = |open: &Option<Arc<OpenTunnel>>| open.as_ref().is_some_and(|open| Arc::ptr_eq(open, &own));
        slot.send_replace(Some(own.clone()));
        tracing::info!(cluster = %agent.cluster(), "its agent has connected");

        let api = agent.fleet.api();
        let replaced = async { slot.subscribe().wait_for(|open| !is_own(open)).await.map(drop) };
        let mut announcement = None;
        let cause = tokio::select! {
            biased;
            () = api.until_shut_down() => return,
            () = agent.revoked() => "its credential was revoked".to_owned(),
            _ = replaced => "its tunnel was replaced, or leads to the wrong cluster".to_owned(),
            never = location::announce(&agent, &mut announcement) => match never {},
            failure = working => failure.to_string(),
        };

        slot.send_if_modified(|open| is_own(open) && open.take().is_some());
        tracing::info!(cluster = %agent.cluster(), "its agent is disconnected: {cause:?}");
        if let Some(revision) = announcement {
            location::withdraw(api, agent.cluster(), revision).await;
        }
    }
}

impl Fleet {
    /// Ends a tunnel that leads to the wrong cluster, so that its agent makes new connections to the member, and another
    /// agent gets its turn.
    pub(crate) fn dismiss_agent(&self, cluster_uid: &str) {
        if let Some(slot) = self.0.agents.find(cluster_uid) {
            slot.send_if_modified(|open| open.take_if(|open| open.opened.elapsed() > DISMISSAL_AGE).is_some());
        }
    }
}
