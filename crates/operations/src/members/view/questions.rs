//! What a decision may want to know of a member, and the requests that find it out.
//!
//! The target, its pods and its revisions are read as the user. The rest is read with the hub's credential, as the
//! hub's own controller reads it without any right of the user's. What that credential may not read stays unknown.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::Request;
use http::header::DATE;
use roadstead_access::authz::Attributes;
use roadstead_api::Result;
use roadstead_control::pods::PODS;
use roadstead_fleet::ListPages;
use roadstead_model::time::Timestamp;
use roadstead_model::{Status, Str, Value, json, value};
use roadstead_outbound::{ApiClient, ApiError, escape, refusal};

use super::{MemberView, Reader};

/// How long a member has for one object, and for all the pages of a list.
const OBJECT_TIMEOUT: Duration = Duration::from_secs(10);
const LIST_TIMEOUT: Duration = Duration::from_secs(60);

const PAGE_SIZE: usize = 500;

/// How many objects of one list are kept.
const MAX_LISTED: usize = 10_000;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Question {
    /// The object itself, or null.
    Target,
    /// Whether the user has a right: its verb, group, version, resource, subresource, namespace and name.
    Right(Box<[Str; 7]>),
    /// The pods of the node with this name.
    PodsOn(Str),
    /// The ReplicaSets or ControllerRevisions of a workload.
    Revisions { plural: &'static str, labels: String, owner: Str },
    /// The metadata of an owner's dependents in a collection.
    Dependents { collection: String, owner: Str },
    /// The PodDisruptionBudgets of this namespace.
    Budgets(Str),
    /// The CustomResourceDefinition of this name.
    Definition(String),
    /// The object at this path, or an empty one if there is none.
    Background(String),
}

/// A question with its answer.
pub(super) struct Fact {
    pub question: Question,
    pub value: Value,
    /// The member's time, if the answer has told it.
    pub time: Option<Timestamp>,
}

impl Question {
    pub fn right(asked: &Attributes<'_>) -> Self {
        let Attributes { verb, group, version, resource, subresource, namespace, name, .. } = *asked;
        Self::Right(Box::new([verb, group, version, resource, subresource, namespace, name].map(Str::from)))
    }

    /// Whether its answer may be used for more than one look.
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::Right(_) | Self::Definition(_))
    }
}

impl MemberView {
    pub(super) async fn ask(&self, question: Question) -> Result<Fact> {
        let mut time = None;
        let value = match &question {
            Question::Target => {
                let (target, read_at) = self.read_target().await?;
                time = Some(read_at);
                target
            }
            Question::Right(right) => self.review(right).await?.into(),
            Question::PodsOn(node) => {
                let path = format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{}&limit={PAGE_SIZE}", escape(node));
                let asked = Attributes { verb: "list", version: "v1", resource: PODS, ..Attributes::default() };
                self.list_as_user(&asked, path, None).await?
            }
            Question::Revisions { plural, labels, owner } => {
                let namespace = self.object.namespace.as_str();
                let collection = format!("/apis/apps/v1/namespaces/{}/{plural}", escape(namespace));
                let path = format!("{collection}?labelSelector={}&limit={PAGE_SIZE}", escape(labels));
                let of_apps = Attributes { verb: "list", group: "apps", version: "v1", ..Attributes::default() };
                self.list_as_user(&Attributes { resource: plural, namespace, ..of_apps }, path, Some(owner)).await?
            }
            Question::Dependents { collection, owner } => {
                let pages = ListPages::new(self.member().client()?, format!("{collection}?limit={PAGE_SIZE}"));
                unless_hidden(self.list(pages.metadata_only(), Some(owner)).await)?
            }
            Question::Budgets(namespace) => {
                let collection = format!("/apis/policy/v1/namespaces/{}/poddisruptionbudgets", escape(namespace));
                let pages = ListPages::new(self.member().client()?, format!("{collection}?limit={PAGE_SIZE}"));
                unless_hidden(self.list(pages, None).await)?
            }
            Question::Definition(name) => {
                let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}", escape(name));
                unless_hidden(self.get(self.member().client()?, &path).await)?
            }
            Question::Background(path) => match self.get(self.member().client()?, path).await {
                Err(failure) if failure.is_not_found() => Value::object(),
                outcome => unless_hidden(outcome)?,
            },
        };
        Ok(Fact { question, value, time })
    }

    /// A client for a read in the user's name.
    pub fn client_for(&self, asked: &Attributes<'_>) -> Result<ApiClient> {
        self.fleet.client(self.member(), &self.user, asked)
    }

    /// Runs a call on the member. A call's future is large, and each layer that held it would take as much stack again.
    fn call<'a, T: Send + 'a>(
        &'a self,
        time_limit: Duration,
        call: impl Future<Output = Result<T, ApiError>> + Send + 'a,
    ) -> BoxFuture<'a, Result<T>> {
        Box::pin(self.fleet.call_within(self.member(), time_limit, Box::pin(call)))
    }

    pub async fn get(&self, client: &ApiClient, path: &str) -> Result<Value> {
        self.call(OBJECT_TIMEOUT, client.get(path)).await
    }

    async fn read_target(&self) -> Result<(Value, Timestamp)> {
        let as_user = async { self.read_target_with(&self.client_for(&self.object.attributes("get"))?).await };
        match as_user.await {
            Err(refusal) if refusal.code == 403 && self.reader == Reader::UserOrHub => {
                self.read_target_with(self.member().client()?).await
            }
            outcome => outcome,
        }
    }

    /// The target or null, and the member's time. A drain compares that with the times in pods, so the hub's would not do.
    async fn read_target_with(&self, client: &ApiClient) -> Result<(Value, Timestamp)> {
        let member = self.member();
        let request = Request::get(self.object.path()).body(Bytes::new()).map_err(Status::bad_request)?;
        let reply = self.call(OBJECT_TIMEOUT, client.send(request)).await?;
        let date = reply.headers().get(DATE).and_then(|date| parse_date(date.to_str().ok()?));
        let time = date.unwrap_or_else(|| self.fleet.api().now());

        if reply.status().is_success() {
            let target = json::parse_stored(reply.body()).ok().filter(|it| it.name() == self.object.name);
            let unusable = || member.blame(Status::new(502, "", "its answer is not the object that was asked for"));
            return Ok((target.ok_or_else(unusable)?, time));
        }
        let failure = member.blame(refusal(&reply));
        if !failure.is_not_found() {
            return Err(failure);
        }
        // The object may live on in another version.
        if failure.details["name"].is_zero() {
            Box::pin(self.fleet.confirm_absence(member, &self.object.resource)).await?;
        }
        Ok((Value::Null, time))
    }

    async fn review(&self, right: &[Str; 7]) -> Result<bool> {
        let [verb, group, version, resource, subresource, namespace, name] = right.each_ref().map(Str::as_str);
        let asked =
            Attributes { verb, group, version, resource, subresource, namespace, name, ..Attributes::default() };
        let attributes = value!({
            "verb": verb, "group": group, "version": version, "resource": resource, "subresource": subresource,
            "namespace": namespace, "name": name,
        });
        let review = value!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        });

        let client = self.client_for(&asked)?;
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        Ok(self.call(OBJECT_TIMEOUT, client.post(path, &review)).await?.at("status.allowed").is_true())
    }

    async fn list_as_user(&self, asked: &Attributes<'_>, path: String, owner: Option<&Str>) -> Result<Value> {
        let client = self.client_for(asked)?;
        self.list(ListPages::new(&client, path), owner).await
    }

    /// The items of a list; with an owner, only its dependents.
    async fn list(&self, mut pages: ListPages<'_>, owner: Option<&Str>) -> Result<Value> {
        let is_wanted = |item: &Value| {
            let mut owners = item.at("metadata.ownerReferences").items().iter();
            owner.is_none_or(|owner| owners.any(|reference| reference["uid"] == owner.as_str()))
        };
        let reading = async {
            let mut kept = Vec::new();
            while let Some(page) = Box::pin(pages.next()).await? {
                for mut item in page.into_iter().filter(is_wanted) {
                    item.take("metadata.managedFields");
                    kept.push(item);
                }
                if kept.len() > MAX_LISTED {
                    let why = format!("the target has more than {MAX_LISTED} pods, revisions or budgets");
                    return Err(ApiError::from(Status::too_large(why)));
                }
            }
            Ok(Value::from_iter(kept))
        };
        self.call(LIST_TIMEOUT, reading).await
    }
}

/// Null in place of what the member lacks, or keeps from the hub.
fn unless_hidden(outcome: Result<Value>) -> Result<Value> {
    match outcome {
        Err(failure) if matches!(failure.code, 403 | 404) => Ok(Value::Null),
        outcome => outcome,
    }
}

/// Reads the header `Date`.
fn parse_date(text: &str) -> Option<Timestamp> {
    Timestamp::strptime("%a, %d %b %Y %H:%M:%S %z", text.replace("GMT", "+0000")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_members_time_is_read_from_its_reply() {
        assert_eq!(parse_date("Sun, 06 Nov 1994 08:49:37 GMT"), "1994-11-06T08:49:37Z".parse().ok());
        assert_eq!(parse_date("soon"), None);
    }
}
