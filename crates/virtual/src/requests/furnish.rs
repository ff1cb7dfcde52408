//! The few objects in which a new cluster differs from what it starts from.

use roadstead_access::identities::as_others_see;
use roadstead_api::admission::Request;
use roadstead_api::{Call, Result, Target};
use roadstead_model::{Value, value};
use roadstead_store::{Key, Payload, Record, Scope, Snapshot, Txn, stored};

use crate::ClusterKeys;
use crate::kind::Origin;

pub(crate) const BINDINGS: &str = "clusterrolebindings.rbac.authorization.k8s.io";

/// The ClusterRoleBinding that makes a cluster's creator its administrator.
pub(crate) const CREATOR_BINDING: &str = "roadstead:creator";

#[derive(Default)]
pub(super) struct Furnishing {
    pub records: Vec<(Key, Payload)>,
    /// Whether a controller has to complete one of them.
    pub leaves_work: bool,
}

impl Furnishing {
    pub fn of(request: &Request<'_>, contents: &Snapshot, origin: &Origin, keys: &ClusterKeys) -> Result<Self> {
        let mut all = Self::default();
        all.bind_creator(request)?;

        // Programs tell clusters apart by the uid of `kube-system`, so each has its own and not its template's.
        if *origin == Origin::Empty {
            for namespace in contents.scan(&Scope::resource("namespaces"), None) {
                all.edit(request, &namespace, |namespace| {
                    namespace.set("metadata.uid", uuid::Uuid::new_v4().to_string());
                    namespace.set("metadata.creationTimestamp", request.now);
                })?;
            }
        }

        if let Some(trust) = contents.find("configmaps", "kube-system", "extension-apiserver-authentication") {
            all.edit(request, trust, |trust| {
                trust.set("data.client-ca-file", keys.client_certificate());
                trust.set("data.requestheader-client-ca-file", keys.client_certificate());
            })?;
        }

        // A token of the origin would be of no use here, and would let whoever reads it into the origin.
        let token_secrets = Scope::resource("secrets").with_field("type", "kubernetes.io/service-account-token");
        for secret in contents.scan(&token_secrets, None) {
            all.edit(request, &secret, |secret| drop(secret.take("data.token")))?;
            all.leaves_work = true;
        }
        Ok(all)
    }

    fn bind_creator(&mut self, request: &Request<'_>) -> Result<()> {
        let group = "rbac.authorization.k8s.io";
        let binding = value!({
            "metadata": {"name": CREATOR_BINDING},
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"apiGroup": group, "kind": "User", "name": as_others_see(&request.call.user).name}],
        });
        let target = Target::new(request.api.builtin(BINDINGS), "", CREATOR_BINDING);
        let binding =
            request.api.prepare_unadmitted(&Call::by_server(), &target, request.snapshot, binding, &mut Txn::new())?;
        self.records.push((target.key(), target.form().encode(&binding)));
        Ok(())
    }

    fn edit(&mut self, request: &Request<'_>, record: &Record, edit: impl FnOnce(&mut Value)) -> Result<()> {
        let (resource, mut object) = (request.api.builtin(&record.key().resource), stored::decode(record)?);
        edit(&mut object);
        roadstead_model::schema::canonicalize(&resource.form.shape, &mut object);
        self.records.push((record.key().clone(), resource.form.encode(&object)));
        Ok(())
    }
}
