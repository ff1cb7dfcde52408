//! Virtual clusters as members of the fleet. The hub reaches one as it does any member, through its own port.

use std::sync::Arc;

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::HeaderMap;
use http::header::AUTHORIZATION;
use roadstead_api::admission::Request;
use roadstead_api::{Builder, Pending, Result, Target, WriteHook};
use roadstead_fleet::{VirtualConnection, VirtualMembers};
use roadstead_kinds::roadstead::cluster::{CLUSTERS, is_pause, virtual_cluster_of};
use roadstead_model::{Fault, FaultReason, Status, User, Value, json, value};
use roadstead_store::{Snapshot, Txn};

use crate::{Assembler, Loopback, VirtualCluster, VirtualClusters};

const TOKEN_PREFIX: &str = "roadstead-hub:";

/// What the hub's tokens are made from. It never leaves the process, and each token is for one cluster.
#[derive(Clone)]
pub(crate) struct HubSecret(hmac::Key);

impl HubSecret {
    fn token(&self, uid: &str) -> String {
        format!("{TOKEN_PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&self.0, uid.as_bytes())))
    }

    /// The hub as a user of this cluster, if the request has its token.
    pub fn user(&self, uid: &str, headers: &HeaderMap) -> Option<Arc<User>> {
        let token = headers.get(AUTHORIZATION)?.as_bytes().strip_prefix(b"Bearer ")?;
        let tag = BASE64_URL_SAFE_NO_PAD.decode(token.strip_prefix(TOKEN_PREFIX.as_bytes())?).ok()?;
        hmac::verify(&self.0, uid.as_bytes(), &tag).ok()?;
        Some(Arc::new(User::new("system:roadstead:hub", &[User::MASTERS, User::AUTHENTICATED])))
    }
}

pub(crate) fn install(builder: &mut Builder, assembler: Arc<dyn Assembler>) -> HubSecret {
    let key = hmac::Key::generate(hmac::HMAC_SHA256, &aws_lc_rs::rand::SystemRandom::new());
    let secret = HubSecret(key.expect("the system has random numbers"));
    builder.provide::<Arc<dyn VirtualMembers>>(Arc::new(OwnPort { assembler, secret: secret.clone() }));
    builder.write_hook(MembershipGuard);
    secret
}

struct OwnPort {
    assembler: Arc<dyn Assembler>,
    secret: HubSecret,
}

impl VirtualMembers for OwnPort {
    fn connection(&self, host: &Snapshot, namespace: &str, name: &str) -> Result<VirtualConnection, String> {
        let cluster = VirtualCluster::find(host, namespace, name).map_err(|failure| failure.message.clone())?;
        let Loopback { address, server_name, certificate } = self.assembler.loopback();
        let kubeconfig = value!({
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": {
                "server": format!("https://{address}/virtual/{namespace}/{name}"),
                "tls-server-name": server_name,
                "certificate-authority-data": BASE64_STANDARD.encode(certificate),
                "disable-compression": true,
            }}],
            "users": [{"name": "it", "user": {"token": self.secret.token(cluster.uid())}}],
        });
        Ok(VirtualConnection { kubeconfig: json::to_vec(&kubeconfig), uid: cluster.uid().into() })
    }
}

/// The hub has every right in such a member, so whoever writes its Cluster must have them too.
struct MembershipGuard;

impl WriteHook for MembershipGuard {
    fn applies(&self, target: &Target) -> bool {
        target.resource.stored_as == CLUSTERS && target.subresource.is_none()
    }

    fn after_validation<'a>(&'a self, request: &'a Request<'a>, member: &'a mut Value, _: &'a mut Txn) -> Pending<'a> {
        let member = &*member;
        let (namespace, name) = virtual_cluster_of(member)?;
        // Its finalizers must be removable when its virtual cluster has gone.
        if request.old.is_some_and(|old| is_pause(member, old) || old.is_deleting()) {
            return None;
        }
        Some(Box::pin(async move {
            let user = &request.call.user;
            let forbid = |refusal: Status| match refusal.code {
                403 => request.forbid(member, format_args!("it needs every right in its virtual cluster: {refusal}")),
                _ => refusal,
            };
            request.api.authorize(user, &VirtualClusters::entry_attributes(namespace, name)).map_err(forbid)?;
            let cluster = VirtualCluster::find(request.committed_snapshot(), namespace, name).map_err(|_| {
                let fault = Fault::new(FaultReason::NotFound, "spec.virtualCluster.name", "").showing(&name.into());
                Status::invalid(&request.target.form().group_kind(), member.name(), &[fault])
            })?;
            VirtualClusters::serving(request.api)?.require_everything(user, &cluster, &["*"]).await.map_err(forbid)
        }))
    }
}
