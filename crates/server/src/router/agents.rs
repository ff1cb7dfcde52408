//! The paths for agents, and for the replicas that pass connections on to them.
//!
//! Only these know an agent's credential. To the rest of the server it is a token that nobody has issued, so no role,
//! binding or webhook can give it a right.

use std::sync::Arc;

use http::request::Parts;
use http::{HeaderValue, Method};
use hyper_util::rt::TokioIo;
use roadstead_api::Result;
use roadstead_fleet::{AGENT_CREDENTIAL_PATH, AGENT_PROCESS_HEADER, AGENT_TUNNEL_PATH, Fleet};
use roadstead_model::{Status, json};
use roadstead_outbound::{TUNNEL_PROTOCOL, TunnelSocket};

use super::{NOBODY, RequestContext, Router};
use crate::listener::Peer;
use crate::replicas::{RELAY_PATH, Replicas};
use crate::reply::{self, Reply};
use crate::route::{Mount, Route};
use crate::websocket::Handshake;
use crate::{audit, media, rest};

/// What a request for one of these paths wants.
pub(super) enum AgentRequest {
    Tunnel(Fleet),
    Credential(Fleet),
    Relay(Arc<Replicas>),
}

impl Router {
    /// `None` for any other path, and if the fleet is switched off.
    pub(super) fn agent_request(&self, route: &Route<'_>, peer: &Peer) -> Option<AgentRequest> {
        match &*route.path {
            _ if route.mount != Mount::Hub => None,
            AGENT_TUNNEL_PATH => Fleet::of(self.api()).map(AgentRequest::Tunnel),
            AGENT_CREDENTIAL_PATH => Fleet::of(self.api()).map(AgentRequest::Credential),
            RELAY_PATH if peer.replica.is_some() => self.replicas.clone().map(AgentRequest::Relay),
            _ => None,
        }
    }

    pub(super) async fn answer_agent(
        &self,
        request: AgentRequest,
        RequestContext { head, route, call, .. }: &mut RequestContext<'_>,
        id: &HeaderValue,
        peer: &Peer,
    ) -> Result<Reply> {
        let fleet = match &request {
            AgentRequest::Tunnel(fleet) | AgentRequest::Credential(fleet) => fleet,
            AgentRequest::Relay(replicas) => {
                replicas.require_replica(peer).await?;
                let replicas = replicas.clone();
                return open_tunnel(head, |socket| replicas.serve_agents(socket));
            }
        };

        let agent = fleet.authenticate_agent(&head.headers).await;
        let user = agent.as_ref().map_or_else(|_| NOBODY.clone(), |agent| agent.user());
        let origin = || audit::origin(head, id, peer.address.ip());
        call.audit = self.api().audit_log().begin(&user, &route.attributes(), origin)?;
        if let Some(audit) = &mut call.audit {
            audit.admitted().await?;
        }
        let agent = agent?;
        call.act_as(&user, None);

        if let AgentRequest::Credential(_) = request {
            if head.method != Method::POST {
                return Err(rest::wrong_method());
            }
            return Ok(reply::new(200, "application/json", json::to_vec(&agent.renew())));
        }
        if let Some(replicas) = &self.replicas {
            replicas.note_agent(peer);
        }
        let session = agent.begin_session(media::text(head.headers.get(AGENT_PROCESS_HEADER)))?;
        open_tunnel(head, |socket| session.run(socket))
    }
}

fn open_tunnel<F>(head: &Parts, session: impl FnOnce(TunnelSocket) -> F + Send + 'static) -> Result<Reply>
where
    F: Future<Output = ()> + Send + 'static,
{
    let handshake = Handshake::of(head).filter(|it| it.protocols().any(|offered| offered == TUNNEL_PROTOCOL));
    let Some(handshake) = handshake else {
        return Err(Status::bad_request(format_args!(
            "a tunnel is a WebSocket with the subprotocol {TUNNEL_PROTOCOL}, and a proxy on the way must pass that on"
        )));
    };
    if let Some(fault) = handshake.fault() {
        return Ok(fault);
    }
    Ok(handshake.switch(Some(TUNNEL_PROTOCOL), |connection| async move {
        session(TunnelSocket::accepted(TokioIo::new(connection))).await;
        Ok(())
    }))
}
