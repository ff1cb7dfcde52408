//! Which fields a collection can be selected by.

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use roadstead_api::Result;
use roadstead_model::{Status, Str, Value};

use super::{CollectionRequest, FleetKind, FleetRequest};
use crate::mirror::entry::Encoder;

/// How long the members have to say whether their CRD declares a field.
const TIMEOUT: Duration = Duration::from_secs(5);
const CALLS_AT_ONCE: usize = 8;

impl FleetRequest {
    /// The `selectableFields` of a custom resource that the request selects on, which its mirror keeps from now on. 400
    /// for a field that is not selectable.
    pub(super) async fn custom_fields(&self, kind: &FleetKind, collection: &CollectionRequest) -> Result<Vec<Str>> {
        let tenure = self.tenure()?;
        let built_in = Encoder::new(&kind.api_resource, Vec::new());
        let is_custom =
            |field: &&str| !matches!(*field, "metadata.name" | "metadata.namespace") && !built_in.has_field(field);
        let mut fields: Vec<Str> = collection.selection.fields().filter(is_custom).map(Str::from).collect();
        fields.sort_unstable();
        fields.dedup();
        for field in &fields {
            if kind.strategy().is_some() {
                return Err(unsupported(field));
            }
            if tenure.mirrors.find(&kind.api_resource).is_some_and(|mirror| mirror.keeps_field(field)) {
                continue;
            }
            let declared = self.check_declared(kind, field).await;
            let mirror = tenure.mirror(&self.fleet, &kind.api_resource);
            if declared.is_err() {
                // What was last seen of an unreachable member may have it.
                let unreachable = self.permitted.iter().filter(|member| member.outage().is_some());
                join_all(unreachable.map(|member| mirror.settle(&self.fleet, member.name()))).await;
            }
            if !mirror.keeps_field(field) {
                declared?;
                mirror.keep_field(field)?;
            }
        }
        Ok(fields)
    }

    /// Succeeds as soon as one member's CRD declares the field.
    async fn check_declared(&self, kind: &FleetKind, field: &str) -> Result<()> {
        let declares = |crd: &Value| {
            let versions = crd.at("spec.versions").items().iter();
            let versions = versions.filter(|it| it["name"] == kind.api_resource.version.version.as_str());
            let mut declared = versions.flat_map(|version| version["selectableFields"].items());
            declared.any(|it| it["jsonPath"].str().strip_prefix('.') == Some(field))
        };
        let members = self.serving(kind);
        let reads: Vec<_> = members.iter().map(|member| self.fleet.read_crd(member, &kind.api_resource)).collect();
        let crds = stream::iter(reads).buffer_unordered(CALLS_AT_ONCE).take_until(tokio::time::sleep(TIMEOUT));
        let mut crds = std::pin::pin!(crds);
        let mut failure =
            Status::unavailable(format_args!("no cluster answers that could say if {field} is selectable"));
        while let Some(crd) = crds.next().await {
            match crd {
                Ok(crd) if declares(&crd) => return Ok(()),
                Err(unknown) if unknown.code >= 500 => {}
                _ => failure = unsupported(field),
            }
        }
        Err(failure)
    }
}

fn unsupported(field: &str) -> Status {
    Status::bad_request(format_args!("field label not supported: {field}"))
}
