//! OwnerReferencesPermissionEnforcement: an owner reference can delete an object or hold up its owner, so setting one needs
//! the rights to do that directly.

use std::collections::HashSet;

use roadstead_access::authz::Attributes;
use roadstead_api::Result;
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_model::Value;

pub(super) struct OwnerPermissions;

impl Plugin for OwnerPermissions {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.operation != Operation::Delete
    }

    fn validate(&self, request: &Request<'_>, object: &Value) -> Result<()> {
        let (api, user, target) = (request.api, &request.call.user, request.target);
        let before = request.old.map_or(&[][..], Value::owners);
        let anything = Attributes { verb: "*", group: "*", resource: "*", ..Attributes::default() };
        if object.owners() == before || api.allows(user, &anything) {
            return Ok(());
        }

        // Operator authors search for these sentences, down to the error that Go prints at their end.
        let require = |asked: &Attributes<'_>, why: &str| match api.authorizer().decide(user, asked) {
            decision if decision.is_allowed() => Ok(()),
            decision => Err(request.forbid(object, format_args!("{why}: {}, <nil>", decision.reason(user)))),
        };
        if request.old.is_some() {
            require(&target.attributes("delete"), "cannot set an ownerRef on a resource you can't delete")?;
        }

        let blocks = |owner: &&Value| owner["blockOwnerDeletion"].is_true();
        let blocked: HashSet<_> = before.iter().filter(blocks).map(|owner| owner["uid"].str()).collect();
        let catalog = api.catalog();
        for owner in object.owners().iter().filter(blocks).filter(|owner| !blocked.contains(owner["uid"].str())) {
            let (api_version, kind) = (owner["apiVersion"].str(), owner["kind"].str());
            let Some(resource) = catalog.of_kind(api_version, kind) else {
                let why = format!(
                    "cannot set blockOwnerDeletion in this case because cannot find RESTMapping for APIVersion \
                     {api_version} Kind {kind}: no matches for kind {kind:?} in version {api_version:?}"
                );
                return Err(request.forbid(object, why));
            };
            let finalize = Attributes {
                verb: "update",
                group: &resource.name.group,
                version: &resource.form.version.version,
                resource: &resource.name.resource,
                subresource: "finalizers",
                namespace: if resource.namespaced { &target.namespace } else { "" },
                name: owner["name"].str(),
                ..Attributes::default()
            };
            let why =
                "cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on";
            require(&finalize, why)?;
        }
        Ok(())
    }
}
