//! `Prefer: respond-async`

use super::*;

#[test]
fn each_kind_of_write_is_followed_to_the_end_of_its_rollout() {
    let (_server, admin) = cluster();
    let prefer = admin.with_header("prefer", "wait=5, Respond-Async");
    for kind in WORKLOADS {
        let name = kind.to_lowercase();
        let (collection, mut object) = (format!("{APPS}/{name}s"), workload(kind, &name));
        let path = format!("{collection}/{name}");
        let check = |reply, image: &str| {
            let status = ends(&admin, &accepted(reply), "Succeeded");
            assert_eq!(status["progress"], value!({"done": 2, "total": 2}));
            let now = admin.get(&format!("{path}?waitFor=ready&timeoutSeconds=0")).ok();
            assert_eq!(image_of(&now), image);
        };
        check(prefer.post(&collection, &object), "v1");
        check(prefer.patch("merge", &path, &image_patch("v2")), "v2");
        check(prefer.put(&path, &object), "v1");
        object.set("spec.template.spec", image_patch("v3").take("spec.template.spec"));
        check(prefer.patch("apply", &format!("{path}?fieldManager=test&force=true"), &object), "v3");
        check(prefer.patch("merge", &path, &Value::object()), "v3");
    }
    let scaling =
        prefer.patch("merge", &format!("{APPS}/deployments/deployment/scale"), &value!({"spec": {"replicas": 3}}));
    assert_eq!(ends(&admin, &accepted(scaling), "Succeeded")["progress"]["done"].int(), 3);
    ends(&admin, &accepted(prefer.post(PODS, &pod("a"))), "Succeeded");
}

#[test]
fn only_a_write_that_is_stored_has_an_operation() {
    let server = Server::start();
    let (admin, prefer) = (server.admin(), asynchronous(&server.admin()));
    admin.post(MAPS, &named("a")).ok();
    assert_eq!(prefer.post(MAPS, &named("a")).code, 409);
    assert_eq!(prefer.post(MAPS, &named("No name")).code, 422);
    assert_eq!(prefer.delete(&format!("{MAPS}/b")).code, 404);
    assert_eq!(prefer.post(&format!("{MAPS}?timeoutSeconds=x"), &named("b")).code, 400);
    assert_eq!(prefer.post(&format!("{MAPS}?dryRun=All"), &named("b")).code, 201);
    assert_eq!(prefer.get(&format!("{MAPS}/a")).code, 200);
    assert!(prefer.whoami().is_some());
    assert_eq!(count(&admin), 0);
}

#[test]
fn a_later_change_supersedes_the_write_and_a_failed_rollout_fails_it() {
    let (_server, admin) = cluster();
    let prefer = asynchronous(&admin);
    deploy(&admin, &workload("Deployment", "web"));
    let stuck = accepted(prefer.patch("merge", WEB, &simulate("unready")));
    assert_eq!(says(&admin, &stuck, "pods are updated")["progress"], value!({"done": 0, "total": 2}));
    let mut doom = simulate("crash");
    doom.set("spec.progressDeadlineSeconds", 1);
    let doomed = accepted(prefer.patch("merge", WEB, &doom));
    assert!(ends(&admin, &stuck, "Superseded")["message"].str().contains("generation 2"));
    ends(&admin, &doomed, "ProgressDeadlineExceeded");

    let mut stall = simulate("unready");
    stall.set("spec.progressDeadlineSeconds", 600);
    let impatient = accepted(prefer.patch("merge", &format!("{WEB}?timeoutSeconds=1"), &stall));
    ends(&admin, &impatient, "DeadlineExceeded");
    let orphaned = accepted(prefer.patch("merge", WEB, &Value::object()));
    admin.delete(WEB).ok();
    ends(&admin, &orphaned, "Deleted");
}

#[test]
fn a_deletion_ends_when_the_last_dependent_is_gone() {
    let (_server, admin) = cluster();
    let hold = |pod: &str, finalizers: Value| {
        admin.patch("merge", &format!("{PODS}/{pod}"), &value!({"metadata": {"finalizers": finalizers}})).ok();
    };
    for query in ["", "?propagationPolicy=Background"] {
        deploy(&admin, &workload("Deployment", "web"));
        let held = pods(&admin, "").remove(0);
        hold(held.name(), value!(["example.com/hold"]));
        let deleting = accepted(asynchronous(&admin).delete(&format!("{WEB}{query}")));
        eventually("only the held pod is left", || matches!(&pods(&admin, "")[..], [only] if only.is_deleting()));
        says(&admin, &deleting, "dependents");
        assert_eq!(admin.get(WEB).code, if query.is_empty() { 200 } else { 404 });
        hold(held.name(), value!([]));
        ends(&admin, &deleting, "Succeeded");
        assert!(pods(&admin, "").is_empty() && admin.get(WEB).code == 404);
    }
    deploy(&admin, &workload("Deployment", "web"));
    ends(&admin, &accepted(asynchronous(&admin).delete(&format!("{WEB}?propagationPolicy=Orphan"))), "Succeeded");
    assert_eq!(pods(&admin, "").len(), 2);
}

#[test]
fn any_write_after_which_the_object_goes_is_followed_until_it_has() {
    let (_server, admin) = cluster();
    let prefer = asynchronous(&admin);
    admin.post(PODS, &pod("a")).ok();
    ready(&admin, &format!("{PODS}/a"));
    ends(&admin, &accepted(prefer.post(&format!("{PODS}/a/eviction"), &named("a"))), "Succeeded");
    assert!(pods(&admin, "").is_empty());

    admin.post(MAPS, &value!({"metadata": {"name": "a", "finalizers": ["example.com/hold"]}})).ok();
    admin.delete(&format!("{MAPS}/a")).ok();
    let released =
        prefer.patch("json", &format!("{MAPS}/a"), &value!([{"op": "remove", "path": "/metadata/finalizers"}]));
    ends(&admin, &accepted(released), "Succeeded");

    admin.post("/api/v1/namespaces", &named("shop")).ok();
    admin.post("/api/v1/namespaces/shop/configmaps", &named("a")).ok();
    ends(&admin, &accepted(prefer.delete("/api/v1/namespaces/shop")), "Succeeded");
    assert_eq!(admin.get("/api/v1/namespaces/shop").code, 404);
}
