//! `spec.from.cluster`: the server reads a member of its fleet, in the name of the cluster's creator.

use std::sync::Arc;
use std::time::Duration;

use roadstead_api::admission::Request;
use roadstead_api::{Api, Result};
use roadstead_fleet::{ApiResource, Fleet, Member, Members, proxy_attributes};
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_model::{FaultReason, Status, User, Value};
use roadstead_outbound::ApiClient;
use roadstead_store::stored;
use tokio::time::timeout;

use super::load::Loader;
use super::read::nearest_release;
use super::{ImportStage, Reader, Source};
use crate::requests::invalid;
use crate::{VirtualCluster, VirtualClusters};

const FIELD: &str = "spec.from.cluster";
const FLEET_IS_OFF: &str = "the fleet is switched off on this server";

/// How long a member has to answer. After a restart, the hub has yet to reach any.
const CONTACT_TIMEOUT: Duration = Duration::from_secs(15);

/// Checks that the caller may import this member, and makes its release the default of the new VirtualCluster.
pub(crate) fn check_member(request: &Request<'_>, object: &mut Value, name: &str) -> Result<()> {
    let fleet = Fleet::of(request.api).ok_or_else(|| invalid(object, FIELD, FaultReason::Invalid, FLEET_IS_OFF))?;
    // This comes first, so that a stranger does not learn which members there are.
    if let Err(refusal) = request.api.authorize(&request.call.user, &proxy_attributes("list", name)) {
        let why = format!("an import needs the right to list through the member's proxy: {refusal}");
        let forbidden = request.forbid(object, format_args!("{FIELD}: {why}"));
        return Err(forbidden.with_cause(FaultReason::Forbidden.as_str(), FIELD, why));
    }
    let record = request.snapshot.find(CLUSTERS, "", name);
    let record = record.ok_or_else(|| invalid(object, FIELD, FaultReason::NotFound, ""))?;

    let seen_here = fleet.member(name).and_then(|member| nearest_release(member.version()));
    let reported = nearest_release(stored::decode_lean(record)?.at("status.version").str());
    if let Some(release) = seen_here.or(reported) {
        object.set_default("spec.emulatedVersion", release.to_string());
    }
    Ok(())
}

/// A member, as one user of the hub may read it.
struct MemberSource {
    fleet: Fleet,
    member: Arc<Member>,
    user: Arc<User>,
}

impl MemberSource {
    async fn reach(host: &Api, name: &str, user: Arc<User>) -> Result<Self> {
        let fleet = Fleet::of(host).ok_or_else(|| Status::unavailable(FLEET_IS_OFF))?;
        host.authorize(&user, &proxy_attributes("list", name))?;

        let mut changes = fleet.changes();
        let answers = |members: &Members| members.get(name).is_some_and(|member| member.outage().is_none());
        timeout(CONTACT_TIMEOUT, async { changes.wait_for(answers).await.map(drop) }).await.ok();
        let member = fleet.member(name).ok_or_else(|| has_left(name))?;
        Ok(Self { fleet, member, user })
    }

    /// The member with its present credential and identity. A later one of the same name is another cluster.
    fn current(&self) -> Result<Arc<Member>> {
        let name = self.member.name();
        self.fleet.member(name).filter(|current| current.uid() == self.member.uid()).ok_or_else(|| has_left(name))
    }
}

impl Source for MemberSource {
    fn discovery_client(&self) -> Result<ApiClient> {
        self.current()?.client().cloned()
    }

    fn list_client(&self, resource: &ApiResource) -> Result<ApiClient> {
        self.fleet.client(&*self.current()?, &self.user, &resource.attributes("list", "", ""))
    }
}

fn has_left(name: &str) -> Status {
    Status::unavailable(format_args!("cluster {name:?} is no member of the fleet"))
}

impl VirtualClusters {
    /// Loads a member, from nothing. Returns the cluster, which is then to settle.
    pub(super) async fn read_member(
        &self,
        leader: &Api,
        cluster: &VirtualCluster,
        name: &str,
    ) -> Result<VirtualCluster> {
        let cluster = self.begin_again(leader, cluster).await?;
        let loader = Loader::open(self, &cluster, ImportStage::Loading).await?;
        let source = MemberSource::reach(leader, name, cluster.state().creator.clone()).await?;
        let notes = Reader::survey(source).await?.copy_to(&loader).await?;
        self.end_loading(leader, &cluster, &notes).await
    }
}
