//! A hub and a member in network namespaces of their own, and the agent as the manifest's pod would run it.

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{MANIFEST, await_log, token_in};
use crate::harness::{Outcome, Process, Server, eventually, eventually_some, peer, roadstead, run};

const HUB_ADDRESS: &str = "192.0.2.1";
const MEMBER_ADDRESS: &str = "192.0.2.2";

/// A network namespace with a server in it. It needs no privilege, and goes with the test.
struct Network {
    holder: Process,
    server: Server,
}

impl Network {
    /// `unshare` is that command, with whatever flags it needs besides.
    fn made_by(unshare: &mut Command) -> Self {
        let script = "ip link set lo up && echo made && exec sleep infinity";
        let mut holder = Process::spawn(unshare.args(["--net", "sh", "-c", script]));
        eventually("the namespace is made", || !holder.stdout().is_empty() || holder.has_exited());
        assert!(!holder.has_exited(), "this test needs user namespaces, and the program `ip`");
        Self { holder, server: Server::stopped() }
    }

    /// The same command, to be run inside. It has the server's kubeconfig, and nothing of this machine's.
    fn inside(&self, command: &Command) -> Command {
        let mut entering = Command::new("nsenter");
        entering.args(["--preserve-credentials", "--user", "--net", "--target", &self.holder.id().to_string()]);
        entering.arg(command.get_program()).args(command.get_args());
        entering.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
        entering.env("HOME", self.server.dir.path()).env("KUBECONFIG", self.server.kubeconfig());
        entering
    }

    #[track_caller]
    fn run(&self, mut program: Command, line: &str) -> Outcome {
        run(&mut self.inside(program.args(line.split_whitespace())))
    }

    #[track_caller]
    fn ip(&self, line: &str) {
        self.run(Command::new("ip"), line).ok();
    }

    #[track_caller]
    fn kubectl(&self, line: &str) -> Outcome {
        self.run(Command::new(peer("kubectl")), line)
    }

    #[track_caller]
    fn serve(&self, flags: &[&str]) -> Process {
        let process = Process::spawn(&mut self.inside(&self.server.serve(flags)));
        eventually("the server is ready", || process.stdout().ends_with('\n'));
        process
    }

    /// The kubeconfig in the agent's Secret, as the kubelet would mount it.
    fn mount_secret(&self) -> String {
        let data = self.kubectl("get secret hub -n roadstead-agent -o jsonpath={.data.kubeconfig}").ok();
        self.server.dir.write("mounted", &String::from_utf8(BASE64_STANDARD.decode(data).unwrap()).unwrap())
    }

    /// Runs the Deployment's command with the files and variables of a pod.
    fn start_pod(&self) -> Process {
        let get = "get deployment roadstead-agent -n roadstead-agent -o jsonpath={..containers[0].command[1:]}";
        let arguments = self.kubectl(get).ok().replace("/etc/hub/", "/var/run/hub/");
        let token = self.kubectl("create token roadstead-agent -n roadstead-agent").ok();
        let script = r#"mount -t tmpfs tmpfs /var/run && account=/var/run/secrets/kubernetes.io/serviceaccount &&
            mkdir -p $account /var/run/hub && cp "$TOKEN" $account/token && cp "$AUTHORITY" $account/ca.crt &&
            cp "$HUB" /var/run/hub/kubeconfig && mount -o remount,bind,ro /var/run && exec "$0" "$@""#;

        let mut pod = Command::new("unshare");
        pod.args(["--mount", "sh", "-c", script]).arg(roadstead().get_program()).args(arguments.split_whitespace());
        let dir = &self.server.dir;
        Process::spawn(self.inside(&pod).envs([
            ("TOKEN", dir.write("token", &token)),
            ("AUTHORITY", dir.file("data/pki/ca.crt")),
            ("HUB", self.mount_secret()),
            ("KUBERNETES_SERVICE_HOST", "127.0.0.1".into()),
            ("KUBERNETES_SERVICE_PORT", self.server.port.to_string()),
        ]))
    }
}

#[test]
fn a_pod_connects_a_member_that_the_hub_cannot_reach_and_outlasts_a_dead_link() {
    let hub = Network::made_by(Command::new("unshare").arg("--map-root-user"));
    let edge = Network::made_by(&mut hub.inside(&Command::new("unshare")));
    hub.ip(&format!("link add cable type veth peer name cable netns {}", edge.holder.id()));
    for (network, address) in [(&hub, HUB_ADDRESS), (&edge, MEMBER_ADDRESS)] {
        network.ip(&format!("address add {address}/30 dev cable"));
        network.ip("link set cable up");
    }
    let _hub = hub.serve(&["--controllers=none", "--bind-address=0.0.0.0", "--advertise-address", HUB_ADDRESS]);
    let _edge = edge.serve(&["--controllers=none", "--bind-address=127.0.0.1"]);
    for host in ["127.0.0.1", MEMBER_ADDRESS] {
        hub.kubectl(&format!("--server https://{host}:{} get --raw /version", edge.server.port)).fails("refused");
    }

    let join = format!("join edge --agent --hub-url https://{HUB_ADDRESS}:{}", hub.server.port);
    let file = edge.server.dir.write("printed", &hub.run(roadstead(), &join).ok());
    edge.kubectl(&format!("apply -f {MANIFEST}")).ok();
    edge.kubectl(&format!("create secret generic hub -n roadstead-agent --from-file=kubeconfig={file}")).ok();
    edge.kubectl("create configmap far").ok();
    let await_contact = || {
        let read = "get --raw /clusters/edge/api/v1/namespaces/default/configmaps/far";
        eventually("the member answers", || hub.kubectl(read).status.success());
    };

    let pod = edge.start_pod();
    await_contact();
    eventually_some("the Secret has a renewed credential", || {
        Some(token_in(&edge.mount_secret())).filter(|token| *token != token_in(&file))
    });
    drop(pod);
    fs::remove_file(file).unwrap();
    let pod = edge.start_pod();
    await_contact();
    hub.kubectl("get --raw /fleet/api/v1/configmaps").prints("far@edge");

    // Neither end is told that the connection has gone.
    hub.ip("link set cable down");
    await_log(&pod, "the tunnel was silent");
    hub.ip("link set cable up");
    await_contact();
}
