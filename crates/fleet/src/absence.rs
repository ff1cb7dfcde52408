//! What a member means by a 404 for a whole resource. It says the same whether the objects are gone or only the version
//! is.

use std::time::Duration;

use roadstead_api::Result;
use roadstead_model::{GroupVersion, Status, Value};
use roadstead_outbound::escape;

use crate::{ApiResource, Fleet, Member};

/// How long a member has to return a CRD.
const TIMEOUT: Duration = Duration::from_secs(2);

impl Member {
    /// The 400 for a request in a version that this member lacks. A 404 would say that the objects are gone.
    pub(crate) fn lacks_version(&self, wanted: &ApiResource, served: &GroupVersion) -> Status {
        let ApiResource { plural, version, .. } = wanted;
        let typed = wanted.typed_in(served);
        self.blame(Status::bad_request(format_args!(
            "it serves {plural} in {served}, and not in {version}: ask for {typed}"
        )))
    }
}

impl Fleet {
    /// The 400 for a member that has a resource only in a version from which the hub cannot convert.
    pub(crate) fn check_version(&self, member: &Member, wanted: &ApiResource) -> Result<()> {
        match member.discovery().other_version(wanted) {
            Some(other) if self.source(member, wanted).is_none() => Err(member.lacks_version(wanted, &other.version)),
            _ => Ok(()),
        }
    }

    /// Succeeds if a member that has answered 404 for a resource has no objects of it in any version.
    pub async fn confirm_absence(&self, member: &Member, wanted: &ApiResource) -> Result<()> {
        member.link.rediscover().await;
        if let Some(now) = self.member(member.name()) {
            self.check_version(&now, wanted)?;
        }
        // Discovery can lag, and does not show a CRD that serves no version.
        let crd = match self.read_crd(member, wanted).await {
            Err(failure) if matches!(failure.code, 403 | 404) => return Ok(()),
            outcome => outcome?,
        };
        let served = crd.at("spec.versions").items().iter().filter(|it| it["served"].is_true());
        let served: Vec<_> = served.map(|it| GroupVersion::new(&wanted.version.group, it["name"].str())).collect();
        Err(match served.first() {
            Some(other) if !served.contains(&wanted.version) => member.lacks_version(wanted, other),
            _ => member.blame(Status::unavailable(format_args!(
                "it has the CRD of {}, but does not serve them",
                wanted.plural
            ))),
        })
    }

    /// A resource's CustomResourceDefinition, read with the hub's own credential.
    pub(crate) async fn read_crd(&self, member: &Member, of: &ApiResource) -> Result<Value> {
        let name = format!("{}.{}", of.plural, of.version.group);
        let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}", escape(&name));
        self.call_within(member, TIMEOUT, member.client()?.get(&path)).await
    }
}
