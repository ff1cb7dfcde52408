//! `helmRelease`, with the real Helm and a hub that has no nodes.

use super::*;

const JOBS: &str = "/apis/batch/v1/namespaces/shop/jobs";

const OBJECTS: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec: {containers: [{name: app, image: "app:{{ .Values.tag }}"}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}-{{ .Values.tag }}"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ .Release.Name }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Name }}}
"#;

const HOOKS: &str = r#"
apiVersion: v1
kind: ServiceAccount
metadata:
  name: migrator
  annotations: {helm.sh/hook: "pre-install,pre-upgrade,pre-rollback,post-delete", helm.sh/hook-weight: "-1"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade,pre-rollback,post-delete"}
spec:
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: migrator
      containers: [{name: migrate, image: "migrate:{{ .Values.tag }}"}]
"#;

fn write_chart(hub: &Server) {
    std::fs::create_dir_all(hub.dir.file("chart/templates")).unwrap();
    hub.dir.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    hub.dir.write("chart/templates/objects.yaml", OBJECTS);
    hub.dir.write("chart/templates/hooks.yaml", HOOKS);
}

fn of_release(name: &str, entry: Value) -> Value {
    value!({"metadata": {"name": name}, "spec": {"resources": [entry]}})
}

#[test]
fn a_release_is_installed_upgraded_rolled_back_and_uninstalled_with_its_hooks() {
    let fleet = Fleet::start();
    let helm = |line: &str| fleet.hub.helm(&format!("{line} -n shop --wait --timeout 40s")).ok();
    let (migration, cluster_role) = (format!("{JOBS}/migrate"), format!("{RBAC}/clusterroles/web"));
    let runs = |tag: &str| {
        for member in [&fleet.eu, &fleet.us] {
            assert_eq!(image(&on(member, WEB)), format!("app:{tag}"));
            let job = on(member, &migration);
            assert!(image(&job) == format!("migrate:{tag}") && job.condition_holds("Complete"), "{job}");
        }
        let maps = || ["1", "2"].map(|it| fleet.have(&format!("{MAPS}/web-{it}")));
        eventually("only its own ConfigMap is there", || maps() == [[tag == "1"; 2], [tag == "2"; 2]]);
    };
    write_chart(&fleet.hub);
    fleet.admin.post(POLICIES, &of_release("web", value!({"helmRelease": "web"}))).ok();
    fleet.await_reason("web", "SourceMissing");

    helm("install web chart --set tag=1");
    runs("1");
    fleet.hub.helm("install other chart -n shop --set tag=1 --no-hooks").ok();
    fleet.settle(&format!("{POLICIES}/web"));
    assert_eq!(fleet.eu.kubectl("-n shop get roles,secrets -o name").ok(), "role.rbac.authorization.k8s.io/web\n");
    assert_eq!([&format!("{DEPLOYMENTS}/other"), &cluster_role].map(|it| fleet.have(it)), [[false, false]; 2]);

    fleet
        .admin
        .post(CLUSTER_POLICIES, &of_release("web", value!({"helmRelease": "web"})))
        .refused(422, "releaseNamespace");
    let entry = value!({"helmRelease": "web", "releaseNamespace": "shop"});
    fleet.admin.post(CLUSTER_POLICIES, &of_release("web", entry)).ok();
    fleet.settle(&format!("{CLUSTER_POLICIES}/web"));
    assert_eq!(fleet.have(&cluster_role), [true, true]);

    helm("upgrade web chart --set tag=2");
    runs("2");
    helm("rollback web 1");
    runs("1");

    helm("uninstall web");
    for path in [WEB, &cluster_role, &migration, &format!("{MAPS}/web-1")] {
        eventually(&format!("{path} is gone"), || fleet.have(path) == [false, false]);
    }
}

#[test]
fn a_typo_in_the_name_of_a_release_is_held() {
    let fleet = Fleet::start();
    write_chart(&fleet.hub);
    fleet.hub.helm("install web chart -n shop --set tag=1 --no-hooks").ok();
    fleet.admin.post(POLICIES, &of_release("web", value!({"helmRelease": "web"}))).ok();
    fleet.settle(&format!("{POLICIES}/web"));

    fleet.admin.post(MAPS, &map("kept", "1")).ok();
    let mut edit = policy("web", &["v1 ConfigMap kept"], value!({}));
    edit.push("spec.resources", value!({"helmRelease": "wbe"}));
    fleet.change(&format!("{POLICIES}/web"), edit);
    fleet.await_reason("web", "Held");
    assert_eq!(fleet.have(WEB), [true, true]);
}

#[test]
fn a_hook_waits_for_no_stage() {
    let fleet = Fleet::start();
    write_chart(&fleet.hub);
    let mut staged = of_release("web", value!({"helmRelease": "web"}));
    let stages = value!([{"name": "canary", "clusterSelector": selecting("test")}, {"name": "prod", "approval": true}]);
    staged.set("spec.rollout.stages", stages);
    fleet.admin.post(POLICIES, &staged).ok();

    fleet.hub.helm("install web chart -n shop --set tag=1 --timeout 40s").ok();
    assert_eq!(fleet.have(&format!("{JOBS}/migrate")), [true, true]);
    eventually("the first stage has the release", || fleet.have(WEB) == [false, true]);
}
