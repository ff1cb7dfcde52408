//! `roadstead envtest`, and the stand-ins as controller-runtime starts them.

use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::harness::{
    Certificate, Client, Etcd, Process, Reference, Scratch, Value, eventually, free_port, peer, roadstead, run, value,
};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// A filled folder, with the certificates that envtest would write.
struct Environment {
    dir: Scratch,
    port: u16,
    admin: Client,
}

impl Environment {
    fn new(choices: &[&str]) -> Self {
        let (dir, port, authority) = (Scratch::new(), free_port(), Certificate::authority("envtest"));
        run(roadstead().args(["envtest", &dir.file("assets")]).args(choices)).ok();
        authority.server().write(&dir, "apiserver");
        dir.write("clients.crt", &authority.pem());
        let client = Client::new(&format!("https://127.0.0.1:{port}"), &authority.pem());
        Self { admin: client.with_certificate(&authority.user("admin", "system:masters")), dir, port }
    }

    fn etcd_at(&self, urls: &str) -> Process {
        let flags = ["--listen-client-urls", urls, "-data-dir", &self.dir.file("etcd"), "-unsafe-no-fsync"];
        Process::spawn(Command::new(self.dir.file("assets/etcd")).args(flags))
    }

    /// With its URL.
    fn etcd(&self) -> (Process, String) {
        let port = free_port();
        let url = format!("http://127.0.0.1:{port}");
        let process = self.etcd_at(&url);
        eventually("etcd listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        (process, url)
    }

    fn command(&self, program: &str, etcd: &str) -> Command {
        let mut command = Command::new(self.dir.file(program));
        command
            .args([format!("--etcd-servers={etcd}"), format!("--secure-port={}", self.port)])
            .args(["--cert-dir", &self.dir.file(""), "--client-ca-file", &self.dir.file("clients.crt")])
            .args(["--disable-admission-plugins=ServiceAccount", "--authorization-mode", "RBAC", "--profiling=false"])
            .current_dir(self.dir.path())
            .env_clear()
            .envs([("HOME", self.dir.file("home")), ("TMPDIR", self.dir.file(""))]);
        command
    }

    fn api_server(&self, etcd: &str, flags: &[&str]) -> Process {
        self.ready(Process::spawn(self.command("assets/kube-apiserver", etcd).args(flags)))
    }

    fn ready(&self, mut process: Process) -> Process {
        eventually("the server is ready", || process.has_exited() || process.stdout().ends_with('\n'));
        assert!(!process.has_exited(), "{}", process.stderr());
        self.admin.get("/healthz").ok();
        process
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.dir.file("assets/roadstead-envtest.log")).unwrap_or_default()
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

fn stop(server: Process) {
    server.signal("TERM");
    server.finish().ok();
}

fn named(name: &str) -> Value {
    value!({"metadata": {"name": name}})
}

fn with_an_invented_owner(name: &str) -> Value {
    let owner = value!({"apiVersion": "v1", "kind": "ConfigMap", "name": "nobody", "uid": "invented"});
    value!({"metadata": {"name": name, "ownerReferences": [owner]}})
}

#[test]
fn the_folder_gets_both_stand_ins_and_kubectl_and_loses_nothing() {
    let dir = Scratch::new();
    let fill = |name: &str| run(roadstead().args(["envtest", &dir.file(name)]).env("PATH", peer("")));
    let folder = dir.file("a/b");
    for _ in 0..2 {
        fill("a/b").prints(&format!(
            "export KUBEBUILDER_ASSETS={folder}\nexport TEST_ASSET_KUBE_APISERVER={folder}/kube-apiserver\n\
             export TEST_ASSET_ETCD={folder}/etcd\nexport ENVTEST_USE_ENV=true\n"
        ));
    }
    let ask = |name: &str, flags: &[&str]| run(Command::new(format!("{folder}/{name}")).args(flags));
    ask("kubectl", &["version", "--client"]).prints("v1.34");
    ask("etcd", &["--help"]).prints("--data-dir");
    // envtest passes this flag to whatever lists it.
    assert!(!ask("kube-apiserver", &["--help"]).ok().contains("--insecure-port"));

    dir.write("etcd", "the real one");
    fill("").fails("is no link");
    assert_eq!((dir.read("etcd").as_str(), dir.path().join("kube-apiserver").exists()), ("the real one", false));

    std::fs::create_dir(dir.file("linked")).unwrap();
    std::os::unix::fs::symlink(dir.file("etcd"), dir.file("linked/etcd")).unwrap();
    fill("linked").fails("is a link to");
    assert_eq!(dir.read("linked/etcd"), "the real one");
}

#[test]
fn a_folder_without_kubectl_has_a_placeholder_until_there_is_one() {
    let dir = Scratch::new();
    let fill = |path: String| run(roadstead().args(["envtest", &dir.file("")]).env("PATH", path)).ok();
    let kubectl = || run(Command::new(dir.file("kubectl")).args(["version", "--client"]));
    fill(dir.file(""));
    kubectl().fails("no kubectl on the PATH");
    fill(format!("{}:{}", dir.file(""), peer("").display()));
    kubectl().prints("v1.34");
}

#[test]
fn a_mistake_in_the_command_fails_the_eval() {
    let dir = Scratch::new();
    for mistake in ["--controllers=garbagecolector", "--simulated-nodes=many", "--typo"] {
        let script = r#"eval "$("$0" envtest "$1" "$2")""#;
        let program = roadstead().get_program().to_owned();
        run(Command::new("sh").args(["-c", script]).arg(program).args([&dir.file("assets"), mistake])).fails("error");
    }
}

#[test]
fn a_flag_that_would_change_an_answer_stops_the_start_unless_the_folder_does_without() {
    let strict = Environment::new(&[]);
    let (_etcd, url) = strict.etcd();
    for (flag, cause) in [
        ("--feature-gates=ContainerStopSignals=true", "the feature gate ContainerStopSignals only as false"),
        ("--enable-bootstrap-token-auth", "--enable-bootstrap-token-auth only as false"),
        ("--egress-selector-config-file=a.yaml", "no flag --egress-selector-config-file"),
        ("--secure-port=many", "invalid value 'many'"),
    ] {
        run(strict.command("assets/kube-apiserver", &url).arg(flag)).fails(cause);
        assert!(strict.log().lines().last().unwrap().contains(cause), "{}", strict.log());
    }

    let lenient = Environment::new(&["--ignore-flags=feature-gates", "--emulated-version=1.35"]);
    let flags = ["--feature-gates=ContainerStopSignals=true", "--runtime-config", "a/v1beta1=true"];
    let server = lenient.api_server(&url, &flags);
    assert_eq!(lenient.admin.get("/version").ok()["minor"], "35");
    assert!(server.stderr().contains("warning: --feature-gates is ignored"));
    assert!(lenient.log().contains(&format!("{}: starting v1.35", lenient.dir.path().display())));
}

#[test]
fn every_feature_gate_is_taken_as_the_reference_has_it() {
    let metrics = Reference::start().admin().get("/metrics").text();
    let gates = metrics.lines().filter_map(|line| line.strip_prefix("kubernetes_feature_enabled{name=\""));
    let gates = gates.map(|line| format!("{}={}", line.split('"').next().unwrap(), line.ends_with('1')));
    // Saying that aloud switches off the gates that are on.
    let gates: Vec<_> = gates.filter(|gate| gate != "AllBeta=false").collect();
    assert!(gates.len() > 200);

    let environment = Environment::new(&[]);
    let (_etcd, url) = environment.etcd();
    environment.api_server(&url, &["--emulated-version=1.34", "--feature-gates", &gates.join(",")]);
}

#[test]
fn the_flags_that_change_answers_have_their_effect() {
    let environment = Environment::new(&[]);
    let ((_etcd, url), admin) = (environment.etcd(), &environment.admin);
    let flags = "--enable-garbage-collector=false --default-not-ready-toleration-seconds=7 --min-request-timeout=1 \
                 --default-unreachable-toleration-seconds=8 --feature-gates=WatchList=false \
                 --advertise-address=192.0.2.1 --endpoint-reconciler-type=none";
    let _server = environment.api_server(&url, &flags.split(' ').collect::<Vec<_>>());

    admin.post(MAPS, &named("a")).ok();
    admin.delete(&format!("{MAPS}/a?propagationPolicy=Foreground")).ok();
    assert_eq!(admin.get(&format!("{MAPS}/a")).code, 404);

    let pods = "/api/v1/namespaces/default/pods";
    let pod = |container: Value| value!({"metadata": {"name": "a"}, "spec": {"containers": [container]}});
    let privileged = value!({"name": "a", "image": "a", "securityContext": {"privileged": true}});
    assert_eq!(admin.post(pods, &pod(privileged)).code, 422);
    let stored = admin.post(pods, &pod(value!({"name": "a", "image": "a"}))).ok();
    let seconds: Vec<_> =
        stored.at("spec.tolerations").items().iter().map(|it| it["tolerationSeconds"].int()).collect();
    assert_eq!(seconds, [7, 8]);

    assert_eq!(
        admin.get(&format!("{MAPS}?watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan")).code,
        422
    );
    // The watch ends by itself.
    assert_eq!(admin.get(&format!("{MAPS}?watch=1")).code, 200);
    assert_eq!(admin.get("/api/v1/namespaces/default/endpoints/kubernetes").code, 404);
}

#[test]
fn an_object_that_etcd_would_refuse_is_refused() {
    let (environment, reference) = (Environment::new(&[]), Reference::start());
    let (_etcd, url) = environment.etcd();
    let _server = environment.api_server(&url, &[]);
    let revisions = "/apis/apps/v1/namespaces/default/controllerrevisions";
    for size in [1_570_000, 1_575_000, 2_200_000] {
        let object = value!({"metadata": {"generateName": "a"}, "revision": 1, "data": {"a": "x".repeat(size)}});
        let [ours, theirs] = [&environment.admin, &reference.admin()].map(|client| {
            let reply = client.post(revisions, &object);
            (reply.code, reply.body["message"].str().split('(').next().map(String::from))
        });
        assert_eq!(ours, theirs, "{size}");
    }

    // This one fits, since protobuf holds bytes as they are.
    environment.admin.post(MAPS, &value!({"metadata": {"name": "a"}, "data": {"a": "\"".repeat(1_000_000)}})).ok();
}

#[test]
fn the_server_waits_for_etcd_at_an_address_of_any_form() {
    let environment = Environment::new(&[]);
    let (port, dead, socket) = (free_port(), free_port(), environment.dir.file("etcd.sock"));
    let forms = [
        format!("127.0.0.1:{port}"),
        format!("http://127.0.0.1:{dead},http://localhost:{port}/"),
        format!("unix://{socket}"),
    ];
    for (round, form) in forms.iter().enumerate() {
        let server = Process::spawn(&mut environment.command("assets/kube-apiserver", form));
        eventually("the server looks for etcd", || environment.log().lines().count() > round);
        let _etcd = environment.etcd_at(&format!("http://127.0.0.1:{port},unix://{socket}"));
        stop(environment.ready(server));
    }
}

#[test]
fn objects_outlast_the_api_server_in_the_stand_in_or_in_a_real_etcd() {
    let (environment, real) = (Environment::new(&[]), Etcd::start(1));
    let (_etcd, url) = environment.etcd();
    for url in [&url, real.urls[0].trim_start_matches("http://")] {
        let server = environment.api_server(url, &[]);
        environment.admin.post(MAPS, &named("kept")).ok();
        stop(server);
        let server = environment.api_server(url, &[]);
        environment.admin.get(&format!("{MAPS}/kept")).ok();
        stop(server);
    }
    let exists = |name| environment.dir.path().join(name).exists();
    assert_eq!(["etcd/roadstead/store.redb", "home"].map(exists), [true, false]);
}

#[test]
fn nothing_acts_until_a_variable_asks_for_controllers() {
    let environment = Environment::new(&[]);
    let ((_etcd, url), admin) = (environment.etcd(), &environment.admin);
    let server = environment.api_server(&url, &[]);
    environment.deploy();
    admin.post(MAPS, &with_an_invented_owner("owned")).ok();
    admin.post("/api/v1/namespaces", &named("test")).ok();
    admin.delete("/api/v1/namespaces/test").ok();
    let quiet = admin.get("/api/v1/namespaces/test?waitFor=deleted&timeoutSeconds=1");
    assert_eq!(quiet.code, 504);
    admin.get(&format!("{MAPS}/owned")).ok();
    for collection in ["/apis/apps/v1/replicasets", "/api/v1/serviceaccounts"] {
        assert!(admin.get(collection).ok()["items"].is_zero(), "{collection}");
    }
    stop(server);

    let mut command = environment.command("assets/kube-apiserver", &url);
    command.envs([("ROADSTEAD_CONTROLLERS", "*"), ("ROADSTEAD_SIMULATED_NODES", "1")]);
    let _server = environment.ready(Process::spawn(&mut command));
    admin.get("/apis/apps/v1/namespaces/default/deployments/web?waitFor=ready&timeoutSeconds=50").ok();
    eventually("the namespace is gone", || admin.get("/api/v1/namespaces/test").code == 404);
}

#[test]
fn a_folder_keeps_its_choices_even_through_a_link() {
    let environment = Environment::new(&["--controllers", "garbagecollector", "--simulated-nodes", "2"]);
    let ((_etcd, url), admin) = (environment.etcd(), &environment.admin);
    symlink("assets/kube-apiserver", environment.dir.file("kube-apiserver")).unwrap();
    let _server = environment.ready(Process::spawn(&mut environment.command("kube-apiserver", &url)));
    admin.post(MAPS, &with_an_invented_owner("owned")).ok();
    eventually("the object is collected", || admin.get(&format!("{MAPS}/owned")).code == 404);
    eventually("there are two nodes", || admin.get("/api/v1/nodes").ok()["items"].items().len() == 2);
}
