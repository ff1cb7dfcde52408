//! With kube-apiserver as a member, which is stricter than Roadstead in places and runs no controllers.

use std::process::Command;

use super::*;
use crate::harness::{Mock, Reference, peer, roadstead, run};

/// The README's block of commands for the fleet.
fn readme_commands() -> impl Iterator<Item = &'static str> {
    let readme = include_str!("../../../../../README.md");
    readme.split("```").find(|block| block.contains("roadstead join")).unwrap().lines().skip(1)
}

/// Runs a pod of the Deployment `web` by hand, on a node whose kubelet has this loopback port.
fn run_web(member: &Endpoint, kubelet_port: u16) {
    let status = value!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet_port}},
    });
    member.admin().post("/api/v1/nodes", &value!({"metadata": {"name": "n"}, "status": status})).ok();
    member.kubectl("create deployment web --image=app").ok();
    member.kubectl(r#"run web-1 --image=app -l app=web --overrides={"spec":{"nodeName":"n"}}"#).ok();
}

#[test]
fn the_readmes_fleet_commands_work() {
    let (hub, [eu, us]) = (Server::start(), [Reference::start(), Reference::start()]);
    let kubelet = Mock::start(|request| (200, request.uri().path().into()));
    [&eu, &us].into_iter().for_each(|member| run_web(member, kubelet.port));
    hub.dir.write("eu.kubeconfig", &eu.dir.read("kubeconfig"));
    std::fs::create_dir(hub.dir.path().join(".kube")).unwrap();
    hub.dir.write(".kube/config", &us.dir.read("kubeconfig").replace("\"test\"", "\"us-east\""));

    let follow = |line: &str| {
        let line = line.replace('~', &hub.dir.path().to_string_lossy());
        let (program, arguments) = line.split_once(' ').unwrap();
        let mut command = if program == "roadstead" { roadstead() } else { Command::new(peer(program)) };
        command.current_dir(hub.dir.path()).env("HOME", hub.dir.path()).args(arguments.split_whitespace());
        run(command.env("KUBECONFIG", hub.data_dir().join("admin.kubeconfig"))).ok()
    };
    let [joined, _, all, prod, log] = readme_commands().map(follow).collect::<Vec<_>>().try_into().unwrap();
    assert!(joined.starts_with("cluster/eu joined: Kubernetes v1."), "{joined}");
    assert!(all.contains("web-1@eu") && all.contains("web-1@us"), "{all}");
    assert!(prod.contains("web-1@eu") && !prod.contains("web-1@us"), "{prod}");
    assert_eq!(log, "\"/containerLogs/default/web-1/web-1\"");
}

#[test]
fn copies_are_made_adopted_left_and_removed() {
    let (mut hub, member) = (Server::start(), Reference::start());
    hub.join("eu", &member, value!({}));
    add_namespace(&hub);
    add_namespace(&member);
    let mut own = web(1);
    own.push("spec.template.spec.containers", value!({"name": "sidecar", "image": "old"}));
    let own = member.admin().post(DEPLOYMENTS, &own).ok();
    let kinds = ["apps/v1 Deployment", "v1 ConfigMap", "v1 Service"];
    hub.admin().post(POLICIES, &policy("all", &kinds, value!({"onConflict": "Adopt"}))).ok();
    hub.admin().post(DEPLOYMENTS, &web(2)).ok();
    for line in ["expose deployment web --port=80", "create configmap a"] {
        hub.kubectl(&format!("-n shop {line}")).ok();
    }
    hub.roadstead("wait -n shop service/web").ok();
    hub.roadstead("wait -n shop configmap/a").ok();
    let adopted =
        eventually_some("it is adopted", || Some(on(&member, WEB)).filter(|it| it.at("spec.replicas").int() == 2));
    assert_eq!((adopted.uid(), adopted.at("spec.template.spec.containers").items().len()), (own.uid(), 1));

    hub.restart();
    hub.admin().patch("merge", &format!("{POLICIES}/all"), &policy("all", &kinds[2..], value!({}))).ok();
    eventually("the plain copy is gone", || on(&member, &format!("{MAPS}/a")).is_null());
    hub.kubectl("-n shop delete service web").ok();
    eventually("the Service is gone", || on(&member, "/api/v1/namespaces/shop/services/web").is_null());
    assert_eq!(on(&member, WEB), adopted);
    hub.roadstead("orphans --delete --yes").prints("deployment/web in shop on eu deleted");
    assert_eq!(on(&member, WEB), Value::Null);
}

#[test]
fn an_older_member_gets_copies_without_the_defaults_that_it_lacks() {
    let (hub, member) = (Server::start(), Reference::start_older());
    hub.join("eu", &member, value!({}));
    add_namespace(&hub);
    let kinds = ["apps/v1 StatefulSet", "batch/v1 Job", "v1 Service"];
    hub.admin().post(POLICIES, &policy("all", &kinds, value!({}))).ok();
    let (sets, mut set) = ("/apis/apps/v1/namespaces/shop/statefulsets", web(1));
    set.set("kind", "StatefulSet");
    hub.admin().post(sets, &set).ok();
    for line in ["service clusterip web --tcp=80", "job web --image=app"] {
        hub.kubectl(&format!("-n shop create {line}")).ok();
    }
    hub.roadstead("wait -n shop service/web").ok();
    eventually("all are there", || member.kubectl("-n shop get sts/web job/web svc/web").status.success());

    let chosen = value!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}});
    hub.admin().patch("merge", &format!("{sets}/web"), &chosen).ok();
    eventually("the copy fails", || {
        on(&hub, &format!("{POLICIES}/all")).to_string().contains("not declared in schema")
    });
}
