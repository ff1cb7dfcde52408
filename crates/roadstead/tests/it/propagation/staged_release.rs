//! A Helm release that goes through stages, and what goes wrong on the way. `us` is the canary.

use roadstead_model::time::Timestamp;

use super::stages::{APP, add_stages, await_rollout};
use super::*;

const DATA: &str = "/api/v1/namespaces/shop/persistentvolumeclaims/data";
const HOOK: &str = "/apis/batch/v1/namespaces/shop/jobs/migrate";

const CHART: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  progressDeadlineSeconds: {{ if .Values.bad }}2{{ else }}600{{ end }}
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      {{- if .Values.bad }}
      annotations: {roadstead.dev/simulate: crash}
      {{- end }}
    spec:
      containers: [{name: app, image: "app:{{ .Values.tag }}"}]
      {{- if not .Values.lean }}
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: extra}
{{- end }}
{{- if .Values.hook }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    helm.sh/hook: {{ .Values.hook }}
    helm.sh/hook-delete-policy: {{ .Values.cleanup | default "before-hook-creation" }}
spec:
  backoffLimit: 0
  template:
    {{- if .Values.badHook }}
    metadata: {annotations: {roadstead.dev/simulate: exit=1}}
    {{- end }}
    spec: {restartPolicy: Never, containers: [{name: migrate, image: "migrate:{{ .Values.tag }}"}]}
{{- end }}
"#;

fn upgrade(values: &str) -> String {
    format!("-n shop upgrade --install web chart --timeout=30s --set={values}")
}

/// A fleet whose members have the release, without stages.
fn installed() -> Fleet {
    let fleet = Fleet::start();
    std::fs::create_dir_all(fleet.hub.dir.file("chart/templates")).unwrap();
    fleet.hub.dir.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    fleet.hub.dir.write("chart/templates/all.yaml", CHART);
    fleet.propagate("app", &[], value!({"resources": [{"helmRelease": "web"}]}));
    fleet.hub.helm(&upgrade("tag=1")).ok();
    fleet.settle(APP);
    fleet
}

#[test]
fn what_a_revision_drops_stays_until_that_is_ready_and_its_data_until_it_is_complete() {
    let fleet = installed();
    add_stages(&fleet);
    let extra = format!("{MAPS}/extra");
    let claims = || [&fleet.eu, &fleet.us].map(|member| on(member, DATA).take("metadata.uid"));
    let first_claims = claims();

    fleet.hub.helm(&upgrade("tag=2,lean=true,bad=true")).ok();
    await_rollout(&fleet.hub, APP, "Halted");
    assert_eq!([fleet.have(DATA), fleet.have(&extra)], [[true; 2]; 2]);
    fleet.hub.roadstead("rollback prop/app -n shop").prints("is at revision");
    assert_eq!(image(&on(&fleet.us, WEB)), "app:1");

    fleet.hub.helm(&upgrade("tag=3,lean=true")).ok();
    await_rollout(&fleet.hub, APP, "AwaitingApproval");
    assert_eq!([fleet.have(DATA), fleet.have(&extra)], [[true, true], [true, false]]);
    assert_eq!(claims(), first_claims);
    fleet.hub.roadstead("approve prop/app -n shop").ok();
    eventually("the claims are gone", || fleet.have(DATA) == [false, false]);
}

#[test]
fn a_claim_that_is_still_used_holds_up_its_stage() {
    let fleet = installed();
    add_stages(&fleet);
    fleet.hub.kubectl("-n shop delete pvc data").ok();
    eventually("the canary says why", || {
        on(&fleet.hub, APP).at("status.clusters")[1]["message"].str().contains("deployments.apps/web uses it")
    });
    assert_eq!(fleet.have(DATA), [true, true]);
}

#[test]
fn a_failed_hook_halts_its_own_rollout_and_no_later_one() {
    let fleet = installed();
    add_stages(&fleet);
    for (tag, cleanup) in [(2, "hook-failed"), (3, "before-hook-creation")] {
        let values = format!("tag={tag},hook=post-upgrade,badHook=true,cleanup={cleanup}");
        fleet.hub.helm(&upgrade(&values)).fails("post-upgrade hooks failed");
        await_rollout(&fleet.hub, APP, "Halted");
        fleet.hub.roadstead("status prop/app -n shop --watch").fails("migrate");
        assert_eq!(image(&on(&fleet.eu, WEB)), "app:1");
    }
    fleet.hub.roadstead("rollback prop/app -n shop").prints("is at revision");
    fleet.hub.helm("-n shop rollback web 1").ok();
    await_rollout(&fleet.hub, APP, "Complete");
}

#[test]
fn hooks_run_again_after_a_restore() {
    let mut fleet = installed();
    let [without, with] = ["without", "with"].map(|name| fleet.hub.dir.file(name));
    let migrate = |fleet: &Fleet, tag: u8| {
        fleet.hub.helm(&upgrade(&format!("tag={tag},hook=pre-upgrade"))).ok();
        for job in [&fleet.eu, &fleet.us].map(|member| on(member, HOOK)) {
            assert!(image(&job) == format!("migrate:{tag}") && job.condition_holds("Complete"), "{job}");
        }
    };
    fleet.hub.back_up(&without, &[]).ok();
    migrate(&fleet, 2);
    fleet.hub.back_up(&with, &[]).ok();
    migrate(&fleet, 3);

    for (backup, tag) in [(with, 4), (without, 5)] {
        let job = on(&fleet.eu, HOOK);
        // Creation times have whole seconds.
        let next_second = job.at("status.completionTime").time().unwrap().as_second() + 1;
        eventually("the run is in the past", || Timestamp::now().as_second() >= next_second);
        fleet.hub.restore_in_place(&backup).ok();
        fleet.hub.restart();
        assert!(!fleet.hub.roadstead("resume --all --yes").ok().contains("immutable"));
        fleet.settle(APP);
        assert_eq!(on(&fleet.eu, HOOK), job);
        migrate(&fleet, tag);
    }
}

#[test]
fn an_uninstall_can_be_rolled_back() {
    let fleet = installed();
    add_stages(&fleet);
    fleet.hub.helm("-n shop uninstall web").ok();
    await_rollout(&fleet.hub, APP, "AwaitingApproval");
    fleet.hub.roadstead("approve prop/app -n shop").ok();
    await_rollout(&fleet.hub, APP, "Complete");
    fleet.hub.roadstead("rollback prop/app -n shop --timeout 30s").prints("is at revision");
    assert_eq!([fleet.have(WEB), fleet.have(DATA)], [[true; 2]; 2]);
}
