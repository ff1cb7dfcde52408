//! POST `/virtual/NAMESPACE/NAME/import`. The cluster is not served yet, so this is a request to its host.

use std::pin::pin;

use http::Method;
use hyper::body::Incoming;
use roadstead_access::audit::RequestOrigin;
use roadstead_access::authz::Attributes;
use roadstead_api::{Result, VIRTUAL_CLUSTER_ANNOTATION};
use roadstead_model::{Status, json};
use roadstead_virtual::import::UPLOAD_PATH;
use roadstead_virtual::{Entry, VirtualClusters};

use super::{RequestContext, Router, impersonation};
use crate::reply::{self, Reply};
use crate::rest;

impl RequestContext<'_> {
    /// Whether a request for a virtual cluster is part of its import.
    pub(super) fn is_upload(&self) -> bool {
        self.head.method == Method::POST && self.route.path == UPLOAD_PATH
    }
}

impl Router {
    /// Answers a caller who may enter the cluster.
    pub(super) async fn answer_upload(
        &self,
        clusters: &VirtualClusters,
        entry: &Entry,
        context: &mut RequestContext<'_>,
        origin: impl FnOnce() -> RequestOrigin,
        body: Incoming,
    ) -> Result<Reply> {
        let RequestContext { head, route, call, seat, .. } = context;
        let (host, cluster) = (self.api(), &entry.cluster);
        let (namespace, name) = (cluster.namespace(), cluster.name());

        let asked =
            Attributes { verb: "create", subresource: "import", ..VirtualClusters::entry_attributes(namespace, name) };
        call.audit = host.audit_log().begin(entry.host_user.as_ref().unwrap_or(&entry.user), &asked, origin)?;
        if let Some(audit) = call.audit.as_mut() {
            Box::pin(audit.admitted()).await?;
        }
        call.annotate(VIRTUAL_CLUSTER_ANNOTATION, format!("{namespace}/{name}"));

        // A credential of the cluster's own stands for nobody on the host.
        let caller = entry.host_user.as_ref().ok_or_else(Status::unauthorized)?;
        let impersonation = match host.authorizer().wanted_user(&head.headers)? {
            Some(wanted) => Some(Box::pin(impersonation::authorize(host, caller, wanted, route)).await?),
            None => None,
        };
        call.act_as(caller, impersonation);
        clusters.check_upload(cluster, &call.user)?;

        *seat = self.virtual_seat(entry, route, false)?;
        let body = rest::body::read(body).await?;
        let class = host.work_class(true, (namespace, UPLOAD_PATH));
        let answer = class.write(pin!(clusters.upload(cluster, &body))).await?;
        Ok(reply::new(200, "application/json", json::to_vec(&answer)))
    }
}
