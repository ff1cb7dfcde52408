//! `roadstead virtual`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{Endpoint, Outcome, Server, VIRTUAL_CLUSTERS, roadstead, run, value};

const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// `roadstead virtual`, for a user whose home is the endpoint's directory.
pub(super) fn command(host: &Endpoint, line: &str) -> Command {
    let mut command = roadstead();
    command.current_dir(host.dir.path()).env("KUBECONFIG", host.kubeconfig());
    command.env("HOME", host.dir.path()).env_remove("XDG_STATE_HOME");
    command.arg("virtual").args(line.split_whitespace());
    command
}

#[track_caller]
pub(super) fn run_virtual(host: &Endpoint, line: &str) -> Outcome {
    run(&mut command(host, line))
}

/// The file that a command has exported, in the one line that it may print.
#[track_caller]
fn exported(outcome: Outcome) -> PathBuf {
    let printed = outcome.ok();
    assert_eq!(printed.lines().count(), 1, "{printed}");
    printed.trim_end().strip_prefix("export KUBECONFIG=").unwrap().into()
}

#[track_caller]
fn kubectl_with(host: &Endpoint, kubeconfig: &Path, line: &str) -> Outcome {
    run(host.command("kubectl").env("KUBECONFIG", kubeconfig).args(line.split_whitespace()))
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_cluster_is_made_used_reset_and_deleted() {
    let host = Server::start();
    let flags = "--simulated-nodes 2 --emulated-version 1.35 --storage-quota 64Mi --ttl 1h --controllers *,-cronjob";
    let kubeconfig = exported(run_virtual(&host, &format!("create base {flags}")));
    assert_eq!([mode(&kubeconfig), mode(kubeconfig.parent().unwrap())], [0o600, 0o700]);
    let spec = value!({
        "simulatedNodes": 2, "emulatedVersion": "1.35", "storageQuota": "64Mi", "ttlSecondsAfterLastUse": 3600,
        "controllers": "*,-cronjob",
    });
    assert_eq!(host.admin().get(&format!("{VIRTUAL_CLUSTERS}/base")).ok()["spec"], spec);

    kubectl_with(&host, &kubeconfig, "create configmap note").ok();
    host.inside("base").admin().get(&format!("{CONFIG_MAPS}/note")).ok();
    assert_eq!(exported(run_virtual(&host, "kubeconfig base")), kubeconfig);

    let fork = exported(run_virtual(&host, "create fork --from base --ephemeral"));
    run_virtual(&host, "reset base").prints("virtualcluster/base reset");
    kubectl_with(&host, &kubeconfig, "get configmap note").fails("not found");
    kubectl_with(&host, &fork, "get configmap note").ok();

    run_virtual(&host, "delete base").prints("virtualcluster/base deleted");
    assert!(!kubeconfig.exists() && fork.exists());
    for verb in ["kubeconfig", "reset", "delete"] {
        run_virtual(&host, &format!("{verb} base")).fails("\"base\" not found");
    }
}

#[test]
fn the_commands_go_to_the_host_from_inside_a_virtual_cluster() {
    let host = Server::start();
    host.kubectl("create namespace team").ok();
    host.kubectl("config set-context --current --namespace team").ok();
    let base = exported(run_virtual(&host, "create base"));
    kubectl_with(&host, &base, "get serviceaccount default -o jsonpath={.metadata.namespace}").prints("default");

    let from_inside = |line| run(command(&host, line).env("KUBECONFIG", &base));
    let fork = exported(from_inside("create fork --from base"));
    kubectl_with(&host, &fork, "get namespace kube-system").ok();
    host.kubectl("get virtualcluster fork -n team").ok();
    from_inside("reset base").ok();
    from_inside("delete fork").ok();

    from_inside("delete base").ok();
    from_inside("create next").ok();
    host.kubectl(
        r#"-n team patch virtualcluster next --type=merge -p {"metadata":{"finalizers":["example.com/held"]}}"#,
    )
    .ok();
    assert!(from_inside("delete next").ok().contains("until its finalizers are removed: example.com/held"));
}

#[test]
fn the_kubeconfig_keeps_the_users_token_file_and_tells_hosts_apart() {
    let (host, other) = (Server::start(), Server::start());
    let mut own = host.standalone_kubeconfig("");
    own.each_mut("users")[0].set("user", value!({"tokenFile": "token"}));
    host.dir.write("token", "admin-token");
    host.dir.write("own", &own.to_string());

    let kubeconfig = exported(run_virtual(&host, "create a --kubeconfig own"));
    assert!(!std::fs::read_to_string(&kubeconfig).unwrap().contains("admin-token"));
    kubectl_with(&host, &kubeconfig, "auth whoami").prints("admin");

    let namesake = exported(run(command(&host, "create a").env("KUBECONFIG", other.kubeconfig())));
    assert_ne!(namesake, kubeconfig);
}

#[test]
fn a_user_who_cannot_enter_is_told_so() {
    let host = Server::start();
    host.kubectl("create role maker --verb create,get --resource virtualclusters").ok();
    host.kubectl("create rolebinding maker --role maker --user alice").ok();

    let made = run_virtual(&host, "create hers --as alice");
    assert!(made.stderr.contains("`get` on virtualclusters/proxy"), "{made:?}");
    kubectl_with(&host, &exported(made), "auth whoami").prints("alice");

    let import = format!("create copy --as alice --import {}", host.kubeconfig().display());
    run_virtual(&host, &import).fails("`get` on virtualclusters/proxy");
    host.admin().get(&format!("{VIRTUAL_CLUSTERS}/copy")).refused(404, "not found");
}

#[test]
fn bad_flags_are_refused_with_the_reason() {
    let host = Server::start();
    run_virtual(&host, "create a --from nowhere").fails("spec.from.virtualCluster");
    run_virtual(&host, "create a --from-cluster nowhere").fails("spec.from.cluster");
    run_virtual(&host, "create a --emulated-version 1.2").fails("spec.emulatedVersion");
    run_virtual(&host, "create a --import missing").fails("--import");
    assert!(run_virtual(&host, "create a --from b --from-cluster c").stderr.contains("cannot be used with"));
    assert!(run_virtual(&host, "delete ../a").stderr.contains("lower-case letters"));
    for line in ["create a --from nowhere", "create a --typo", "kubeconfig a"] {
        assert_eq!(run_virtual(&host, line).stdout, "false\n", "the caller's `eval` must fail");
    }
    assert!(host.admin().get(VIRTUAL_CLUSTERS).ok()["items"].is_zero());
}
