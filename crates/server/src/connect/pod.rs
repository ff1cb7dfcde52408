//! `pods/log`, `exec`, `attach` and `portforward`.

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use http::{Response, Uri};
use roadstead_api::{Result, Target};
use roadstead_control::is_simulated;
use roadstead_model::time::{self, Timestamp};
use roadstead_model::{Gate, Status, Value};
use roadstead_outbound::{Relay, Relayed};
use roadstead_store::{Record, Snapshot, stored};

use super::kubelet::{read_refusal, upgraded_or_refused};
use super::options::{self, ATTACH, EXEC, LOG, PORT_FORWARD};
use super::{StreamProxy, authority, containers, find, port_forward, remote_command};
use crate::media;
use crate::reply::{self, Body, Reply};
use crate::router::RequestContext;
use crate::websocket::Handshake;

impl StreamProxy {
    pub(super) async fn log(&self, RequestContext { head, route, .. }: &RequestContext<'_>) -> Result<Reply> {
        // The log is plain text, but Kubernetes first looks for an encoding in which it could refuse.
        media::plain_encoding(&head.headers)?;
        let options = LOG.read(&route.query)?;
        options::validate_log(&route.name, &options)?;
        let (pod, node) = placed(&self.api.latest().await?, &route.namespace, &route.name)?;
        let container = container(&pod, options["container"].str())?;
        let node = match node {
            None => return Ok(reply::new(204, "text/plain", Bytes::new())),
            Some(node) if is_simulated(&node) => return Ok(simulated_log(&node, &options, self.api.now())),
            Some(node) => node,
        };
        let path = format!("containerLogs/{}/{}/{container}{}", pod.namespace(), pod.name(), LOG.write(&options));
        let mut relay = Relay::new(head, self.kubelet_url(&node, &path)?, Bytes::new());
        relay.headers_mut().clear();
        let is_trusting = options["insecureSkipTLSVerifyBackend"].is_true();
        let client = if is_trusting { &self.clients.kubelets.trusting } else { &self.clients.kubelets.client };
        let reply = self.clients.kubelets.call(client, relay).await?;
        if !reply.status().is_success() {
            return Err(refusal(reply).await.about("", "pods/log", pod.name()));
        }
        Ok(reply::new(200, "text/plain", Body::Stream(reply.into_body().map_err(Status::unavailable).boxed())))
    }

    pub(super) async fn stream(&self, context: &RequestContext<'_>, target: &Target) -> Result<Reply> {
        let RequestContext { head, route, call, .. } = context;
        let (verb, parameters) = match &*route.subresource {
            "attach" => ("attach", ATTACH),
            "exec" => ("exec", EXEC),
            _ => ("portForward", PORT_FORWARD),
        };
        let options = self.api.admit_connection(call, target, parameters.read(&route.query)?).await?;
        let (pod, node) = placed(&self.api.latest().await?, &route.namespace, &route.name)?;
        let (name, mut path) = (pod.name(), format!("{verb}/{}/{}", pod.namespace(), pod.name()));
        if route.subresource != "portforward" {
            path.extend(["/", container(&pod, options["container"].str())?]);
        }
        let node = node.ok_or_else(|| Status::bad_request(format_args!("pod {name} does not have a host assigned")))?;
        if is_simulated(&node) {
            return Err(Status::bad_request(simulated(&node)));
        }
        let url = self.kubelet_url(&node, &(path + &parameters.write(&options)))?;

        // These two kinds of WebSocket end here, unless the kubelet takes them. Every kubelet answers the older ones.
        if let Some(handshake) = Handshake::of(head)
            && !self.takes_websockets(&node)?
        {
            let tunnelled = port_forward::tunnelled(&handshake);
            if route.subresource == "portforward" && !tunnelled.is_empty() {
                return port_forward::tunnel(handshake, self.clients.kubelets.call_for_spdy(url, &tunnelled)).await;
            }
            if route.subresource != "portforward" && handshake.protocols().any(|it| it == remote_command::PROTOCOL) {
                let kubelet = self.clients.kubelets.call_for_spdy(url, &remote_command::KUBELET_PROTOCOLS);
                return Ok(remote_command::translate(handshake, &options, kubelet));
            }
        }
        let relay = Relay::new(head, url, Bytes::new());
        if !relay.is_upgrade() {
            return Err(Status::bad_request("Upgrade request required"));
        }
        self.clients.kubelets.call(&self.clients.kubelets.client, relay).await.and_then(upgraded_or_refused)
    }

    /// Whether a node has declared that its kubelet translates WebSockets for its runtime.
    fn takes_websockets(&self, node: &Record) -> Result<bool> {
        let (features, gate) = (self.api.features(), Gate::ExtendWebSocketsToKubelet);
        if !features.is_on(gate) || !features.is_on(Gate::NodeDeclaredFeatures) {
            return Ok(false);
        }
        Ok(stored::decode(node)?.at("status.declaredFeatures").strs().any(|declared| declared == gate.name()))
    }

    fn kubelet_url(&self, node: &Record, path: &str) -> Result<Uri> {
        self.check_outbound()?;
        let kubelet = self.clients.kubelets.locate(node)?;
        format!("https://{}/{path}", authority(&kubelet.host, kubelet.port)).parse().map_err(Status::bad_request)
    }
}

/// A pod, and its node if it is bound to one.
fn placed(snapshot: &Snapshot, namespace: &str, name: &str) -> Result<(Value, Option<Record>)> {
    let pod = find(snapshot, "pods", namespace, name)?;
    let node = pod.field("spec.nodeName").map(|node| find(snapshot, "nodes", "", node).cloned());
    Ok((stored::decode(pod)?, node.transpose()?))
}

/// The container that was asked for, or else the only one.
fn container<'a>(pod: &'a Value, asked: &str) -> Result<&'a str> {
    let all = ["initContainers", "containers", "ephemeralContainers"].into_iter().flat_map(|it| containers(pod, it));
    let (name, mut names) = (pod.name(), all.map(|container| container["name"].str()));
    match (asked, containers(pod, "containers")) {
        ("", [only]) => Ok(only["name"].str()),
        ("", _) => Err(Status::bad_request(format_args!(
            "a container name must be specified for pod {name}, choose one of: [{}]",
            names.collect::<Vec<_>>().join(" ")
        ))),
        _ => (names.find(|name| *name == asked))
            .ok_or_else(|| Status::bad_request(format_args!("container {asked} is not valid for pod {name}"))),
    }
}

fn simulated(node: &Record) -> String {
    format!("This pod is simulated: the node {} runs no containers.", node.key().name)
}

fn simulated_log(node: &Record, options: &Value, now: Timestamp) -> Reply {
    let mut line = simulated(node) + "\n";
    // Log viewers that ask for timestamps take the first word for one.
    if options["timestamps"].is_true() {
        line = format!("{} {line}", time::format_micro(now));
    }
    let limit = if options["tailLines"].as_int() == Some(0) { Some(0) } else { options["limitBytes"].as_int() };
    let mut bytes = line.into_bytes();
    bytes.truncate(limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX));
    reply::new(200, "text/plain", bytes)
}

async fn refusal(reply: Response<Relayed>) -> Status {
    let (code, reason) = match reply.status().as_u16() {
        400 => (400, "BadRequest"),
        401 => (401, "Unauthorized"),
        403 => (403, "Forbidden"),
        404 => (404, "NotFound"),
        code => (code.max(400), "InternalError"),
    };
    Status::new(code, reason, read_refusal(reply).await.trim())
}
