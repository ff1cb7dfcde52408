//! The real kube-apiserver on a real etcd, to compare answers with.

use std::ops::Deref;
use std::process::Command;

use super::{Certificate, Endpoint, Etcd, EtcdRelease, Process, eventually, peer};

/// kube-apiserver, set up like a [`Server`](super::Server). It takes seconds to start.
pub struct Reference {
    pub(super) server: Process,
    pub etcd: Etcd,
    endpoint: Endpoint,
}

impl Reference {
    /// Starts without ServiceAccount admission, as no controller is there to make the default accounts.
    #[track_caller]
    pub fn start() -> Self {
        Self::start_with(&["--disable-admission-plugins=ServiceAccount"])
    }

    #[track_caller]
    pub fn start_with(flags: &[&str]) -> Self {
        // WatchList is on by default, and needs progress notifications that the old etcd does not give.
        Self::launch("kube-apiserver", EtcdRelease::Current, flags)
    }

    /// Kubernetes 1.22, which has neither aggregated discovery, OpenAPI v3 nor `autoscaling/v2`.
    #[track_caller]
    pub fn start_older() -> Self {
        Self::launch("../older/bin/kube-apiserver", EtcdRelease::Old, &["--disable-admission-plugins=ServiceAccount"])
    }

    #[track_caller]
    fn launch(program: &str, release: EtcdRelease, flags: &[&str]) -> Self {
        let endpoint = Endpoint::new("ca.crt");
        let dir = &endpoint.dir;
        let authority = Certificate::authority("reference");
        dir.write("ca.crt", &authority.pem());
        let (certificate, key) = authority.server().write(dir, "tls");
        let etcd = Etcd::start_release(release, 1, "http", &[]);
        let names_authorizers = flags.iter().any(|flag| flag.starts_with("--authorization-config"));
        let mut server = Process::spawn(
            Command::new(peer(program))
                .args(["--etcd-servers", &etcd.urls[0], "--secure-port", &endpoint.port.to_string()])
                .args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"])
                .args(["--tls-cert-file", &certificate, "--tls-private-key-file", &key])
                .args(["--service-account-key-file", &certificate, "--service-account-signing-key-file", &key])
                .arg("--service-account-issuer=https://kubernetes.default.svc")
                .args((!names_authorizers).then_some("--authorization-mode=RBAC"))
                .args(["--token-auth-file", &endpoint.token_file, "--service-cluster-ip-range=10.96.0.0/16"])
                .arg("--allow-privileged")
                .args(flags),
        );
        let admin = endpoint.admin();
        let answers = |path| admin.try_send("GET", path, "", "").is_ok_and(|reply| reply.code == 200);
        eventually("kube-apiserver is ready", || {
            server.has_exited() || (answers("/readyz") && answers("/api/v1/namespaces/default"))
        });
        assert!(!server.has_exited(), "kube-apiserver did not start");
        Self { server, etcd, endpoint }
    }
}

impl Deref for Reference {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}
