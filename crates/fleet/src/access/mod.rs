//! Who may reach a member, and as whom.

mod decisions;
mod review;

use roadstead_access::authz::Attributes;
use roadstead_api::Result;
use roadstead_model::{Status, Str, User};
use roadstead_outbound::ApiClient;

pub(crate) use self::decisions::DecisionCache;
pub(crate) use self::review::{AccessDecision, Recency};
use crate::{Fleet, IdentityMode, Member};

const RBAC: &str = "rbac.authorization.k8s.io";
const CERTIFICATES: &str = "certificates.k8s.io";
const ROADSTEAD: &str = "roadstead.dev";

/// A user of the hub as members are told of them.
///
/// `system:` names get the prefix `roadstead:`, or the hub's service accounts and nodes would pass for the member's
/// own. The uid and extras stay behind: each would need a right of its own to impersonate.
pub(crate) fn as_members_see(user: &User) -> User {
    let prefixed =
        |name: &Str| if name.starts_with("system:") { format!("roadstead:{name}").into() } else { name.clone() };
    let group = |group: &Str| if group == User::MASTERS { group.clone() } else { prefixed(group) };
    let others = user.groups.iter().filter(|group| *group != User::AUTHENTICATED).map(group);
    // A member adds this group when it impersonates, but not in an access review.
    User { name: prefixed(&user.name), groups: others.chain([User::AUTHENTICATED.into()]).collect(), ..User::default() }
}

impl Fleet {
    /// A client for doing `asked` on a member in a user's name: 403 unless the hub [allows](Self::authorize) it, and
    /// 503 if the member is unreachable. Use it for nothing but what was asked.
    pub fn client(&self, member: &Member, user: &User, asked: &Attributes<'_>) -> Result<ApiClient> {
        self.authorize(member, user, asked)?;
        let client = member.client()?;
        Ok(match member.identity {
            IdentityMode::Caller => client.acting_as(as_members_see(user)),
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
/// on an operation, a manifest or a policy. It also takes all operations for the shared credential's own.
fn lends_the_credential(asked: &Attributes<'_>) -> bool {
    match asked.resource {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hubs_system_names_do_not_pass_for_a_members() {
        let account = User::new("system:serviceaccount:a:b", &["system:serviceaccounts", "dev", User::MASTERS]);
        let groups = ["roadstead:system:serviceaccounts", "dev", User::MASTERS, User::AUTHENTICATED];
        assert_eq!(as_members_see(&account), User::new("roadstead:system:serviceaccount:a:b", &groups));
    }
}
