//! The way of a request to `/virtual/NAMESPACE/NAME`, up to where it is like any other.

use std::sync::Arc;

use http::HeaderValue;
use hyper::body::Incoming;
use roadstead_api::{Api, Result};
use roadstead_model::{Status, User};
use roadstead_virtual::{Credentials, Entry, Refusal, VirtualCluster, VirtualClusters, Visit};
use tokio_util::sync::CancellationToken;

use super::neighbours::{Neighbourhood, Turns};
use super::site::Site;
use super::{NOBODY, RequestContext, Router};
use crate::connect::{StreamClients, StreamProxy};
use crate::documents::{Documents, SharedDocuments};
use crate::fairness::Seat;
use crate::listener::Peer;
use crate::reply::Reply;
use crate::route::{Route, VirtualPath};
use crate::server_info::ServerInfo;
use crate::{aggregated_apis, audit};

/// The virtual clusters, and what their sites have in common.
pub(super) struct VirtualSites {
    pub clusters: VirtualClusters,
    pub documents: Arc<SharedDocuments>,
    pub stream_clients: Arc<StreamClients>,
    pub stopping: CancellationToken,
}

/// A request's hold on a virtual cluster, which stays awake for as long as this is kept.
pub(super) struct SiteVisit {
    kept: Arc<(Site, Turns)>,
    _visit: Visit,
}

impl SiteVisit {
    pub fn site(&self) -> &Site {
        &self.kept.0
    }

    fn turns(&self) -> &Turns {
        &self.kept.1
    }
}

impl VirtualSites {
    async fn visit(&self, cluster: &VirtualCluster, neighbourhood: &Neighbourhood) -> Result<SiteVisit> {
        let visit = self.clusters.visit(cluster).await?;
        let kept = visit.attachment(|api| Arc::new((self.site(api, cluster), neighbourhood.add()))).clone();
        Ok(SiteVisit { kept, _visit: visit })
    }

    fn site(&self, api: &Api, cluster: &VirtualCluster) -> Site {
        let (of_host, identity) = (self.stream_clients.clone(), cluster.keys().client_identity());
        let stream_proxy = move |api: &Api| Ok(StreamProxy::new(api.clone(), Arc::new(of_host.showing(&identity)?)));
        let server_info = ServerInfo::of_guest(api.clone(), cluster.setup(), self.stopping.clone());
        Site::new(
            api.clone(),
            server_info,
            Documents::sharing(api.clone(), self.documents.clone()),
            Box::new(stream_proxy),
        )
    }
}

impl Router {
    /// Answers a request for a virtual cluster. `visit` is set once the caller is inside.
    pub(super) async fn answer_virtual(
        &self,
        path: &VirtualPath,
        context: &mut RequestContext<'_>,
        visit: &mut Option<SiteVisit>,
        id: &HeaderValue,
        body: Incoming,
        peer: &Peer,
    ) -> Result<Reply> {
        let sites = self.virtual_sites.as_ref().ok_or_else(Status::no_route)?;
        let (head, route) = (context.head, context.route);
        let origin = || audit::origin(head, id, peer.address.ip());

        let credentials = Credentials { headers: &head.headers, certificate: &peer.certificate };
        let entered = sites.clusters.enter(path.namespace(), path.name(), credentials).await;
        if let Some(entry) = entered.as_ref().ok().filter(|_| context.is_upload()) {
            return Box::pin(self.answer_upload(&sites.clusters, entry, context, origin, body)).await;
        }
        let admitted = async {
            let entry = entered?;
            let refuse = |status| Refusal { status, host_user: entry.host_user.clone() };
            let inside = sites.visit(&entry.cluster, &self.neighbourhood).await.map_err(refuse)?;
            Ok((entry, inside))
        };
        let (entry, inside) = match admitted.await {
            Ok(admitted) => admitted,
            Err(Refusal { status, host_user }) => {
                let asked = VirtualClusters::entry_attributes(path.namespace(), path.name());
                context.call.audit =
                    self.api().audit_log().begin(host_user.as_ref().unwrap_or(&NOBODY), &asked, origin)?;
                return Err(status);
            }
        };

        let inside = &*visit.insert(inside);
        let site = inside.site();
        Self::identify(&site.api, context, Ok(entry.user.clone()), origin).await?;
        let aggregated_api = aggregated_apis::find(&site.api, route);
        context.seat = self.virtual_seat(&entry, route, aggregated_api.is_some())?;
        let is_write = !context.head.method.is_safe();
        context.shared_queue = self.neighbourhood.take_turn(inside.turns(), is_write).await;
        let answer = std::pin::pin!(site.answer(context, id, aggregated_api, body, peer.address.ip()));
        if is_write { self.neighbourhood.write(inside.turns(), answer).await } else { answer.await }
    }

    /// Takes a seat that counts against the cluster, and against its namespace on the host. Who the caller is inside
    /// makes no difference, since a cluster's administrator can be anyone there.
    pub(super) fn virtual_seat(&self, entry: &Entry, route: &Route<'_>, is_relayed: bool) -> Result<Option<Seat>> {
        if entry.host_user.as_ref().is_some_and(|user| user.is_in(User::MASTERS)) {
            return Ok(None);
        }
        self.seats_for(route, is_relayed).take_within(entry.cluster.namespace(), entry.cluster.uid()).map(Some)
    }
}
