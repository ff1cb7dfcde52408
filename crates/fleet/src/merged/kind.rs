//! A resource of the members, as the hub describes and presents it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_ok;
use roadstead_api::catalog::{Form, StrategyRef, Subresource};
use roadstead_api::{Resource, Result};
use roadstead_kinds::Strategy;
use roadstead_kinds::table::{Cell, Column};
use roadstead_model::{GroupKind, GroupVersion, Status, Value};
use tokio::time::Instant;

use super::FleetRequest;
use crate::names::{self, CLUSTER_LABEL};
use crate::{ApiResource, ApiSubresource, Member};

/// How long a CRD's printer columns are used before they are read again.
const CRD_MAX_AGE: Duration = Duration::from_secs(10);

const CLUSTER: Column =
    Column::text("Cluster", "The member that holds it.", Cell::Of(|it| it.label(CLUSTER_LABEL).into()));

/// One resource in one version.
pub struct FleetKind {
    pub(super) api_resource: ApiResource,
}

/// A kind's table with the cluster after the name.
struct Shown {
    columns: Vec<Column>,
    own: StrategyRef,
}

impl Strategy for Shown {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn row_conditions(&self, object: &Value) -> Value {
        self.own.row_conditions(object)
    }
}

impl FleetKind {
    /// Whether its objects live in namespaces.
    pub fn is_namespaced(&self) -> bool {
        self.api_resource.namespaced
    }

    pub(super) fn group_kind(&self) -> GroupKind {
        GroupKind::new(&self.api_resource.version.group, &self.api_resource.kind)
    }

    pub(super) fn strategy(&self) -> Option<&'static dyn Strategy> {
        roadstead_kinds::strategy(
            &self.api_resource.version.group,
            &self.api_resource.version.version,
            &self.api_resource.kind,
        )
    }
}

impl FleetRequest {
    /// The resource at a place in the URL space. Kubernetes' own are known even if no member has said that it has them.
    /// `name` is that of the object in the path, if there is one.
    pub async fn kind(&self, group: &str, version: &str, plural: &str, name: &str) -> Result<FleetKind> {
        let served_by = |member: &Member| member.discovery().find(group, version, plural).cloned();
        let catalog = self.fleet.api().catalog();
        let builtin =
            || catalog.find(group, version, plural).filter(|it| it.form.is_builtin()).map(|it| api_resource_of(it));
        if let Some(api_resource) = self.permitted.iter().find_map(|it| served_by(it)).or_else(builtin) {
            return Ok(FleetKind { api_resource });
        }
        self.fleet.rediscover().await;
        let members: Vec<_> = self.permitted.iter().filter_map(|it| self.fleet.member(it.name())).collect();
        if let Some(api_resource) = members.iter().find_map(|it| served_by(it)) {
            return Ok(FleetKind { api_resource });
        }
        // A 404 would say that there is no such object.
        let wanted =
            ApiResource { version: GroupVersion::new(group, version), plural: plural.into(), ..ApiResource::default() };
        let cluster = names::split(name).map(|(_, cluster)| cluster);
        for member in members.iter().filter(|member| cluster.is_none_or(|cluster| member.name() == cluster)) {
            if !name.is_empty() || member.discovery().resources().is_empty() {
                member.client().or_else(|outage| self.noting(member, Err(outage)))?;
            }
            if !name.is_empty() {
                self.fleet.check_version(member, &wanted)?;
            }
            if cluster.is_some() {
                self.fleet.confirm_absence(member, &wanted).await?;
            }
        }
        Err(Status::no_route())
    }

    /// What presents a kind's objects. The columns of a custom resource are looked up only `for_table`.
    pub async fn resource(&self, kind: &FleetKind, for_table: bool) -> Arc<Resource> {
        let mut resource = resource_of(&kind.api_resource);
        if for_table {
            let mut columns = match kind.strategy() {
                None if kind.api_resource.is_mirrored() => {
                    roadstead_kinds::custom::printer_columns(self.crd(kind).await["additionalPrinterColumns"].items())
                }
                _ => {
                    let plain = &*resource.form.strategy;
                    plain.variant(self.fleet.api().features()).unwrap_or(plain).columns().to_vec()
                }
            };
            columns.insert(usize::from(columns.first().is_some_and(|it| it.format == "name")), CLUSTER);
            resource.form.strategy =
                StrategyRef::Shared(Arc::new(Shown { columns, own: resource.form.strategy.clone() }));
        }
        Arc::new(resource)
    }

    /// The version's entry in the CustomResourceDefinition of whichever member answers first; null if none does.
    async fn crd(&self, kind: &FleetKind) -> Value {
        let Ok(tenure) = self.tenure() else { return Value::Null };
        let mirror = tenure.mirror(&self.fleet, &kind.api_resource);
        let version = &kind.api_resource.version;
        let mut known = mirror.crd.lock().await;
        if known.as_ref().is_none_or(|(read, _)| read.elapsed() > CRD_MAX_AGE) {
            let members = self.serving(kind);
            let reads = members.iter().take(3).map(|it| Box::pin(self.fleet.read_crd(it, &kind.api_resource)));
            let reads: Vec<_> = reads.collect();
            let read = if reads.is_empty() { None } else { select_ok(reads).await.ok().map(|(crd, _)| crd) };
            let entry = read.and_then(|it| {
                it.at("spec.versions").items().iter().find(|it| it["name"] == version.version.as_str()).cloned()
            });
            let mut entry = entry.or_else(|| Some(known.take()?.1)).unwrap_or_default();
            entry.take("schema");
            *known = Some((Instant::now(), entry));
        }
        known.as_ref().map(|(_, entry)| entry.clone()).unwrap_or_default()
    }

    /// The reachable members that serve a kind in its version.
    pub(super) fn serving(&self, kind: &FleetKind) -> Vec<Arc<Member>> {
        let ApiResource { version, plural, .. } = &kind.api_resource;
        let serves = |it: &&Arc<Member>| {
            it.outage().is_none() && it.discovery().find(&version.group, &version.version, plural).is_some()
        };
        self.fleet.members().values().filter(serves).cloned().collect()
    }
}

impl ApiResource {
    /// The same in the terms of the hub's own catalog.
    pub fn to_resource(&self) -> Resource {
        resource_of(self)
    }
}

pub(super) fn resource_of(api_resource: &ApiResource) -> Resource {
    let form = Form::builtin(&api_resource.version.group, &api_resource.version.version, &api_resource.kind);
    let below = |it: &ApiSubresource| {
        let form = Form::builtin(&it.version.group, &it.version.version, &it.kind);
        Arc::new(Subresource::remote(&it.name, form, it.verbs.clone()))
    };
    let mut resource = Resource::remote(form, &api_resource.plural);
    if !api_resource.singular.is_empty() {
        resource.singular = api_resource.singular.clone();
    }
    resource.namespaced = api_resource.namespaced;
    resource.verbs = api_resource.verbs.clone();
    resource.short_names = api_resource.short_names.clone();
    resource.categories = api_resource.categories.clone();
    resource.subresources = api_resource.subresources.iter().map(below).collect();
    resource
}

pub(super) fn api_resource_of(resource: &Resource) -> ApiResource {
    let below = |it: &Arc<Subresource>| ApiSubresource {
        name: it.name.clone(),
        version: it.form.version.clone(),
        kind: it.form.kind.clone(),
        verbs: it.verbs.clone(),
    };
    ApiResource {
        version: resource.form.version.clone(),
        plural: resource.name.resource.clone(),
        singular: resource.singular.clone(),
        kind: resource.form.kind.clone(),
        namespaced: resource.namespaced,
        verbs: resource.verbs.clone(),
        short_names: resource.short_names.clone(),
        categories: resource.categories.clone(),
        subresources: resource.subresources.iter().map(below).collect(),
    }
}
