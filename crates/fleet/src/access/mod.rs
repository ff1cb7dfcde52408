//! Who may reach a member, and as whom.

mod decisions;
mod review;

use roadstead_access::authz::Attributes;
use roadstead_access::identities::as_others_see;
use roadstead_api::Result;
use roadstead_model::{Status, User};
use roadstead_outbound::ApiClient;

pub(crate) use self::decisions::DecisionCache;
pub(crate) use self::review::{AccessDecision, Recency};
use crate::{Fleet, IdentityMode, Member};

const RBAC: &str = "rbac.authorization.k8s.io";
const CERTIFICATES: &str = "certificates.k8s.io";
const ROADSTEAD: &str = "roadstead.dev";

impl Fleet {
    /// A client for doing `asked` on a member in a user's name: 403 unless the hub [allows](Self::authorize) it, and
    /// 503 if the member is unreachable. Use it for nothing but what was asked.
    pub fn client(&self, member: &Member, user: &User, asked: &Attributes<'_>) -> Result<ApiClient> {
        self.authorize(member, user, asked)?;
        let client = member.client()?;
        Ok(match member.identity {
            IdentityMode::Caller => client.acting_as(as_others_see(user)),
            IdentityMode::Shared => client.clone(),
        })
    }

    /// The hub's part of the decision: the verb on `clusters/proxy` and, where the member cannot tell who is asking,
    /// the request itself.
    pub fn authorize(&self, member: &Member, user: &User, asked: &Attributes<'_>) -> Result<()> {
        self.api().authorize(user, &proxy_attributes(asked.verb, member.name()))?;
        match member.identity {
            IdentityMode::Caller => Ok(()),
            IdentityMode::Shared => self.authorize_shared(user, asked).map_err(|refusal| member.blame(refusal)),
        }
    }

    /// Authorizes a request to a member with a shared credential. The member checks for escalation against that
    /// credential's rights and not the user's, so the hub makes those checks itself.
    fn authorize_shared(&self, user: &User, asked: &Attributes<'_>) -> Result<()> {
        self.api().authorize(user, asked)?;
        let everything = Attributes { verb: "*", group: "*", resource: "*", ..Attributes::default() };
        if lends_the_credential(asked) && !self.api().allows(user, &everything) {
            let why =
                "this would lend all the rights of its shared credential, so it needs every verb on every resource";
            return Err(Status::new(403, "Forbidden", why));
        }
        let on_all = |verb, resource| {
            self.api().authorize(user, &Attributes { verb, resource, subresource: "", name: "", ..*asked })
        };
        match (asked.group, asked.resource, asked.subresource) {
            _ if !is_write(asked) => Ok(()),
            (RBAC, "rolebindings", _) => on_all("bind", "roles").and_then(|()| on_all("bind", "clusterroles")),
            (RBAC, "clusterrolebindings", _) => on_all("bind", "clusterroles"),
            (RBAC, ..) => self.api().authorize(user, &Attributes { verb: "escalate", ..*asked }),
            (CERTIFICATES, "certificatesigningrequests", "approval") => on_all("approve", "signers"),
            (CERTIFICATES, "certificatesigningrequests", "status") => on_all("sign", "signers"),
            _ => Ok(()),
        }
    }
}

fn is_write(asked: &Attributes<'_>) -> bool {
    matches!(asked.verb, "create" | "update" | "patch")
}

/// Whether a Roadstead member would go on to do other things in the name of whoever asks: reach its own members, or act
/// on an operation, a manifest or a policy. It also takes all operations for the shared credential's own, and shows
/// or purges as much history as that credential may.
fn lends_the_credential(asked: &Attributes<'_>) -> bool {
    match asked.resource {
        _ if asked.verb == "history" || (asked.verb, asked.subresource) == ("delete", "history") => true,
        "" => matches!(asked.path.split('/').nth(1), Some("clusters" | "fleet")),
        resource => asked.group == ROADSTEAD && (is_write(asked) || resource == "operations"),
    }
}

/// The attributes of a verb on a Cluster's subresource `proxy`, which the hub requires for every call to that member.
pub fn proxy_attributes<'a>(verb: &'a str, cluster: &'a str) -> Attributes<'a> {
    let group = ROADSTEAD;
    let version = "v1";
    let resource = "clusters";
    let subresource = "proxy";
    Attributes { verb, group, version, resource, subresource, name: cluster, ..Attributes::default() }
}
