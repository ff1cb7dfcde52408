//! Each action is run again and again, and the server is killed before its first write, before its second, and so on.
//!
//! A webhook sees every write that an operation makes, to its own status or to anything else, and holds the chosen one
//! back until the server is dead.

use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::*;
use crate::authorization::grant;
use crate::harness::{Etcd, Mock};

#[derive(Clone, Copy, PartialEq)]
enum Gate {
    Open,
    /// It lets this many more writes pass.
    Passing(usize),
    Holding,
}

struct Rig {
    server: Server,
    gate: Arc<Mutex<Gate>>,
    _webhook: Mock,
}

impl Rig {
    fn start() -> Self {
        let (server, admin) = cluster();
        grant(&server, "all", &["* * *"]);
        let gate = Arc::new(Mutex::new(Gate::Open));
        let shared = gate.clone();
        let webhook = Mock::start(move |request| {
            let mut review = request.into_body();
            {
                let mut gate = shared.lock().unwrap();
                *gate = match *gate {
                    Gate::Passing(0) => Gate::Holding,
                    Gate::Passing(left) => Gate::Passing(left - 1),
                    other => other,
                };
            }
            eventually("the gate opens", || *shared.lock().unwrap() != Gate::Holding);
            let uid = review.take("request.uid");
            review.set("response", value!({"uid": uid, "allowed": true}));
            (200, review)
        });
        let is_step = "request.userInfo.username.endsWith(':roadstead-operation-controller') || \
            (request.userInfo.username == 'alice' && request.resource.resource != 'operations' && !request.dryRun)";
        let hook = value!({
            "name": "gate.example.com",
            "clientConfig": {"url": &webhook.url, "caBundle": BASE64_STANDARD.encode(&webhook.ca_bundle)},
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]}],
            "matchConditions": [{"name": "step", "expression": is_step}],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "admissionReviewVersions": ["v1"],
        });
        let configuration = value!({"metadata": {"name": "gate"}, "webhooks": [hook]});
        admin.post("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", &configuration).ok();
        Self { server, gate, _webhook: webhook }
    }

    /// Has the operation that `begin` starts succeed despite a crash before its write number `step`, counted from 0.
    /// Returns whether it had that many.
    fn crash(&mut self, step: usize, begin: impl FnOnce(&Server) -> String) -> bool {
        *self.gate.lock().unwrap() = Gate::Passing(step);
        let (path, admin) = (begin(&self.server), self.server.admin());
        let is_holding = || *self.gate.lock().unwrap() == Gate::Holding;
        eventually("it is held or over", || is_holding() || *admin.get(&path).ok().at("status.phase") != "Running");
        let crashed = is_holding();
        if crashed {
            self.server.kill();
        }
        *self.gate.lock().unwrap() = Gate::Open;
        if crashed {
            self.server.restart();
        }
        ends(&self.server.admin(), &path, "Succeeded");
        crashed
    }
}

/// Runs a round for each step, until one finds no step to crash at. There must have been `at_least` steps.
fn at_each_step(at_least: usize, mut round: impl FnMut(&mut Rig, usize) -> bool) {
    let mut rig = Rig::start();
    let steps = (0..).take_while(|step| round(&mut rig, *step)).count();
    assert!(steps >= at_least, "only {steps} steps");
}

#[test]
fn a_restart_changes_the_template_once() {
    at_each_step(3, |rig, step| {
        let name = format!("web-{step}");
        let path = deploy(&rig.server.admin(), &workload("Deployment", &name));
        let crashed = rig.crash(step, |server| start(&server.alice(), "Restart", "Deployment", &name, Value::Null));
        let after = rig.server.admin().get(&format!("{path}?waitFor=ready&timeoutSeconds=0")).ok();
        assert_eq!((after.generation(), after.annotation("deployment.kubernetes.io/revision")), (2, Some("2")));
        crashed
    });
}

#[test]
fn a_rollback_goes_back_once() {
    at_each_step(3, |rig, step| {
        let name = format!("db-{step}");
        let path = deploy(&rig.server.admin(), &workload("StatefulSet", &name));
        release(&rig.server.admin(), &path, "v2");
        let crashed = rig.crash(step, |server| start(&server.alice(), "Rollback", "StatefulSet", &name, Value::Null));
        let after = rig.server.admin().get(&format!("{path}?waitFor=ready&timeoutSeconds=0")).ok();
        assert_eq!((after.generation(), image_of(&after)), (3, "v1"));
        crashed
    });
}

#[test]
fn an_undo_brings_a_namespace_back_once() {
    at_each_step(6, |rig, step| {
        let (admin, name) = (rig.server.admin(), format!("shop-{step}"));
        let (namespace, maps) = (format!("/api/v1/namespaces/{name}"), format!("/api/v1/namespaces/{name}/configmaps"));
        admin.post("/api/v1/namespaces", &named(&name)).ok();
        let owner = admin.post(&maps, &named("owner")).ok();
        let mut part = named("part");
        part.push(
            "metadata.ownerReferences",
            value!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner.uid()}),
        );
        admin.post(&maps, &part).ok();
        admin.delete(&namespace).ok();
        admin.get(&format!("{namespace}?waitFor=deleted")).ok();

        let mut undo = operation("Undo", "Namespace", &name, Value::Null);
        undo.take("spec.target.namespace");
        let crashed = rig.crash(step, |it| format!("{OPERATIONS}/{}", it.alice().post(OPERATIONS, &undo).ok().name()));
        let [owner, part] = ["owner", "part"].map(|map| rig.server.admin().get(&format!("{maps}/{map}")).ok());
        assert_eq!(part.owners()[0]["uid"], owner.uid());
        crashed
    });
}

#[test]
fn an_undo_is_not_undone_by_its_own_repetition() {
    at_each_step(3, |rig, step| {
        let (name, admin) = (format!("map-{step}"), rig.server.admin());
        admin.post(MAPS, &named(&name)).ok();
        admin.patch("merge", &format!("{MAPS}/{name}"), &value!({"data": {"k": "new"}})).ok();
        let crashed = rig.crash(step, |server| start(&server.alice(), "Undo", "ConfigMap", &name, Value::Null));
        let history = rig.server.admin().get(&format!("{MAPS}/{name}?history=true")).ok().take("items");
        assert_eq!((history.items().len(), history[0].has("object.data")), (3, false));
        crashed
    });
}

#[test]
fn a_replace_loses_neither_object() {
    at_each_step(5, |rig, step| {
        let name = format!("map-{step}");
        let old = rig.server.admin().post(MAPS, &value!({"metadata": {"name": &name}, "immutable": true})).ok();
        let options = value!({"object": {"data": {"k": "new"}}});
        let crashed = rig.crash(step, |server| start(&server.alice(), "Replace", "ConfigMap", &name, options));
        let new = rig.server.admin().get(&format!("{MAPS}/{name}")).ok();
        assert!(new.uid() != old.uid() && *new.at("data.k") == "new" && !new.is_deleting(), "{new}");
        crashed
    });
}

#[test]
fn a_drain_leaves_the_node_cordoned_and_empty() {
    at_each_step(6, |rig, step| {
        let (admin, node) = (rig.server.admin(), format!("/api/v1/nodes/{NODE}"));
        admin.patch("merge", &node, &value!({"spec": {"unschedulable": false}})).ok();
        for name in ["a", "b"] {
            let mut pod = pod(name);
            pod.set("spec.nodeName", NODE);
            admin.post(PODS, &pod).ok();
        }
        let crashed = rig.crash(step, |server| start(&server.alice(), "Drain", "Node", NODE, value!({"force": true})));
        let admin = rig.server.admin();
        assert!(pods_on_node(&admin).is_empty() && admin.get(&node).ok().at("spec.unschedulable").is_true());
        let operations = admin.delete(OPERATIONS).ok();
        assert_eq!(*operations["items"][0].at("status.progress"), value!({"done": 2, "total": 2}));
        crashed
    });
}

#[test]
fn a_write_and_a_deletion_are_followed_to_their_ends() {
    at_each_step(1, |rig, step| {
        let (collection, web) = (format!("{APPS}/deployments"), workload("Deployment", "web"));
        let writing = rig.crash(step, |server| accepted(asynchronous(&server.admin()).post(&collection, &web)));
        rig.server.admin().get(&format!("{WEB}?waitFor=ready&timeoutSeconds=0")).ok();
        let deleting = rig.crash(step, |server| accepted(asynchronous(&server.admin()).delete(WEB)));
        assert!(pods(&rig.server.admin(), "").is_empty() && rig.server.admin().get(WEB).code == 404);
        writing || deleting
    });
}

/// Admission does not see a rewrite, so the crashes come before and after a step's rewrites.
#[test]
fn a_migration_stores_every_object_again() {
    at_each_step(2, |rig, step| {
        let (admin, secrets) = (rig.server.admin(), "/api/v1/namespaces/default/secrets");
        admin.delete(secrets).ok();
        let before = ["a", "b"].map(|name| admin.post(secrets, &named(name)).ok());
        let crashed = rig.crash(step, |server| start(&server.alice(), "MigrateStorage", "Secret", "", Value::Null));
        let after = rig.server.admin().get(secrets).ok();
        let is_rewritten = |(old, new): (&Value, &Value)| old.resource_version() != new.resource_version();
        assert_eq!(before.iter().zip(after["items"].items()).map(is_rewritten).collect::<Vec<_>>(), [true; 2]);
        crashed
    });
}

#[test]
fn another_replica_finishes_what_a_dead_leader_began() {
    let etcd = Etcd::start(1);
    let mut former = etcd.replica(0, &[]);
    let admin = former.admin();
    admin.post(MAPS, &value!({"metadata": {"name": "a", "finalizers": ["example.com/hold"]}})).ok();
    let replacing = start(&admin, "Replace", "ConfigMap", "a", value!({"object": {"data": {"k": "new"}}}));
    says(&admin, &replacing, "is being deleted");
    let heir = etcd.replica(0, &[]);
    former.kill();

    let (admin, path) = (heir.admin(), format!("{MAPS}/a"));
    let release = asynchronous(&admin).patch("merge", &path, &value!({"metadata": {"finalizers": []}}));
    ends(&admin, &accepted(release), "Succeeded");
    ends(&admin, &replacing, "Succeeded");
    assert_eq!(*admin.get(&path).ok().at("data.k"), "new");
}
