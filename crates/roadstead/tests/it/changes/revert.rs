//! Taking a change set back.

use super::*;

/// Applies a set, and returns what takes that back.
#[track_caller]
fn release(admin: &Client, objects: &[Value]) -> Value {
    let mut answer =
        send(admin, "", value!({"set": {"name": "app"}, "apply": objects.to_vec(), "includeObjects": true})).ok();
    let mut changes = answer.take("status.changes");
    changes.make_array().push(answer.take("status.parent"));
    value!({"revert": changes})
}

#[test]
fn a_release_is_taken_back_whole_with_its_managers_whatever_controllers_have_written() {
    let server = Server::start_with(&["--simulated-nodes=1"]);
    let admin = server.admin();
    let first = [web("v1"), map("old", "1")];
    release(&admin, &first);
    let state = || {
        let [web, old, parent] =
            [WEB, &format!("{MAPS}/old"), &format!("{CORE}/secrets/app")].map(|path| admin.get(path).ok());
        value!([
            web.at("spec.template"),
            &old["data"],
            old.at("metadata.managedFields"),
            parent.at("metadata.annotations")
        ])
    };
    let before = state();

    let way_back = release(&admin, &[web("v2"), with(web("v2"), "metadata.name", "extra")]);
    admin.get(&format!("{WEB}?waitFor=ready")).ok();
    admin.get(&format!("{}?waitFor=ready", WEB.replace("web", "extra"))).ok();
    admin.patch("merge", WEB, &value!({"spec": {"replicas": 3}})).ok();

    let answer = send(&admin, "", way_back).ok();
    assert_eq!(actions(&answer), ["Update web", "Delete extra", "Create old", "Update app"]);
    assert_eq!(state(), before);
    assert_eq!(admin.get(WEB).ok().at("spec.replicas").int(), 3);
    let again = send(&admin, "", value!({"set": {"name": "app"}, "apply": first.to_vec()})).ok();
    assert_eq!(actions(&again), ["None web", "None old"]);
}

#[test]
fn somebodys_later_change_is_never_overwritten() {
    let server = Server::start();
    let admin = server.admin();
    release(&admin, &[map("changed", "1"), map("pruned", "1")]);
    let way_back = release(&admin, &[map("changed", "2"), map("created", "2")]);

    for name in ["changed", "created"] {
        admin.patch("merge", &format!("{MAPS}/{name}"), &value!({"data": {"k": "theirs"}})).ok();
    }
    admin.post(MAPS, &map("pruned", "theirs")).ok();
    let refusal = send(&admin, "", way_back.clone()).refused(409, "somebody has changed data.k");
    assert_eq!(refusal.at("details.causes").items().len(), 3);

    send(&server.alice(), "", way_back).refused(403, "cannot get");
    let unshown = apply(&admin, &[map("other", "")]).ok().take("status.changes");
    send(&admin, "", value!({"revert": unshown})).refused(422, "includeObjects");
}

#[test]
fn a_new_namespace_goes_unless_somebody_has_put_something_there() {
    let server = Server::start();
    let admin = server.admin();
    let way_back =
        release(&admin, &["empty", "used"].map(|name| [namespace(name), inside(name, map("a", ""))]).concat());
    admin.post("/api/v1/namespaces/used/configmaps", &map("theirs", "")).ok();

    let reply = send(&admin, "", way_back);
    assert!(reply.header("warning").contains("Namespace used: it stays"), "{reply:?}");
    assert_eq!(actions(&reply.ok()), ["Delete empty", "Delete a", "None used", "Delete a", "Delete app"]);
}

#[test]
fn a_new_policy_stays_to_carry_the_revert_to_the_members() {
    let (hub, member) = (Server::start(), Server::start());
    hub.join("eu", &member, Value::object());
    let (admin, there) = (hub.admin(), member.admin());
    let copy = || Some(there.get(&format!("{MAPS}/a"))).filter(|it| it.code == 200).map(|it| it.ok().take("data"));
    release(&admin, &[map("a", "old")]);

    let spec = value!({"spec": {"resources": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "a"}]}});
    let way_back = release(&admin, &[map("a", "new"), object("roadstead.dev/v1", "Propagation", "all", spec)]);
    crate::harness::eventually("the member has the change", || copy() == Some(map("a", "new").take("data")));

    assert!(send(&admin, "", way_back).header("warning").contains("Propagation default/all: it stays"));
    crate::harness::eventually("the member has the revert", || copy() == Some(map("a", "old").take("data")));
}

#[test]
fn a_new_cluster_wide_policy_stays_too() {
    let hub = Server::start();
    let admin = hub.admin();
    let spec = value!({"spec": {"resources": [{"apiVersion": "v1", "kind": "Namespace", "name": "shop"}]}});
    let way_back = release(&admin, &[object("roadstead.dev/v1", "ClusterPropagation", "all", spec)]);
    assert!(send(&admin, "", way_back).header("warning").contains("ClusterPropagation all: it stays"));
}

#[test]
fn what_comes_back_finds_its_owner_and_gives_up_a_taken_address() {
    let server = Server::start_with(&["--controllers=none"]);
    let admin = server.admin();
    let address = format!("{}7", admin.get(&format!("{CORE}/services/kubernetes")).ok().at("spec.clusterIP").str());
    let service = |name: &str| {
        let spec = value!({"type": "NodePort", "clusterIP": &address, "ports": [{"port": 80, "nodePort": 30077}]});
        object("v1", "Service", name, value!({"spec": spec}))
    };
    let pod = value!({"spec": {"restartPolicy": "Never", "containers": [{"name": "app", "image": "app:1"}]}});
    let job = object("batch/v1", "Job", "once", value!({"spec": {"template": pod}}));
    let job_uid = || admin.get("/apis/batch/v1/namespaces/default/jobs/once").ok().take("metadata.uid");
    release(&admin, std::slice::from_ref(&job));
    let owned = with(map("owned", ""), "metadata.ownerReferences", vec![with(reference(&job), "uid", job_uid())]);
    release(&admin, &[job, owned, service("front")]);

    let way_back = release(&admin, &[map("other", "")]);
    admin.post(&format!("{CORE}/services"), &service("rival")).ok();
    let reply = send(&admin, "", way_back);
    assert!(reply.header("warning").contains("Service default/front: it has the cluster IP"), "{reply:?}");
    reply.ok();

    assert_ne!(admin.get(&format!("{CORE}/services/front")).ok()["spec"]["ports"][0]["nodePort"].int(), 30077);
    assert_eq!(admin.get(&format!("{MAPS}/owned")).ok().at("metadata.ownerReferences")[0]["uid"], job_uid());
}

#[test]
fn a_revertible_set_is_refused_if_its_revert_would_be() {
    let server = Server::start();
    grant(&server, "", "configmaps", "create,patch");
    let request = |object: Value| value!({"apply": [object], "revertible": true});
    send(&server.alice(), "", request(map("a", "1"))).refused(403, "the right to get it");

    let admin = server.admin();
    assert!(send(&admin, "", request(map("a", "1"))).ok().at("status.changes")[0].has("after"));
    let refusal = send(&admin, "", request(with(map("a", "2"), "immutable", true))).refused(422, "immutable");
    assert_eq!(refusal["reason"], "Irreversible");
    assert_eq!(*admin.get(&format!("{MAPS}/a")).ok().at("data.k"), "1");
}
