//! SelfSubjectReviews, SelfSubjectAccessReviews and SelfSubjectRulesReviews. A caller may do through `/fleet` what
//! every member allows.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use http::HeaderMap;
use roadstead_access::authz::Attributes;
use roadstead_access::identities::as_others_see;
use roadstead_api::{Call, Result};
use roadstead_model::{Status, Value, value};

use super::FleetRequest;
use crate::{Fleet, IdentityMode, Member, names};

const TIMEOUT: Duration = Duration::from_secs(5);

/// Whether a resource is one of the three reviews that need no right but to look at a member.
pub fn is_own_review(group: &str, plural: &str) -> bool {
    matches!(
        (group, plural),
        ("authentication.k8s.io", "selfsubjectreviews")
            | ("authorization.k8s.io", "selfsubjectaccessreviews" | "selfsubjectrulesreviews")
    )
}

impl Fleet {
    /// Begins a self-subject review under `/clusters/{name}`, if the hub has to answer it. That is so with a shared
    /// identity, where the member would describe the credential and not the caller.
    pub async fn begin_review(&self, call: &Call, cluster: &str) -> Option<FleetRequest> {
        let mut request = match self.begin_request(call, "create", HeaderMap::new()).await {
            Ok(request) if request.named(cluster).is_ok() => request,
            _ => self.begin_request(call, "get", HeaderMap::new()).await.ok()?,
        };
        let member = request.named(cluster).ok().filter(|member| member.identity() == IdentityMode::Shared)?.clone();
        request.permitted = vec![member];
        request.is_direct = true;
        Some(request)
    }
}

impl FleetRequest {
    /// Fills in the status of a self-subject review.
    pub async fn review(&self, plural: &str, mut review: Value) -> Result<Value> {
        let status = match plural {
            "selfsubjectaccessreviews" => self.review_access(review["spec"].clone()).await?,
            "selfsubjectrulesreviews" => self.review_rules(&review["spec"]).await,
            _ if self.is_direct => value!({"userInfo": self.user.to_value()}),
            _ => value!({"userInfo": as_others_see(&self.user).to_value()}),
        };
        review.set("status", status);
        Ok(review)
    }

    /// Answers a SelfSubjectAccessReview. If the name or the namespace in it has a cluster, only that member is asked.
    async fn review_access(&self, mut spec: Value) -> Result<Value> {
        let members = match self.take_cluster(&mut spec)? {
            Some(member) => vec![member],
            None => self.permitted.clone(),
        };
        let of = spec.get("resourceAttributes").or(spec.get("nonResourceAttributes"));
        let of = of.ok_or_else(|| Status::unprocessable("spec needs resourceAttributes or nonResourceAttributes"))?;
        let [verb, group, version, resource, subresource, namespace, name, path] =
            ["verb", "group", "version", "resource", "subresource", "namespace", "name", "path"]
                .map(|part| of[part].str());
        let asked =
            Attributes { verb, group, version, resource, subresource, namespace, name, path, ..Attributes::default() };
        let decide = async |member: &Member| {
            self.fleet.authorize(member, &self.user, &asked)?;
            let status = self.ask(member, "SelfSubjectAccessReview", &spec).await?;
            match member.identity() {
                _ if status["allowed"].is_true() => Ok(()),
                IdentityMode::Caller => Err(member.blame(asked.refusal(&self.user))),
                IdentityMode::Shared => {
                    Err(member.blame(Status::new(403, "Forbidden", "its shared credential may not do that")))
                }
            }
        };
        let decisions = join_all(members.iter().map(|member| decide(member))).await;
        let refusals = members.iter().zip(decisions).filter_map(|(member, access)| self.noting(member, access).err());
        let reasons: Vec<_> = refusals.take(super::MAX_NAMED).map(|refusal| refusal.to_string()).collect();
        let reason = if members.is_empty() { "the fleet has no members".into() } else { reasons.join("; ") };
        Ok(value!({"allowed": reason.is_empty(), "reason": Some(reason).filter(|it| !it.is_empty())}))
    }

    /// Takes the cluster off the name and the namespace in a review, and returns its member.
    fn take_cluster(&self, spec: &mut Value) -> Result<Option<Arc<Member>>> {
        let Some(of) = spec.get_mut("resourceAttributes").filter(|_| !self.is_direct) else { return Ok(None) };
        let given = of.clone();
        let name = names::split_of(given["group"].str(), given["resource"].str(), given["name"].str());

        let mut found: Option<Arc<Member>> = None;
        for (field, parts) in [("name", name), ("namespace", names::split(given["namespace"].str()))] {
            let Some((bare, cluster)) = parts else { continue };
            if found.as_ref().is_some_and(|member| member.name() != cluster) {
                return Err(Status::bad_request("the name and the namespace are in different clusters"));
            }
            found = Some(self.named(cluster)?.clone());
            of.set(field, bare);
        }
        Ok(found)
    }

    /// Answers a SelfSubjectRulesReview with the rules that every member lists in the same words.
    async fn review_rules(&self, spec: &Value) -> Value {
        let ask = async |member: &Member| match member.identity() {
            IdentityMode::Caller => self.noting(member, self.ask(member, "SelfSubjectRulesReview", spec).await),
            IdentityMode::Shared => Err(member.blame(Status::not_implemented("the hub's rules decide for it"))),
        };
        let answers = join_all(self.permitted.iter().map(|member| ask(member))).await;
        let failures: Vec<_> = answers.iter().filter_map(|answer| Some(answer.as_ref().err()?.to_string())).collect();
        let statuses: Vec<_> = answers.iter().flatten().collect();
        let common = |field: &str| -> Value {
            let first = statuses.first().map_or(&[][..], |status| status[field].items());
            first.iter().filter(|rule| statuses.iter().all(|status| status[field].items().contains(rule))).collect()
        };
        let differs = statuses.windows(2).any(|pair| pair[0] != pair[1]);
        value!({
            "resourceRules": common("resourceRules"),
            "nonResourceRules": common("nonResourceRules"),
            "incomplete": differs || !failures.is_empty() || statuses.iter().any(|status| status["incomplete"].is_true()),
            "evaluationError": Some(failures.join("; ")).filter(|it| !it.is_empty()),
        })
    }

    async fn ask(&self, member: &Member, kind: &str, spec: &Value) -> Result<Value> {
        let client = match member.identity() {
            IdentityMode::Caller => member.client()?.acting_as(as_others_see(&self.user)),
            IdentityMode::Shared => member.client()?.clone(),
        };
        let path = format!("/apis/authorization.k8s.io/v1/{}s", kind.to_lowercase());
        let review = value!({"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec});
        Ok(self.fleet.call_within(member, TIMEOUT, client.post(&path, &review)).await?.take("status"))
    }
}
