//! Who may reach a member, and as whom.

mod decisions;

use roadstead_api::Result;
use roadstead_api::authz::Attributes;
use roadstead_model::{Str, User};
use roadstead_outbound::ApiClient;

pub(crate) use self::decisions::Decisions;
use crate::{Fleet, Identity, Member};

const RBAC: &str = "rbac.authorization.k8s.io";

/// A user of the hub as members are told of them.
///
/// `system:` names get the prefix `roadstead:`, or the hub's service accounts and nodes would pass for the member's own.
/// The uid and extras stay behind: each would need a right of its own to impersonate.
pub fn as_members_see(user: &User) -> User {
    let prefixed =
        |name: &Str| if name.starts_with("system:") { format!("roadstead:{name}").into() } else { name.clone() };
    let group = |group: &Str| if group == User::MASTERS { group.clone() } else { prefixed(group) };
    let others = user.groups.iter().filter(|group| *group != User::AUTHENTICATED).map(group);
    // A member adds this group when it impersonates, but not in an access review.
    User { name: prefixed(&user.name), groups: others.chain([User::AUTHENTICATED.into()]).collect(), ..User::default() }
}

impl Fleet {
    /// A client for doing `asked` on a member in a user's name: 403 unless the hub [allows](Self::authorize) it, and 503 if
    /// the member is unreachable. Use it for nothing but what was asked.
    pub fn client(&self, member: &Member, user: &User, asked: &Attributes<'_>) -> Result<ApiClient> {
        self.authorize(member, user, asked)?;
        let client = member.client()?;
        Ok(match member.identity {
            Identity::Caller => client.acting_as(as_members_see(user)),
            Identity::Shared => client.clone(),
        })
    }

    /// The hub's part of the decision: the verb on `clusters/proxy` and, where the member cannot tell who is asking, the
    /// request itself.
    pub fn authorize(&self, member: &Member, user: &User, asked: &Attributes<'_>) -> Result<()> {
        self.api().authorize(user, &passage(asked.verb, member.name()))?;
        match member.identity {
            Identity::Caller => Ok(()),
            Identity::Shared => self.authorize_shared(user, asked).map_err(|refusal| member.blame(refusal)),
        }
    }

    /// The member would check a new role or binding against the shared credential's rights, not the user's.
    fn authorize_shared(&self, user: &User, asked: &Attributes<'_>) -> Result<()> {
        self.api().authorize(user, asked)?;
        if asked.group != RBAC || !matches!(asked.verb, "create" | "update" | "patch") {
            return Ok(());
        }
        let bind = |resource| self.api().authorize(user, &Attributes { verb: "bind", resource, name: "", ..*asked });
        match asked.resource {
            "rolebindings" => bind("roles").and_then(|()| bind("clusterroles")),
            "clusterrolebindings" => bind("clusterroles"),
            _ => self.api().authorize(user, &Attributes { verb: "escalate", ..*asked }),
        }
    }
}

/// A verb on `clusters/proxy`.
pub(crate) fn passage<'a>(verb: &'a str, cluster: &'a str) -> Attributes<'a> {
    let (group, version, resource, subresource) = ("roadstead.dev", "v1", "clusters", "proxy");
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
