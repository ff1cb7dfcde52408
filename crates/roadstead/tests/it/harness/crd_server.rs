//! Kubernetes' own server for CRDs at the newest release, for which no kube-apiserver can be installed.

use std::ops::Deref;
use std::process::Command;

use super::{Certificate, Endpoint, Etcd, EtcdRelease, Process, Server, eventually};

/// The variable that names the program. `CONTRIBUTING.md` says what that must be.
const VARIABLE: &str = "CRD_SERVER";

/// These need kinds that the server does not have.
const PLUGINS: &str = "NamespaceLifecycle,MutatingAdmissionPolicy,MutatingAdmissionWebhook,ValidatingAdmissionPolicy,\
                       ValidatingAdmissionWebhook";

/// `k8s.io/apiextensions-apiserver` on a real etcd. It serves CRDs and their objects, and nothing else.
pub struct CrdServer {
    _server: Process,
    _etcd: Etcd,
    endpoint: Endpoint,
}

impl CrdServer {
    /// `host` answers its reviews of tokens and rights.
    #[track_caller]
    pub fn start(host: &Server) -> Self {
        let Some(program) = std::env::var_os(VARIABLE) else {
            panic!(
                "set {VARIABLE} to the path of Kubernetes' CRD server: see \"The newest release\" in CONTRIBUTING.md"
            );
        };
        assert!(std::path::Path::new(&program).is_file(), "{VARIABLE} is {program:?}, which is no file");

        let endpoint = Endpoint::new("ca.crt");
        let authority = Certificate::authority("reference");
        endpoint.dir.write("ca.crt", &authority.pem());
        let (certificate, key) = authority.server().write(&endpoint.dir, "tls");
        let etcd = Etcd::start_release(EtcdRelease::Current, 1, "http", &[]);
        let kubeconfig = |purpose| format!("--{purpose}kubeconfig={}", host.kubeconfig().display());
        let mut server = Process::spawn(
            Command::new(program)
                .args(["--etcd-servers", &etcd.urls[0], "--secure-port", &endpoint.port.to_string()])
                .args(["--bind-address=127.0.0.1", "--tls-cert-file", &certificate, "--tls-private-key-file", &key])
                .args(["", "authentication-", "authorization-"].map(kubeconfig))
                .args(["--authentication-skip-lookup", "--enable-priority-and-fairness=false"])
                .args(["--etcd-prefix=/registry", "--disable-admission-plugins", PLUGINS]),
        );

        let admin = endpoint.admin();
        let is_ready = || admin.try_send("GET", "/readyz", "", "").is_ok_and(|reply| reply.code == 200);
        eventually("the CRD server is ready", || server.has_exited() || is_ready());
        assert!(!server.has_exited(), "the CRD server did not start");
        Self { _server: server, _etcd: etcd, endpoint }
    }
}

impl Deref for CrdServer {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}
