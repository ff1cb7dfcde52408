//! NamespaceLifecycle: nothing is created in a namespace that is going or does not exist, nor, before 1.37, updated in
//! one that does not exist.

use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_api::{Result, Target, WriteHook};
use roadstead_model::{GroupResource, Release, Status, Value};
use roadstead_store::{Expect, Record, Txn};

const IMMORTAL: [&str; 3] = ["default", "kube-system", "kube-public"];

pub(super) struct NamespaceLifecycle;

impl Plugin for NamespaceLifecycle {
    fn applies(&self, request: &Request<'_>) -> bool {
        let resource = &request.target.resource;
        match request.operation {
            Operation::Delete => request.is("", "namespaces"),
            // An object that has outlived its namespace can then be rid of its finalizers.
            Operation::Update if request.api.features().since(Release::V1_37) => false,
            // A review or a request for manifests must not tell its caller whether a namespace exists.
            _ => {
                resource.namespaced
                    && resource.name.group != "authorization.k8s.io"
                    && !request.is("roadstead.dev", "manifestrequests")
            }
        }
    }

    fn mutate(&self, request: &Request<'_>, object: &mut Value) -> Result<()> {
        match request.operation {
            Operation::Delete if IMMORTAL.contains(&request.target.name.as_str()) => {
                Err(request.forbid(object, "this namespace may not be deleted"))
            }
            Operation::Delete => Ok(()),
            _ => open_namespace(request, object).map(drop),
        }
    }

    /// A create that starts over is not mutated again, and its namespace may have changed.
    fn validate(&self, request: &Request<'_>, object: &Value) -> Result<()> {
        if request.operation == Operation::Create {
            open_namespace(request, object)?;
        }
        Ok(())
    }
}

/// A create commits only if its namespace is as it was seen, so no object slips in behind the namespace's clean-up.
impl WriteHook for NamespaceLifecycle {
    fn applies(&self, target: &Target) -> bool {
        target.resource.namespaced
    }

    fn after_admission(&self, request: &Request<'_>, object: &mut Value, txn: &mut Txn) -> Result<()> {
        if request.operation == Operation::Create {
            let namespace = open_namespace(request, object)?;
            txn.require(namespace.key().clone(), Expect::At(namespace.revision()));
        }
        Ok(())
    }
}

fn open_namespace<'a>(request: &Request<'a>, object: &Value) -> Result<&'a Record> {
    let name = &request.target.namespace;
    let found = request.snapshot.find("namespaces", "", name);
    let namespace = found.ok_or_else(|| Status::not_found(&GroupResource::new("", "namespaces"), name))?;
    if request.operation == Operation::Create && namespace.is_deleting() {
        let why = format!("unable to create new content in namespace {name} because it is being terminated");
        let cause = format!("namespace {name} is being terminated");
        return Err(request.forbid(object, why).with_cause("NamespaceTerminating", "metadata.namespace", cause));
    }
    Ok(namespace)
}
