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

use super::Visit;
use crate::names::{self, CLUSTER_LABEL};
use crate::{Member, Offered, OfferedSubresource};

/// How long a definition's columns are used before they are read again.
const DEFINITION_AGE: Duration = Duration::from_secs(10);

const CLUSTER: Column =
    Column::text("Cluster", "The member that holds it.", Cell::Of(|it| it.label(CLUSTER_LABEL).into()));

/// One resource in one version.
pub struct Kind {
    pub(super) offered: Offered,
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

impl Kind {
    /// Whether its objects live in namespaces.
    pub fn is_namespaced(&self) -> bool {
        self.offered.namespaced
    }

    pub(super) fn group_kind(&self) -> GroupKind {
        GroupKind::new(&self.offered.version.group, &self.offered.kind)
    }

    pub(super) fn strategy(&self) -> Option<&'static dyn Strategy> {
        roadstead_kinds::strategy(&self.offered.version.group, &self.offered.version.version, &self.offered.kind)
    }
}

impl Visit {
    /// The resource at a place in the URL space. Kubernetes' own are known even if no member has said that it has them.
    /// `name` is that of the object in the path, if there is one.
    pub async fn kind(&self, group: &str, version: &str, plural: &str, name: &str) -> Result<Kind> {
        let offered_by = |member: &Member| member.offer().find(group, version, plural).cloned();
        let catalog = self.fleet.api().catalog();
        let builtin = || catalog.find(group, version, plural).filter(|it| it.form.is_builtin()).map(|it| offer_of(it));
        if let Some(offered) = self.permitted.iter().find_map(|it| offered_by(it)).or_else(builtin) {
            return Ok(Kind { offered });
        }
        self.fleet.rediscover().await;
        let members: Vec<_> = self.permitted.iter().filter_map(|it| self.fleet.member(it.name())).collect();
        if let Some(offered) = members.iter().find_map(|it| offered_by(it)) {
            return Ok(Kind { offered });
        }
        // A 404 would say that there is no such object.
        let wanted =
            Offered { version: GroupVersion::new(group, version), plural: plural.into(), ..Offered::default() };
        let cluster = names::split(name).map(|(_, cluster)| cluster);
        for member in members.iter().filter(|member| cluster.is_none_or(|cluster| member.name() == cluster)) {
            if !name.is_empty() || member.offer().resources().is_empty() {
                member.client().map(drop).or_else(|down| self.noting(member, Err(down)))?;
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
    pub async fn resource(&self, kind: &Kind, for_table: bool) -> Arc<Resource> {
        let mut resource = resource_of(&kind.offered);
        if for_table {
            let mut columns = match kind.strategy() {
                None if kind.offered.is_mirrored() => roadstead_kinds::custom::printer_columns(
                    self.definition(kind).await["additionalPrinterColumns"].items(),
                ),
                _ => resource.form.strategy.columns().to_vec(),
            };
            columns.insert(usize::from(columns.first().is_some_and(|it| it.format == "name")), CLUSTER);
            resource.form.strategy =
                StrategyRef::Shared(Arc::new(Shown { columns, own: resource.form.strategy.clone() }));
        }
        Arc::new(resource)
    }

    /// The version's entry in the CustomResourceDefinition of whichever member answers first; null if none does.
    async fn definition(&self, kind: &Kind) -> Value {
        let Ok(tenure) = self.tenure() else { return Value::Null };
        let (mirror, version) = (tenure.mirror(&self.fleet, &kind.offered), &kind.offered.version);
        let mut known = mirror.definition.lock().await;
        if known.as_ref().is_none_or(|(read, _)| read.elapsed() > DEFINITION_AGE) {
            let members = self.serving(kind);
            let reads = members.iter().take(3).map(|it| Box::pin(self.fleet.definition_in(it, &kind.offered)));
            let reads: Vec<_> = reads.collect();
            let read =
                if reads.is_empty() { None } else { select_ok(reads).await.ok().map(|(definition, _)| definition) };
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
    pub(super) fn serving(&self, kind: &Kind) -> Vec<Arc<Member>> {
        let Offered { version, plural, .. } = &kind.offered;
        let serves = |it: &&Arc<Member>| {
            it.outage().is_none() && it.offer().find(&version.group, &version.version, plural).is_some()
        };
        self.fleet.members().values().filter(serves).cloned().collect()
    }
}

pub(super) fn resource_of(offered: &Offered) -> Resource {
    let form = Form::builtin(&offered.version.group, &offered.version.version, &offered.kind);
    let below = |it: &OfferedSubresource| {
        let form = Form::builtin(&it.version.group, &it.version.version, &it.kind);
        Arc::new(Subresource::remote(&it.name, form, it.verbs.clone()))
    };
    let mut resource = Resource::remote(form, &offered.plural);
    if !offered.singular.is_empty() {
        resource.singular = offered.singular.clone();
    }
    (resource.namespaced, resource.verbs) = (offered.namespaced, offered.verbs.clone());
    (resource.short_names, resource.categories) = (offered.short_names.clone(), offered.categories.clone());
    resource.subresources = offered.subresources.iter().map(below).collect();
    resource
}

pub(super) fn offer_of(resource: &Resource) -> Offered {
    let below = |it: &Arc<Subresource>| OfferedSubresource {
        name: it.name.clone(),
        version: it.form.version.clone(),
        kind: it.form.kind.clone(),
        verbs: it.verbs.clone(),
    };
    Offered {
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
