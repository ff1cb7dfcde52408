//! `roadstead envtest`, and the stand-ins as controller-runtime starts them.

use std::net::TcpStream;
use std::process::Command;

use crate::harness::{Certificate, Client, Etcd, Process, Scratch, eventually, free_port, peer, roadstead, run, value};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// A filled folder, with the certificates that envtest would write.
struct Environment {
    dir: Scratch,
    port: u16,
    admin: Client,
}

impl Environment {
    fn new() -> Self {
        let (dir, port, authority) = (Scratch::new(), free_port(), Certificate::authority("envtest"));
        run(roadstead().args(["envtest", &dir.file("assets")])).ok();
        authority.server().write(&dir, "apiserver");
        dir.write("clients.crt", &authority.pem());
        let client = Client::new(&format!("https://127.0.0.1:{port}"), &authority.pem());
        Self { admin: client.with_certificate(&authority.user("admin", "system:masters")), dir, port }
    }

    /// With its URL.
    fn etcd(&self) -> (Process, String) {
        let port = free_port();
        let url = format!("http://127.0.0.1:{port}");
        let flags = ["--listen-client-urls", &url, "--data-dir", &self.dir.file("etcd"), "--unsafe-no-fsync=true"];
        let process = Process::spawn(Command::new(self.dir.file("assets/etcd")).args(flags));
        eventually("etcd listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        (process, url)
    }

    fn api_server(&self, etcd: &str, variables: &[(&str, &str)]) -> Process {
        let mut process = Process::spawn(
            Command::new(self.dir.file("assets/kube-apiserver"))
                .args([format!("--etcd-servers={etcd}"), format!("--secure-port={}", self.port)])
                .args(["--cert-dir", &self.dir.file(""), "--client-ca-file", &self.dir.file("clients.crt")])
                .args(["--disable-admission-plugins=ServiceAccount", "--feature-gates=Imaginary=true"])
                .env_clear()
                .envs([("HOME", self.dir.file("home")), ("TMPDIR", self.dir.file(""))])
                .envs(variables.iter().copied()),
        );
        eventually("the server is ready", || process.has_exited() || process.stdout().ends_with('\n'));
        self.admin.get("/healthz").ok();
        process
    }

    /// Creates a Deployment of one pod.
    fn deploy(&self) {
        let labels = value!({"app": "web"});
        let template = value!({"metadata": {"labels": &labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
        let spec = value!({"selector": {"matchLabels": labels}, "template": template});
        let object = value!({"metadata": {"name": "web"}, "spec": spec});
        self.admin.post("/apis/apps/v1/namespaces/default/deployments", &object).ok();
    }
}

#[test]
fn the_folder_gets_both_stand_ins_and_kubectl_and_loses_nothing() {
    let dir = Scratch::new();
    let fill = |name: &str| run(roadstead().args(["envtest", &dir.file(name)]).env("PATH", peer("")));
    for _ in 0..2 {
        fill("a/b").prints(&format!("export KUBEBUILDER_ASSETS={}\n", dir.file("a/b")));
    }
    let ask = |name: &str, flags: &[&str]| run(Command::new(dir.file(&format!("a/b/{name}"))).args(flags));
    ask("kubectl", &["version", "--client"]).prints("v1.34");
    ask("etcd", &["--help"]).prints("--data-dir");
    // envtest passes this flag to whatever lists it.
    assert!(!ask("kube-apiserver", &["--help"]).ok().contains("--insecure-port"));

    dir.write("etcd", "the real one");
    fill("").fails("is no link");
    assert_eq!((dir.read("etcd").as_str(), dir.path().join("kube-apiserver").exists()), ("the real one", false));
}

#[test]
fn only_the_stand_in_ignores_a_flag_that_it_lacks() {
    let environment = Environment::new();
    let (_etcd, url) = environment.etcd();
    assert!(environment.api_server(&url, &[]).stderr().contains("no flag \"--feature-gates\""));
    run(roadstead().args(["serve", "--in-memory", "--secure-port=0", "--feature-gates=A=true"]))
        .fails("--feature-gates");
}

#[test]
fn objects_outlast_the_api_server_in_the_stand_in_or_in_a_real_etcd() {
    let (environment, real) = (Environment::new(), Etcd::start(1));
    let (_etcd, url) = environment.etcd();
    for url in [&url, &real.urls[0]] {
        let server = environment.api_server(url, &[]);
        environment.admin.post(MAPS, &value!({"metadata": {"name": "kept"}})).ok();
        server.signal("TERM");
        server.finish().ok();
        let server = environment.api_server(url, &[]);
        environment.admin.get(&format!("{MAPS}/kept")).ok();
        server.signal("TERM");
        server.finish().ok();
    }
    let exists = |name| environment.dir.path().join(name).exists();
    assert_eq!(["etcd/roadstead/store.redb", "home"].map(exists), [true, false]);
}

#[test]
fn garbage_goes_and_workloads_wait_until_the_variables_ask_for_them() {
    let environment = Environment::new();
    let ((_etcd, url), admin) = (environment.etcd(), &environment.admin);
    let server = environment.api_server(&url, &[]);
    environment.deploy();
    admin.post("/api/v1/namespaces", &value!({"metadata": {"name": "test"}})).ok();
    let spec = value!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    admin
        .post("/api/v1/namespaces/test/persistentvolumeclaims", &value!({"metadata": {"name": "a"}, "spec": spec}))
        .ok();
    let owner = admin.delete("/api/v1/namespaces/test").ok();
    let owner = value!({"apiVersion": "v1", "kind": "Namespace", "name": "test", "uid": owner.uid()});
    admin.post(MAPS, &value!({"metadata": {"name": "owned", "ownerReferences": [owner]}})).ok();
    eventually("the namespace is gone with what it owned", || admin.get(&format!("{MAPS}/owned")).code == 404);
    assert!(admin.get("/apis/apps/v1/replicasets").ok()["items"].is_zero());

    server.signal("TERM");
    server.finish().ok();
    let _server = environment.api_server(&url, &[("ROADSTEAD_CONTROLLERS", "*"), ("ROADSTEAD_SIMULATED_NODES", "1")]);
    admin.get("/apis/apps/v1/namespaces/default/deployments/web?waitFor=ready&timeoutSeconds=50").ok();
}
