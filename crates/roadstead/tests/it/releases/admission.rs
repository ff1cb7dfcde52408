//! Admission plugins and pod security levels that later releases add.

use crate::harness::{Client, Reference, Reply, Server, Value, eventually, run, value};

const CORE: &str = "/api/v1/namespaces/default";
const PODS: &str = "/api/v1/namespaces/default/pods";
const NODES: &str = "/api/v1/nodes";

const ZONE: &str = "topology.kubernetes.io/zone";
const REGION: &str = "topology.kubernetes.io/region";

const NO_ACCOUNTS: &str = "--disable-admission-plugins=ServiceAccount";

/// A pod with one container, and these further fields in its spec.
fn pod(name: &str, mut spec: Value) -> Value {
    spec.set_default("containers", value!([{"name": "a", "image": "a"}]));
    value!({"metadata": {"name": name}, "spec": spec})
}

fn cpu(amount: &str) -> Value {
    value!({"requests": {"cpu": amount}})
}

/// A list of one container that requests so much CPU.
fn container(name: &str, amount: &str) -> Value {
    value!([{"name": name, "image": "a", "resources": cpu(amount)}])
}

fn resize(client: &Client, name: &str, spec: Value) -> Reply {
    client.patch("strategic-merge", &format!("{PODS}/{name}/resize"), &value!({"spec": spec}))
}

fn add_node(client: &Client, name: &str, system: &str) {
    let metadata = value!({"name": name, "labels": {"kubernetes.io/os": system}});
    client.post(NODES, &value!({"metadata": metadata, "status": {"allocatable": {"cpu": "4", "memory": "1Gi"}}})).ok();
}

/// The labels and the nominated node of pods that get a node in each way.
fn placed_pods(client: &Client) -> Vec<Value> {
    let labels = value!({ZONE: "z", REGION: "r", "kubernetes.io/hostname": "n"});
    client.post(NODES, &value!({"metadata": {"name": "n", "labels": labels}})).ok();
    let labelled = |name: &str, node: Option<&str>| {
        let mut pod = pod(name, value!({"nodeName": node}));
        pod.set("metadata.labels", value!({ZONE: "own", "app": "old"}));
        pod
    };
    eventually("the server has heard of the node", || {
        let tried = client.post(&format!("{PODS}?dryRun=All"), &labelled("tried", Some("n"))).ok();
        tried.label(REGION).is_some()
    });

    let mut pods = vec![client.post(PODS, &labelled("born", Some("n"))).ok()];
    for (name, kind, node, door) in [
        ("usual", "Node", "n", "pods/usual/binding"),
        ("lost", "Node", "none", "pods/lost/binding"),
        ("kindless", "", "n", "pods/kindless/binding"),
        ("legacy", "Node", "n", "bindings"),
    ] {
        client.post(PODS, &labelled(name, None)).ok();
        client.patch("merge", &format!("{PODS}/{name}/status"), &value!({"status": {"nominatedNodeName": "m"}})).ok();
        let metadata = value!({"name": name, "labels": {REGION: "mine", "app": "new", "long": "a".repeat(70_000)}});
        let binding = value!({"metadata": metadata, "target": {"kind": kind, "name": node}});
        client.post(&format!("{CORE}/{door}"), &binding).ok();
        pods.push(client.get(&format!("{PODS}/{name}")).ok());
    }
    pods.iter().map(|pod| value!([pod.labels(), pod.at("status.nominatedNodeName")])).collect()
}

#[test]
fn pods_are_labelled_and_bound_as_by_kube_apiserver_with_the_gates() {
    let gates = "--feature-gates=PodTopologyLabelsAdmission=true,ClearingNominatedNodeNameAfterBinding=true";
    let expected = placed_pods(&Reference::start_with(&[NO_ACCOUNTS, gates]).admin());
    assert_eq!(expected[1][0][ZONE], "z");
    for server in [Server::like_reference(&[NO_ACCOUNTS, gates]), Server::at("1.35", &[NO_ACCOUNTS])] {
        assert!(placed_pods(&server.admin()) == expected);
    }
}

#[test]
fn at_1_34_a_binding_leaves_labels_and_the_nominated_node_alone() {
    let server = Server::at("1.34", &[NO_ACCOUNTS]);
    let admin = server.admin();
    admin.post(NODES, &value!({"metadata": {"name": "n", "labels": {ZONE: "z"}}})).ok();
    admin.post(PODS, &pod("a", value!({}))).ok();
    admin.patch("merge", &format!("{PODS}/a/status"), &value!({"status": {"nominatedNodeName": "m"}})).ok();
    let binding = value!({"metadata": {"name": "a", "labels": {"a": "b"}}, "target": {"kind": "Node", "name": "n"}});
    admin.post(&format!("{PODS}/a/binding"), &binding).ok();
    let bound = admin.get(&format!("{PODS}/a")).ok();
    assert!(bound.labels().is_zero() && bound.has("status.nominatedNodeName"), "{bound}");
}

#[test]
fn the_flags_take_the_names_of_the_releases_plugins() {
    let names = [
        ("1.34", "", "NodeDeclaredFeatureValidator"),
        ("1.35", "NodeDeclaredFeatureValidator", "PodResizeValidator"),
        ("1.36", "PodResizeValidator,PodGroupProtection,PodGroupWorkloadExists,JobValidation", "PodResize"),
        ("1.37", "PodResizeValidator,PodGroupProtection", "JobValidation"),
    ];
    for (release, known, unknown) in names {
        let flag = format!("--disable-admission-plugins=PodTopologyLabels,{known}");
        drop(Server::at(release, &[flag.trim_end_matches(',')]));
        let flags = ["--emulated-version", release, "--enable-admission-plugins", unknown];
        run(&mut Server::stopped().serve(&flags)).fails(&format!("unknown plugin {unknown:?}"));
    }
}

#[test]
fn a_resize_that_the_node_can_never_grant_is_refused_from_1_36() {
    for release in ["1.35", "1.36"] {
        let server = Server::at(release, &[NO_ACCOUNTS, "--controllers=none"]);
        let admin = server.admin();
        add_node(&admin, "linux", "linux");
        add_node(&admin, "windows", "windows");
        for (index, (node, amount, refusal)) in [
            ("linux", "4", None),
            ("", "5", None),
            ("linux", "4001m", Some(("cpu, requested: 4001, allocatable: 4000", "NodeCapacity"))),
            ("windows", "2", Some(("only supported on linux nodes", "UnsupportedPlatform"))),
            ("windows", "1", None),
            ("missing", "2", Some((r#"node "missing" not found"#, ""))),
        ]
        .into_iter()
        .enumerate()
        {
            let name = format!("p{index}");
            admin.post(PODS, &pod(&name, value!({"nodeName": node, "containers": container("a", "1")}))).ok();
            let reply = resize(&admin, &name, value!({"containers": container("a", amount)}));
            match refusal.filter(|_| release == "1.36") {
                Some((text, cause)) => {
                    assert_eq!(reply.refused(403, text).at("details.causes")[0]["reason"].str(), cause)
                }
                None => drop(reply.ok()),
            }
        }
    }
}

#[test]
fn a_new_sort_of_resize_needs_a_node_that_declares_it() {
    let server = Server::at("1.36", &[NO_ACCOUNTS, "--controllers=none"]);
    let admin = server.admin();
    add_node(&admin, "n", "linux");
    for (name, field, [before, after], feature) in [
        ("whole", "resources", ["1", "2"].map(cpu), "InPlacePodLevelResourcesVerticalScaling"),
        ("init", "initContainers", ["1", "2"].map(|it| container("i", it)), "InPlacePodVerticalScalingInitContainers"),
    ] {
        let spec = |amounts: &Value| {
            let mut spec = value!({"nodeName": "n"});
            spec.set(field, amounts);
            spec
        };
        admin.post(PODS, &pod(name, spec(&before))).ok();
        let refusal = format!(r#"requires features {feature} which are not available on node "n""#);
        resize(&admin, name, spec(&after)).refused(403, &refusal);
        admin.patch("merge", &format!("{NODES}/n/status"), &value!({"status": {"declaredFeatures": [feature]}})).ok();
        resize(&admin, name, spec(&after)).ok();
    }
}

#[test]
fn limit_ranges_and_quotas_bound_the_resize_of_a_pod_as_a_whole() {
    let server = Server::at("1.36", &[NO_ACCOUNTS, "--simulated-nodes=1"]);
    let admin = server.admin();
    let await_used = |amount: &str| {
        let quota = format!("{CORE}/resourcequotas/q");
        eventually("the quota is counted", || *admin.get(&quota).ok().at("status.used.cpu") == amount);
    };
    server.kubectl("create quota q --hard=cpu=3").ok();
    await_used("0");
    let limits = value!([{"type": "Pod", "min": {"cpu": "500m"}}]);
    admin.post(&format!("{CORE}/limitranges"), &value!({"metadata": {"name": "l"}, "spec": {"limits": limits}})).ok();
    admin.post(PODS, &pod("a", value!({"resources": cpu("1")}))).ok();
    server.kubectl("wait --for=condition=Ready pod/a --timeout=50s").ok();

    let resize_to = |amount| resize(&admin, "a", value!({"resources": cpu(amount)}));
    resize_to("100m").refused(403, "minimum cpu usage per Pod is 500m");
    resize_to("4").refused(403, "exceeded quota: q, requested: cpu=3");
    for amount in ["3", "2"] {
        resize_to(amount).ok();
        server
            .kubectl(&format!("wait --for=jsonpath={{.status.allocatedResources.cpu}}={amount} pod/a --timeout=50s"))
            .ok();
        await_used(amount);
    }
}

#[test]
fn a_mirror_pod_may_have_an_image_volume() {
    let server = Server::at("1.35", &["--controllers=none", "--authorization-mode=Node,RBAC"]);
    let node = server.admin().post(NODES, &value!({"metadata": {"name": "n"}})).ok();
    let kubelet = server
        .admin()
        .with_header("impersonate-user", "system:node:n")
        .with_header("impersonate-group", "system:nodes");
    let mut mirror = pod("a", value!({"nodeName": "n", "volumes": [{"name": "v", "image": {"reference": "a"}}]}));
    mirror.set_annotation("kubernetes.io/config.mirror", "hash");
    let owner = value!({"apiVersion": "v1", "kind": "Node", "name": "n", "uid": node.uid(), "controller": true});
    mirror.push("metadata.ownerReferences", owner);
    assert!(kubelet.post(PODS, &mirror).ok().at("spec.volumes")[0].has("image"));
}

#[test]
fn the_latest_pod_security_level_is_that_of_the_release() {
    let unmasked = value!([{"name": "a", "image": "a", "securityContext": {"procMount": "Unmasked"}}]);
    let sysctls = value!([{"name": "net.ipv4.tcp_notsent_lowat", "value": "1"}]);
    let pods = [
        pod("proc", value!({"hostUsers": false, "containers": unmasked})),
        pod("sysctl", value!({"securityContext": {"sysctls": sysctls}})),
    ];
    for (release, codes) in [("1.34", [403, 403]), ("1.35", [201, 403]), ("1.36", [201, 403]), ("1.37", [201, 201])] {
        let server = Server::at(release, &[NO_ACCOUNTS, "--controllers=none"]);
        server.kubectl("label namespace default pod-security.kubernetes.io/enforce=baseline").ok();
        assert_eq!(pods.each_ref().map(|pod| server.admin().post(PODS, pod).code), codes, "{release}");
    }
}
