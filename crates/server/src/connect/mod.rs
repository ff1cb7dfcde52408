//! The subresources that lead to another server: a pod's log and streams at its kubelet, and the three `proxy`.

mod kubelet;
mod links;
mod options;
mod pod;
mod port_forward;
mod proxy;
mod remote_command;
mod spdy;

use std::net::IpAddr;
use std::sync::Arc;

use http::Method;
use hyper::body::Incoming;
use roadstead_api::{Api, Result, Target};
use roadstead_model::{GroupResource, Status, Value};
use roadstead_outbound::{Client, Identity, Options};
use roadstead_store::{Record, Snapshot};

use self::kubelet::Kubelets;
use crate::reply::Reply;
use crate::rest::wrong_method;
use crate::route::{Route, Verb};
use crate::router::RequestContext;
use crate::{ConnectConfig, StartError};

pub(crate) struct StreamProxy {
    api: Api,
    clients: Arc<StreamClients>,
}

/// How kubelets and pods are called.
pub(crate) struct StreamClients {
    kubelets: Kubelets,
    /// The client for pods, and for a node's other ports. Nothing says whose certificates those would show.
    workloads: Client,
    allow_loopback_proxy: bool,
}

impl StreamClients {
    pub fn new(config: ConnectConfig) -> Result<Self, StartError> {
        let options = Options { insecure: true, allow_plain_http: true, http1_only: true, ..Options::default() };
        Ok(Self {
            workloads: Client::new(&options).expect("the options hold no certificate"),
            allow_loopback_proxy: config.allow_loopback_proxy,
            kubelets: Kubelets::new(config)?,
        })
    }

    /// Clients that show kubelets another certificate.
    pub fn showing(&self, identity: &Identity) -> Result<Self> {
        let kubelets = self.kubelets.showing(identity).map_err(Status::internal)?;
        Ok(Self { kubelets, workloads: self.workloads.clone(), allow_loopback_proxy: self.allow_loopback_proxy })
    }
}

impl StreamProxy {
    pub fn new(api: Api, clients: Arc<StreamClients>) -> Self {
        Self { api, clients }
    }

    /// Refuses a call that the server makes for no such cluster as this.
    fn check_outbound(&self) -> Result<()> {
        self.api.outbound().check().map_err(|barred| Status::new(403, "Forbidden", barred))
    }

    pub fn is_asked_for(route: &Route<'_>) -> bool {
        let is_ours = matches!(
            (&*route.resource, &*route.subresource),
            ("pods", "attach" | "exec" | "log" | "portforward") | ("nodes" | "pods" | "services", "proxy")
        );
        is_ours && route.group.is_empty()
    }

    /// Answers an authorized request.
    pub async fn answer(&self, context: &RequestContext<'_>, body: Incoming, caller: IpAddr) -> Result<Reply> {
        let route = context.route;
        let target = self.target(route).ok_or_else(Status::no_route)?;
        match (&*route.subresource, route.verb) {
            ("proxy", _) => self.proxy(context, &target, body, caller).await,
            _ if route.has_tail => Err(Status::no_route()),
            _ if context.head.method == Method::HEAD => Err(wrong_method()),
            ("log", Verb::Get) => self.log(context).await,
            ("attach" | "exec" | "portforward", Verb::Get | Verb::Create) => self.stream(context, &target).await,
            _ => Err(wrong_method()),
        }
    }

    fn target(&self, route: &Route<'_>) -> Option<Target> {
        let resource = self.api.catalog().find("", &route.version, &route.resource)?.clone();
        let fits = resource.namespaced != route.namespace.is_empty() && route.verb != Verb::Watch;
        fits.then(|| Target::new(resource, &route.namespace, &route.name).subresource(&route.subresource))?
    }
}

/// An object of the core group, or 404.
fn find<'a>(snapshot: &'a Snapshot, resource: &str, namespace: &str, name: &str) -> Result<&'a Record> {
    snapshot.find(resource, namespace, name).ok_or_else(|| Status::not_found(&GroupResource::new("", resource), name))
}

fn containers<'a>(pod: &'a Value, list: &str) -> &'a [Value] {
    pod["spec"][list].items()
}

fn authority(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
