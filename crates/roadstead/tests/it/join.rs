//! `roadstead join`

use crate::authorization::grant;
use crate::harness::{ADMIN_TOKEN, Mock, Outcome, Process, Server, Value, eventually, roadstead, run, value};

const CLUSTERS: &str = "/apis/roadstead.dev/v1/clusters";

/// Joins by a file in the member's directory. The line is split at spaces.
#[track_caller]
fn join(hub: &Server, member: &Server, file: &str, line: &str) -> Outcome {
    let mut command = roadstead();
    command.env("KUBECONFIG", hub.kubeconfig()).args(["join", "--from", &member.dir.file(file)]);
    run(command.args(line.split_whitespace()))
}

/// Writes a kubeconfig for the member with this user, and returns its name.
fn kubeconfig_of(member: &Server, user: Value) -> &'static str {
    let kubeconfig = value!({
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": member.url(), "certificate-authority": "data/pki/ca.crt"}}],
        "users": [{"name": "a", "user": user}],
    });
    member.dir.write("other.json", &kubeconfig.to_string());
    "other.json"
}

fn names(hub: &Server, path: &str) -> Vec<String> {
    hub.admin().get(path).ok()["items"].items().iter().map(|it| it.name().to_owned()).collect()
}

fn secrets(hub: &Server) -> Vec<String> {
    names(hub, "/api/v1/namespaces/roadstead-system/secrets")
}

fn stored_kubeconfig(hub: &Server) -> String {
    let template = "go-template={{range.items}}{{.data.kubeconfig|base64decode}}{{end}}";
    hub.kubectl(&format!("get secrets -n roadstead-system -o {template}")).ok()
}

#[test]
fn a_kubeconfig_as_people_have_it_is_cut_down_to_one_context_and_inlined() {
    let (hub, member) = (Server::start(), Server::start());
    member.dir.write("token", &format!("{ADMIN_TOKEN}\r\n"));
    let text = format!(
        "\u{feff}# Mine.\ncurrent-context: other\ncontexts:\n- {{name: other, context: {{cluster: eu, user: other}}}}\n\
         - {{name: eu, context: {{cluster: eu, user: eu}}}}\nclusters:\n- name: eu\n  cluster:\n    server: {}/\n    \
         certificate-authority: data/pki/ca.crt\nusers:\n- {{name: other, user: {{token: unrelated}}}}\n\
         - {{name: eu, user: {{tokenFile: ./token}}}}\n",
        member.url()
    );
    member.dir.write("config", &text.replace('\n', "\r\n"));
    join(&hub, &member, "config", "eu").fails("does not accept the kubeconfig's credentials");
    join(&hub, &member, "config", "eu --from-context=eu --label env=prod -l a=,b=c")
        .prints("cluster/eu joined: Kubernetes v1.37");

    let cluster = hub.admin().get(&format!("{CLUSTERS}/eu")).ok();
    assert!(cluster.condition_holds("Ready"));
    assert_eq!(*cluster.labels(), value!({"a": "", "b": "c", "env": "prod"}));
    assert_eq!(*cluster.at("spec.kubeconfigSecret"), value!({"namespace": "roadstead-system", "name": "eu"}));
    let stored = stored_kubeconfig(&hub);
    assert!(stored.contains(ADMIN_TOKEN) && !stored.contains("unrelated") && !stored.contains("ca.crt"), "{stored}");
    hub.admin().get("/clusters/eu/api/v1/namespaces/default").ok();

    hub.kubectl("delete cluster eu").ok();
    eventually("the credential has gone with the member", || secrets(&hub).is_empty());
}

#[test]
fn the_kubeconfig_may_be_a_list_of_files_or_standard_input() {
    let (hub, member) = (Server::start(), Server::start());
    let whole = std::fs::read_to_string(member.kubeconfig()).unwrap();
    member.dir.write("arn:aws:eks", &whole);
    member.dir.write("stranger", "users: [{name: test, user: {token: unknown}}]");
    let join_from = |list: &str| {
        let mut command = roadstead();
        command.current_dir(member.dir.path()).env("KUBECONFIG", hub.kubeconfig());
        Process::spawn_with_input(command.args(["join", "eu", "--from", list]), &whole).finish()
    };
    for list in ["-", "absent:kubeconfig:stranger:", "-:stranger", "arn:aws:eks"] {
        join_from(list).prints("cluster/eu");
    }
    join_from("stranger:-").fails("does not accept the kubeconfig's credentials");
    join_from("absent:missing").fails("cannot read \"absent\"");
}

#[test]
fn the_rights_that_are_missing_are_listed() {
    let (hub, member) = (Server::start(), Server::start());
    let file = kubeconfig_of(&member, value!({"token": "alice-token"}));
    grant(&member, "a", &["get,list * *", "impersonate core users"]);
    let missing = ":\n  watch *.*\n  impersonate groups\n  create subjectaccessreviews.authorization.k8s.io\n";
    join(&hub, &member, file, "eu").fails(missing);
    assert!(names(&hub, CLUSTERS).is_empty() && secrets(&hub).is_empty());

    let shared = join(&hub, &member, file, "eu --identity=shared");
    assert!(shared.status.success() && shared.stderr.contains("may not read everything"), "{shared:?}");
    join(&hub, &member, file, "eu").ok();
    assert_eq!(*hub.admin().get(&format!("{CLUSTERS}/eu")).ok().at("spec.identity"), "Shared");
    grant(&member, "b", &["watch * *", "impersonate core groups", "create authorization.k8s.io subjectaccessreviews"]);
    join(&hub, &member, file, "eu --identity=Caller").prints("updated");
    hub.admin().get("/clusters/eu/api/v1/secrets").ok();
}

#[test]
fn a_cluster_has_one_name_and_a_name_one_cluster() {
    let (hub, eu, us) = (Server::start(), Server::start(), Server::start());
    join(&hub, &eu, "kubeconfig", "eu").ok();
    join(&hub, &eu, "data/admin.kubeconfig", "twin").fails("joined already, as \"eu\"");
    join(&hub, &us, "kubeconfig", "eu").fails("the name of another cluster");
    assert_eq!([names(&hub, CLUSTERS), secrets(&hub)], [["eu"]; 2]);
}

#[test]
fn joining_again_replaces_the_credential_unless_the_hub_cannot_use_it() {
    let (hub, member) = (Server::start(), Server::start());
    join(&hub, &member, "kubeconfig", "eu --label env=prod").ok();
    join(&hub, &member, "data/admin.kubeconfig", "eu --label tier=1").prints("cluster/eu updated");
    let stored = stored_kubeconfig(&hub);
    assert!(stored.contains("client-key-data") && !stored.contains(ADMIN_TOKEN), "{stored}");

    let credential = value!({"status": {"token": ADMIN_TOKEN}}).to_string();
    let plugin = kubeconfig_of(&member, value!({"exec": {"command": "echo", "args": [credential]}}));
    join(&hub, &member, plugin, "eu --label env=test,new=1").fails("--fleet-allow-exec='echo ");
    let cluster = hub.admin().get(&format!("{CLUSTERS}/eu?waitFor=ready")).ok();
    assert_eq!((cluster.labels(), stored_kubeconfig(&hub)), (&value!({"env": "prod", "tier": "1"}), stored));
}

#[test]
fn a_join_that_fails_says_why_and_leaves_nothing() {
    let (hub, mut member) = (Server::start(), Server::start());
    for (file, line, part) in [
        ("kubeconfig", "EU", "lower-case"),
        ("kubeconfig", "eu --label env", "KEY=VALUE"),
        ("kubeconfig", "eu --label env=a/b", "metadata.labels"),
        ("kubeconfig", "eu --from-context=absent", "the contexts are [\"test\"]"),
        ("kubeconfig", "eu --as=bob", "\"bob\" cannot list"),
        ("absent", "eu", "cannot read"),
        ("tokens.csv", "eu", "not a kubeconfig"),
    ] {
        join(&hub, &member, file, line).fails(part);
    }
    join(&hub, &member, kubeconfig_of(&member, Value::object()), "eu").fails("system:anonymous");
    let credential = value!({"status": {"token": ADMIN_TOKEN}}).to_string();
    let plugin = kubeconfig_of(&member, value!({"exec": {"command": "echo", "args": [credential]}}));
    join(&hub, &member, plugin, "eu").fails("the hub cannot use it: BadKubeconfig");

    let website = Mock::start(|_| (200, Value::object()));
    let cluster = value!({"server": &website.url, "insecure-skip-tls-verify": true});
    let kubeconfig = value!({"contexts": [{"context": {}}], "clusters": [{"cluster": cluster}]});
    member.dir.write("website", &kubeconfig.to_string());
    join(&hub, &member, "website", "eu").fails("does not answer like a Kubernetes API server");
    member.kill();
    join(&hub, &member, "kubeconfig", "eu").fails(&format!("the member: no answer from {}", member.url()));
    assert!(names(&hub, CLUSTERS).is_empty() && secrets(&hub).is_empty());
}

#[test]
fn joining_again_with_a_credential_that_cannot_read_the_id_is_about_rights() {
    let (hub, member) = (Server::start(), Server::start());
    join(&hub, &member, "kubeconfig", "eu").ok();
    let file = kubeconfig_of(&member, value!({"token": "alice-token"}));
    join(&hub, &member, file, "eu").fails("needs these rights");
    let shared = join(&hub, &member, file, "eu --identity=Shared");
    assert!(shared.status.success() && shared.stderr.contains("cannot tell whether"), "{shared:?}");
    join(&hub, &member, "kubeconfig", "eu").prints("updated");
}

#[test]
fn a_kubeconfig_that_leads_back_to_the_hub_is_refused() {
    let (hub, member) = (Server::start(), Server::start());
    hub.join("eu", &member, value!({}));
    let mut circle = hub.standalone_kubeconfig(ADMIN_TOKEN);
    circle.each_mut("clusters")[0].set("cluster.server", format!("{}/clusters/eu", hub.url()));
    member.dir.write("circle", &circle.to_string());
    join(&hub, &member, "circle", "eu").fails("leads to the hub's own /clusters/eu");
    hub.admin().get("/clusters/eu/version").ok();
}

#[test]
fn an_interrupted_join_is_taken_back_and_the_next_tidies_up_after_a_killed_one() {
    let (mut hub, member) = (Server::start(), Server::start());
    join(&hub, &member, "kubeconfig", "eu").ok();
    // Such a hub never tries the new credential, so `join` waits.
    hub.restart_with(&["--fleet=false"]);
    let secret = |hub: &Server| hub.admin().get(&format!("{CLUSTERS}/eu")).ok().take("spec.kubeconfigSecret.name");
    let begin = |hub: &Server| {
        let mut command = roadstead();
        command.env("KUBECONFIG", hub.kubeconfig()).args(["join", "eu", "--from", &member.dir.file("kubeconfig")]);
        let process = Process::spawn(&mut command);
        eventually("the Cluster has a new Secret", || secret(hub) != "eu");
        process
    };
    for signal in ["INT", "TERM"] {
        let process = begin(&hub);
        process.signal(signal);
        process.finish().fails("interrupted");
        assert_eq!((secret(&hub), secrets(&hub)), (value!("eu"), vec!["eu".to_owned()]));
    }

    let process = begin(&hub);
    let path = format!("/api/v1/namespaces/roadstead-system/secrets/{}", secret(&hub).str());
    eventually("the Cluster owns it", || !hub.admin().get(&path).ok().owners().is_empty());
    process.signal("KILL");
    hub.restart_with(&[]);
    join(&hub, &member, "kubeconfig", "eu").ok();
    assert_eq!(secrets(&hub), [secret(&hub).str()]);
}
