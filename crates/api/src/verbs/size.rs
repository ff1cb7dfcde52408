//! The limit on the size of an object, and the priority of its write when the storage quota is nearly used up.

use roadstead_model::{Status, Value, protobuf};
use roadstead_store::{Key, Payload, Priority, Record};

use crate::{Attempt, MAX_OBJECT_BYTES, Result};

/// How far an object that is being deleted may pass the size limit, to hold its deletion metadata and what controllers
/// add.
const DELETION_ALLOWANCE: usize = 64 << 10;

/// How many control characters are counted as one byte each, as in the protobuf that kube-apiserver stores, although
/// they take six in JSON. This many fill a ConfigMap.
const FREE_ESCAPES: usize = 1 << 20;

/// A write that adds more bytes than this has ordinary priority, whatever its object is.
const MAX_FAVOURED_GROWTH: usize = 16 << 10;

/// An update that takes something away may still add this much, for the entry of a new field manager.
const INCIDENTAL_GROWTH: usize = 512;

/// About what the key and the transaction add to an object on its way to etcd.
const ETCD_OVERHEAD: usize = 256;

/// The largest message that kube-apiserver sends to etcd, whatever etcd would take.
const GRPC_MAX_BYTES: usize = 2 << 20;

const MANAGED_FIELDS: &str = "metadata.managedFields";

const PODS: &str = "pods";
const EVENTS: &str = "events";
const LEASES: &str = "leases.coordination.k8s.io";

fn size(payload: &Payload) -> usize {
    payload.body().len() + payload.hidden().len()
}

/// Refuses an object that grows beyond the size limit, unless that is needed to delete it.
pub(super) fn check(old: Option<&Record>, new: &Payload) -> Result<()> {
    let allowance = if new.is_deleting() { DELETION_ALLOWANCE } else { 0 };
    let limit = (MAX_OBJECT_BYTES + allowance).max(old.map_or(0, |old| size(old)));
    let escapes = || new.body().windows(4).filter(|window| window == br"\u00").take(FREE_ESCAPES).count();
    if size(new) > limit && size(new).saturating_sub(5 * escapes()) > MAX_OBJECT_BYTES + allowance {
        return Err(Status::too_large(format_args!("the object would pass the limit of {MAX_OBJECT_BYTES} bytes")));
    }
    Ok(())
}

impl Attempt<'_> {
    /// Encodes the object of a create or an update. If it is too large, it loses its managed fields, as it does in
    /// kube-apiserver. The object of somebody who applies keeps them, since the next apply depends on them.
    pub(super) async fn encode_to_fit(&self, object: &mut Value, old: Option<&Record>) -> Result<Payload> {
        let resource = &self.target.resource;
        let payload = resource.encode_over(object, old).await?;
        let is_own_apply =
            |entry: &Value| entry["operation"].str() == "Apply" && entry["manager"].str() == self.call.manager;
        let fits = check(old, &payload).is_ok() && self.check_etcd_size(&payload).is_ok();
        if fits || object.at(MANAGED_FIELDS).items().iter().any(is_own_apply) {
            return Ok(payload);
        }
        object.take(MANAGED_FIELDS);
        Box::pin(resource.encode_over(object, old)).await
    }

    /// Under envtest, refuses what etcd would not take from kube-apiserver, with its code and its words.
    pub(super) fn check_etcd_size(&self, payload: &Payload) -> Result<()> {
        let Some(limit) = self.api.settings().etcd_max_request_bytes else { return Ok(()) };
        let mut size = payload.body().len();
        if size + ETCD_OVERHEAD <= limit.min(GRPC_MAX_BYTES) {
            return Ok(());
        }
        // kube-apiserver stores built-in kinds in protobuf, which is smaller.
        let mut message = Vec::new();
        let shape = &self.target.resource.stored_form().shape;
        if self.target.resource.schema.is_none()
            && str::from_utf8(payload.body()).is_ok_and(|json| protobuf::transcode(shape, json, &mut message))
        {
            size = message.len();
        }
        let refusal = match size + ETCD_OVERHEAD {
            size if size > GRPC_MAX_BYTES => format!(
                "rpc error: code = ResourceExhausted desc = trying to send message larger than max \
                 ({size} vs. {GRPC_MAX_BYTES})"
            ),
            size if size > limit => "etcdserver: request is too large".into(),
            _ => return Ok(()),
        };
        Err(Status::new(500, "", refusal))
    }
}

/// The priority of a create or an update.
///
/// A runaway workload makes pods without number. What is written about them ranks below the rest, so that it leaves room
/// for the condition and the Event that say why the workload has stopped.
pub(super) fn priority(key: &Key, subresource: &str, old: Option<&Record>, new: &Payload) -> Priority {
    let growth = size(new).saturating_sub(old.map_or(0, |old| size(old)));
    if growth > MAX_FAVOURED_GROWTH {
        return Priority::Ordinary;
    }
    let is_report = subresource == "status";
    let is_incidental = old.is_some() && growth <= INCIDENTAL_GROWTH;

    match key.resource.as_str() {
        _ if new.is_deleting() => Priority::Vital,
        LEASES => Priority::Vital,
        EVENTS if new.field("type") != Some("Warning") => Priority::Ordinary,
        EVENTS if new.field("involvedObject.kind") == Some("Pod") => Priority::Progress,
        EVENTS => Priority::Vital,
        PODS if is_report || is_incidental => Priority::Progress,
        _ if is_report || is_incidental => Priority::Vital,
        _ => Priority::Ordinary,
    }
}
