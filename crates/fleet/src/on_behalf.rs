//! What the hub needs to work in members for a user: finding the members, and writing to them.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, USER_AGENT};
use http::{Method, Request};
use roadstead_access::audit::RequestOrigin;
use roadstead_access::authz::Attributes;
use roadstead_api::{Call, Result};
use roadstead_model::{Selector, Status, Str, User, Value, json};
use roadstead_outbound::{escape, refusal};

use crate::access::proxy_attributes;
use crate::merged::check_segment;
use crate::{ApiResource, Fleet, Member, Selection};

/// An object of a member, under the member's own names.
#[derive(Clone)]
pub struct ObjectInMember {
    /// The member, as it was when the object was addressed.
    pub member: Arc<Member>,
    /// The object's resource, in a version that the member serves.
    pub resource: ApiResource,
    /// Its namespace, or `""`.
    pub namespace: Str,
    /// Its name.
    pub name: Str,
    /// The subresource through which it is read, or `""`.
    pub subresource: Str,
}

impl ObjectInMember {
    /// The object of this name. 400 if the name or the namespace would lead elsewhere in the member's paths.
    pub fn new(member: Arc<Member>, resource: ApiResource, namespace: &str, name: &str) -> Result<Self> {
        check_segment("name", name)?;
        if !namespace.is_empty() {
            check_segment("namespace", namespace)?;
        }
        Ok(Self { member, resource, namespace: namespace.into(), name: name.into(), subresource: Str::default() })
    }

    /// The same object, read through a subresource.
    #[must_use]
    pub fn through(self, subresource: &str) -> Self {
        Self { subresource: subresource.into(), ..self }
    }

    /// Its path on the member.
    pub fn path(&self) -> String {
        let path = self.resource.path(&self.namespace, &self.name);
        if self.subresource.is_empty() { path } else { format!("{path}/{}", escape(&self.subresource)) }
    }

    /// A verb on it, as authorization sees that.
    pub fn attributes<'a>(&'a self, verb: &'a str) -> Attributes<'a> {
        Attributes { subresource: &self.subresource, ..self.resource.attributes(verb, &self.namespace, &self.name) }
    }
}

/// The members that a selector chooses for a user.
pub struct ChosenMembers {
    /// Those that the user may reach with the verb, in the order of their names.
    pub permitted: Vec<Arc<Member>>,
    /// The names of those that the user may only look at.
    pub left_out: Vec<Str>,
    /// A sentence for each label or value in the selector that none of the user's clusters has.
    pub typos: Vec<String>,
}

/// A write to a member.
pub struct MemberWrite<'a> {
    /// The write as authorization and the audit log see it.
    pub asked: Attributes<'a>,
    /// The method.
    pub method: Method,
    /// The path on the member.
    pub path: &'a str,
    /// The body's media type, which is one of JSON's.
    pub content_type: &'a str,
    /// The body.
    pub body: &'a Value,
}

impl Member {
    /// Whether it is a Roadstead, and so obeys `?waitFor=`. Any other server would pass over the parameter.
    pub fn answers_waits(&self) -> bool {
        self.discovery().find("roadstead.dev", "v1", "manifestrequests").is_some()
    }
}

impl Fleet {
    /// The member of this name, once it has had a moment to answer. Only a user who has the verb on its
    /// `clusters/proxy` learns whether there is one: anybody else gets 403.
    pub async fn member_for(&self, user: &User, verb: &str, name: &str) -> Result<Option<Arc<Member>>> {
        self.api().authorize(user, &proxy_attributes(verb, name))?;
        Ok(self.tried_members().await.get(name).cloned())
    }

    /// The members that match a selector. Nothing in the answer depends on a member that the user may not reach, and
    /// one who may reach none with this verb gets 403.
    pub async fn members_for(&self, user: &User, verb: &str, selector: &Selector) -> Result<ChosenMembers> {
        let members = self.tried_members().await;
        let may = |verb, member: &Member| self.api().allows(user, &proxy_attributes(verb, member.name()));
        let (permitted, others): (Vec<_>, Vec<_>) = members.values().partition(|member| may(verb, member));
        if permitted.is_empty() {
            self.api().authorize(user, &proxy_attributes(verb, ""))?;
        }
        let visible: Vec<_> = others.into_iter().filter(|member| may("get", member)).collect();
        let known: Vec<&Member> = permitted.iter().chain(&visible).map(|member| &***member).collect();

        let selection = Selection::of_clusters(selector);
        let is_chosen = |member: &&Arc<Member>| selection.for_member(member).is_some();
        Ok(ChosenMembers {
            typos: selection.selector_warnings(&known),
            permitted: permitted.into_iter().filter(is_chosen).cloned().collect(),
            left_out: visible.into_iter().filter(is_chosen).map(|member| member.name.clone()).collect(),
        })
    }

    /// A resource of a member. If it is not known, the member is first asked again what it serves.
    pub async fn find_resource(
        &self,
        member: &Member,
        is_wanted: impl Fn(&ApiResource) -> bool,
    ) -> Result<Option<ApiResource>> {
        let find = |member: &Member| member.discovery().resources().iter().find(|it| is_wanted(it)).cloned();
        if let Some(resource) = find(member) {
            return Ok(Some(resource));
        }
        member.client()?;
        member.link.rediscover().await;
        Ok(self.member(member.name()).and_then(|member| find(&member)))
    }

    /// Makes a write as the call's user, and does not repeat it. It is authorized and audited as the same request
    /// through `/clusters/{name}` would be, and the member is told the audit id.
    pub async fn write(&self, member: &Member, mut call: Call, write: MemberWrite<'_>) -> Result<()> {
        let id = uuid::Uuid::new_v4().to_string();
        let origin = || RequestOrigin {
            id: id.clone(),
            uri: format!("/clusters/{}{}", member.name(), write.path),
            source_ips: Vec::new(),
            user_agent: call.manager.as_str().into(),
        };
        let caller = call.impersonator.as_ref().unwrap_or(&call.user);
        call.audit = self.api().audit_log().begin(caller, &write.asked, origin)?;
        if let Some(audit) = &mut call.audit {
            if call.impersonator.is_some() {
                audit.impersonates(&call.user);
            }
            audit.admitted().await?;
            audit.requested(write.body);
        }
        call.annotate("fleet.roadstead.dev/consulted", member.name());

        let outcome = self.send_write(member, &call, &id, &write).await;
        call.conclude(outcome.as_ref().copied());
        outcome.map(drop)
    }

    /// Returns the status code of a write that the member has accepted.
    async fn send_write(&self, member: &Member, call: &Call, id: &str, write: &MemberWrite<'_>) -> Result<u16> {
        let client = self.client(member, &call.user, &write.asked)?.without_retries();
        // The agent names the field manager.
        let request = Request::builder()
            .method(&write.method)
            .uri(write.path)
            .header(CONTENT_TYPE, write.content_type)
            .header(USER_AGENT, call.manager.as_str())
            .header("audit-id", id)
            .body(Bytes::from(json::to_vec(write.body)));
        let reply = self.call(member, Box::pin(client.send(request.map_err(Status::bad_request)?))).await?;
        if reply.status().is_success() { Ok(reply.status().as_u16()) } else { Err(member.blame(refusal(&reply))) }
    }
}
