//! The modes of constrained impersonation, in which a caller may act as somebody else for certain requests only.

use std::borrow::Cow;
use std::collections::BTreeMap;

use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::{Str, User};

use super::{Rights, identity};
use crate::Result;
use crate::authn::is_extra_key;
use crate::authn::service_account::{NODE_NAME, account_of};
use crate::authz::Attributes;

/// What stands for the extras of an agent that acts as its own node.
const ASSOCIATED_NODE_KEYS: &str = "authentication.kubernetes.io/associated-node-keys";

/// From this many groups or extras on, one question about the name `*` comes before those about each.
const MANY: usize = 4;

/// A mode, with what it needs to know of the user who is asked for.
#[derive(Clone, Copy)]
pub(super) enum Mode<'a> {
    /// A service account acts as the node to which its token is bound.
    AssociatedNode,
    ArbitraryNode(&'a str),
    ServiceAccount {
        namespace: &'a str,
        name: &'a str,
    },
    /// Any user who is neither a node nor a service account.
    UserInfo,
}

impl<'a> Mode<'a> {
    /// The modes that could let the caller act as this user, the narrowest first.
    pub fn candidates(caller: &User, wanted: &'a User) -> Vec<Self> {
        let node = wanted.name.strip_prefix("system:node:").filter(|name| DNS_SUBDOMAIN.accepts(name));
        let is_only_named = wanted.uid.is_empty() && wanted.groups.is_empty() && wanted.extra.is_empty();
        match (node, account_of(&wanted.name)) {
            (None, None) => vec![Self::UserInfo],
            _ if !is_only_named => Vec::new(),
            (Some(node), _) if runs_on(caller, node) => vec![Self::AssociatedNode, Self::ArbitraryNode(node)],
            (Some(node), _) => vec![Self::ArbitraryNode(node)],
            (None, Some((namespace, name))) => vec![Self::ServiceAccount { namespace, name }],
        }
    }

    /// The verb that allows an identity in this mode. The audit log names the mode by it.
    pub fn verb(self) -> &'static str {
        match self {
            Self::AssociatedNode => "impersonate:associated-node",
            Self::ArbitraryNode(_) => "impersonate:arbitrary-node",
            Self::ServiceAccount { .. } => "impersonate:serviceaccount",
            Self::UserInfo => "impersonate:user-info",
        }
    }

    pub fn is_about_nodes(self) -> bool {
        matches!(self, Self::AssociatedNode | Self::ArbitraryNode(_))
    }

    /// The caller as the authorizers see them. An agent looks the same on every node, so that one answer of a webhook
    /// serves them all.
    pub fn caller_as_seen(self, caller: &User) -> Cow<'_, User> {
        if !matches!(self, Self::AssociatedNode) {
            return Cow::Borrowed(caller);
        }
        let extra = BTreeMap::from([(ASSOCIATED_NODE_KEYS.into(), caller.extra.keys().cloned().collect())]);
        Cow::Owned(User { extra, ..caller.clone() })
    }

    /// Requires the right to do each of `actions` in this mode, and the right to each part of the identity.
    pub async fn check(self, rights: &mut Rights<'_>, wanted: &User, actions: &[Attributes<'_>]) -> Result<()> {
        let verb = self.verb();
        for action in actions {
            let on_action = format!("{}:{}", verb.replacen(':', "-on:", 1), action.verb);
            rights.require(&Attributes { verb: &on_action, ..*action }).await?;
        }

        let named = match self {
            Self::AssociatedNode => identity(verb, "nodes", "*"),
            Self::ArbitraryNode(node) => identity(verb, "nodes", node),
            Self::ServiceAccount { namespace, name } => {
                Attributes { namespace, ..identity(verb, "serviceaccounts", name) }
            }
            Self::UserInfo => identity(verb, "users", &wanted.name),
        };
        rights.require(&named).await?;
        if !wanted.uid.is_empty() {
            rights.require(&identity(verb, "uids", &wanted.uid)).await?;
        }
        check_groups(rights, verb, &wanted.groups).await?;
        check_extra(rights, verb, &wanted.extra).await
    }
}

fn runs_on(caller: &User, node: &str) -> bool {
    account_of(&caller.name).is_some() && caller.extra.get(NODE_NAME).is_some_and(|names| names.as_slice() == [node])
}

async fn check_groups(rights: &mut Rights<'_>, verb: &str, groups: &[Str]) -> Result<()> {
    for (barred, called) in [("", "empty string"), (User::MASTERS, User::MASTERS)] {
        if groups.contains(&Str::from(barred)) {
            let why = format!("impersonating the {called} group is not allowed");
            return Err(rights.refusal(&identity(verb, "groups", barred), &why));
        }
    }

    if groups.len() >= MANY && rights.require(&identity(verb, "groups", "*")).await.is_ok() {
        return Ok(());
    }
    for group in groups {
        rights.require(&identity(verb, "groups", group)).await?;
    }
    Ok(())
}

async fn check_extra(rights: &mut Rights<'_>, verb: &str, extra: &BTreeMap<Str, Vec<Str>>) -> Result<()> {
    let refusal = |what: &str| {
        let why = format!("impersonating {what} in extra is not allowed");
        rights.refusal(&identity(verb, "userextras", ""), &why)
    };
    for (key, values) in extra {
        if !is_extra_key(key) {
            return Err(refusal("an invalid key"));
        }
        if values.contains(&Str::default()) {
            return Err(refusal("the empty string value"));
        }
    }

    let all = Attributes { subresource: "*", ..identity(verb, "userextras", "*") };
    let count: usize = extra.values().map(Vec::len).sum();
    if count >= MANY && rights.require(&all).await.is_ok() {
        return Ok(());
    }
    for (key, values) in extra {
        for value in values {
            rights.require(&Attributes { subresource: key, name: value, ..all }).await?;
        }
    }
    Ok(())
}
