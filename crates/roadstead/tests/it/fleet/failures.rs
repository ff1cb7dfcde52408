//! Members that hang, die, err or are of another version.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Fleet, MAPS, await_reason, brief, map, names};
use crate::harness::{Mock, Process, Reference, Server, eventually, peer, standalone_kubeconfig, value};

#[test]
fn a_hung_member_is_named_keeps_its_objects_and_is_taken_back() {
    let mut fleet = Fleet::with_maps();
    let (admin, all) = (fleet.hub.admin(), format!("/fleet{MAPS}"));
    let mut watch =
        admin.watch(&format!("{all}?watch=true&resourceVersion={}", admin.get(&all).ok().resource_version()));
    fleet.us.process().signal("STOP");
    let frozen = admin.get(&format!("{all}/z@us"));
    assert_eq!((frozen.header("roadstead-unreachable"), frozen.body.at("data.rank").str()), ("us", "4"));
    let listed = admin.get(&all);
    assert!(listed.header("warning").contains(r#"cluster \"us\" is unreachable since"#), "{:?}", listed.headers);
    assert_eq!(names(&listed.ok()), "a@eu same@eu same@us z@us");
    assert_eq!(admin.get(&format!("{all}?requireAll=true")).header("roadstead-unreachable"), "us");
    for path in ["?requireAll=true", "/z@us?requireAll=true", "/absent@us"] {
        admin.get(&format!("{all}{path}")).refused(503, "unreachable");
    }
    admin.delete(&format!("{all}/z@us")).refused(503, "unreachable");
    assert_eq!(admin.get(&format!("{all}?requireAll=true&clusterSelector=env%3Dprod")).code, 200);
    fleet.eu.admin().post(MAPS, &map("b", "5")).ok();
    assert_eq!(brief(&mut watch, 1), "ADDED b@eu");

    fleet.hub.process().signal("STOP");
    fleet.us.restart();
    fleet.us.kubectl("delete configmap z same").ok();
    fleet.us.admin().post(MAPS, &map("same", "6")).ok();
    fleet.hub.process().signal("CONT");
    assert_eq!(brief(&mut watch, 3), "DELETED same@us, ADDED same@us, DELETED z@us");
}

#[test]
fn a_member_that_errs_is_named_and_a_compacted_one_is_listed_again() {
    let stage = Arc::new(AtomicU32::new(0));
    let seen = stage.clone();
    let member = Mock::start(move |request| {
        let resources =
            value!([{"name": "configmaps", "kind": "ConfigMap", "namespaced": true, "verbs": ["list", "watch"]}]);
        let failure = |code: u16| (code, value!({"kind": "Status", "code": code, "message": "out of order"}));
        match (request.uri().path(), seen.load(Ordering::SeqCst)) {
            ("/api", _) => (200, value!({"versions": ["v1"]})),
            ("/api/v1", _) => (200, value!({"resources": resources})),
            ("/api/v1/configmaps", 1) => failure(500),
            ("/api/v1/configmaps", _) if request.uri().query().unwrap().contains("watch") => failure(410),
            ("/api/v1/configmaps", stage) => {
                let metadata =
                    value!({"name": "m", "namespace": "default", "uid": "m", "resourceVersion": stage.to_string()});
                (200, value!({"kind": "ConfigMapList", "items": [{"metadata": metadata, "future": stage}]}))
            }
            _ => (200, value!({"metadata": {"uid": "mock"}})),
        }
    });
    let (fleet, all) = (Fleet::with_maps(), format!("/fleet{MAPS}"));
    fleet.hub.store_kubeconfig("odd", &standalone_kubeconfig(&member.url, &member.ca_bundle, "token"));
    fleet.hub.add_cluster("odd", value!({}));
    await_reason(&fleet.hub, "odd", "Reachable");
    let admin = fleet.hub.admin();
    let mut watch = admin.watch(&format!("{all}?watch=true&fieldSelector=metadata.name%3Dm"));
    assert_eq!(brief(&mut watch, 1), "ADDED m@odd");
    stage.store(1, Ordering::SeqCst);
    eventually("the member is named", || admin.get(&all).header("roadstead-unreachable") == "odd");
    assert_eq!(names(&admin.get(&all).ok()), "a@eu m@odd same@eu same@us z@us");
    stage.store(2, Ordering::SeqCst);
    let event = watch.event();
    assert_eq!((event["type"].str(), event.at("object.future").int()), ("MODIFIED", 2));
}

#[test]
fn a_resource_that_cannot_be_watched_is_listed_live_as_the_caller() {
    let member = Mock::start(|request| {
        let resource = value!({"name": "nodes", "kind": "NodeMetrics", "verbs": ["get", "list"]});
        let asked =
            value!([request.headers().get("impersonate-user").map(|it| it.to_str().unwrap()), request.uri().query()]);
        let body = match request.uri().path() {
            "/apis" => value!({"groups": [{"versions": [{"groupVersion": "metrics.k8s.io/v1beta1"}]}]}),
            "/apis/metrics.k8s.io/v1beta1" => value!({"resources": [resource]}),
            "/apis/metrics.k8s.io/v1beta1/nodes" => {
                value!({"kind": "NodeMetricsList", "items": [{"metadata": {"name": "n"}, "asked": asked}]})
            }
            _ => value!({"metadata": {"uid": "mock"}}),
        };
        (200, body)
    });
    let (fleet, path) = (Fleet::start(), "/fleet/apis/metrics.k8s.io/v1beta1/nodes?labelSelector=a%3Db@odd");
    fleet.hub.store_kubeconfig("odd", &standalone_kubeconfig(&member.url, &member.ca_bundle, "token"));
    fleet.hub.add_cluster("odd", value!({}));
    await_reason(&fleet.hub, "odd", "Reachable");
    let list = fleet.hub.admin().get(path).ok();
    assert_eq!(
        (&*names(&list), &list["items"][0]["asked"]),
        ("n@odd", &value!(["admin", "labelSelector=a%3Db&limit=250"]))
    );
    fleet.hub.admin().get(&format!("{path}&watch=true")).refused(405, "cannot be watched");
    drop(member);
    assert_eq!(fleet.hub.admin().get(path).header("roadstead-unreachable"), "odd");
}

#[test]
fn kubernetes_1_22_is_a_member_like_any_other() {
    let (hub, new, old) = (Server::start(), Server::start(), Reference::start_older());
    hub.join("new", &new, value!({}));
    hub.join("old", &old, value!({}));
    hub.kubectl("get cluster old").prints("v1.22");
    let kubectl = |line: &str| hub.kubectl(&format!("--server {}/fleet {line}", hub.url()));
    let scaler = value!({"metadata": {"name": "web"}, "spec": {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 3,
        "targetCPUUtilizationPercentage": 70,
    }});
    for member in [&*new, &*old] {
        member.kubectl("create deployment web --image=app").ok();
        member.admin().post("/apis/autoscaling/v1/namespaces/default/horizontalpodautoscalers", &scaler).ok();
    }
    kubectl("scale deployment web@old --replicas=2").ok();
    kubectl("get deployments -o jsonpath={.items[*].spec.replicas}").prints("1 2");

    let utilization = "-o jsonpath={..averageUtilization}";
    kubectl(&format!("get horizontalpodautoscalers.v2.autoscaling {utilization}")).prints("70 70");
    kubectl(&format!("get horizontalpodautoscalers.v2.autoscaling web@old {utilization}")).prints("70");
    kubectl("label horizontalpodautoscalers.v2.autoscaling web@old a=b")
        .fails("kubectl calls horizontalpodautoscalers.v");
    assert!(kubectl("get servicecidrs").stderr.contains(r#"cluster "old" does not serve"#));
    assert!(kubectl("get podsecuritypolicies").stderr.contains(r#"cluster "new" does not serve"#));
    kubectl("explain podsecuritypolicy --output plaintext-openapiv2").prints("PodSecurityPolicy governs");
}

#[test]
fn a_stock_informer_ends_up_equal_to_the_union_of_the_members() {
    let (mut fleet, mut random) = (Fleet::start(), fastrand::Rng::with_seed(8));
    let mut kubeconfig = fleet.hub.standalone_kubeconfig(crate::harness::ADMIN_TOKEN);
    kubeconfig.each_mut("clusters")[0].set("cluster.server", format!("{}/fleet", fleet.hub.url()));
    kubeconfig.set("current-context", "it");
    let kubeconfig = fleet.hub.dir.write("fleet.kubeconfig", &kubeconfig.to_string());
    let start =
        |arguments| Process::spawn(Command::new(peer("informer")).env("KUBECONFIG", &kubeconfig).args(arguments));
    let informers = [(start(["list", "parity"]), "parity"), (start(["stream", "parity=odd"]), "parity%3Dodd")];

    for round in 0..6 {
        for _ in 0..40 {
            let (member, name) = (if random.bool() { &fleet.eu } else { &fleet.us }, format!("m{}", random.u8(..16)));
            let (path, rank) = (format!("{MAPS}/{name}?fieldManager=a"), random.u8(..));
            let mut object = map(&name, &rank.to_string());
            object.set_label("parity", if rank % 2 == 1 { "odd" } else { "even" });
            drop(if rank < 64 { member.admin().delete(&path) } else { member.admin().patch("apply", &path, &object) });
            match random.u8(..40) {
                0 => fleet.eu.restart(),
                1 => fleet.us.restart(),
                _ => {}
            }
        }
        if round == 3 {
            fleet.hub.restart();
        }
        for (informer, selector) in &informers {
            let mut union = Vec::new();
            for (cluster, member) in [("eu", &fleet.eu), ("us", &fleet.us)] {
                let list = member.admin().get(&format!("{MAPS}?labelSelector={selector}")).ok();
                union.extend(
                    list["items"]
                        .items()
                        .iter()
                        .map(|it| format!("{}@{cluster}={}", it.name(), it.at("data.rank").str())),
                );
            }
            union.sort();
            let union = union.join(" ");
            eventually(&format!("the informer has {union}"), || informer.stdout().lines().last() == Some(&union));
        }
    }
}
