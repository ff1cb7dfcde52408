//! Credential plugins, on the hub and in commands.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::fleet::await_reason;
use crate::harness::{ADMIN_TOKEN, CLUSTERS, Process, Server, Value, eventually, roadstead, run, value};

/// A kubeconfig for the server, whose plugin runs `script` and then prints the administrator's token.
fn kubeconfig_with_plugin(server: &Server, script: &str, mut exec: Value) -> (Value, String) {
    let version = "client.authentication.k8s.io/v1";
    let issued = value!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": ADMIN_TOKEN}});
    let plugin = server.dir.write("plugin", &format!("#!/bin/sh\n{script}\necho '{issued}'\n"));
    std::fs::set_permissions(&plugin, std::fs::Permissions::from_mode(0o700)).unwrap();
    exec.set("apiVersion", version);
    exec.set("command", &plugin);
    let mut kubeconfig = server.standalone_kubeconfig("");
    kubeconfig.each_mut("users")[0].set("user", value!({"exec": exec}));
    (kubeconfig, plugin)
}

#[test]
fn a_stored_kubeconfig_reads_no_file_and_runs_only_an_allowed_command_line() {
    let (mut hub, member) = (Server::start(), Server::start());
    hub.add_cluster("eu", value!({}));
    assert_eq!(await_reason(&hub, "eu", "BadKubeconfig"), "the Secret default/eu does not exist");

    let mut kubeconfig = member.standalone_kubeconfig("");
    kubeconfig.each_mut("users")[0].set("user", value!({"tokenFile": hub.dir.write("token", ADMIN_TOKEN)}));
    hub.store_kubeconfig("eu", &kubeconfig);
    eventually("the file is refused", || await_reason(&hub, "eu", "BadKubeconfig").contains("tokenFile"));

    let with_name =
        |name: &str| kubeconfig_with_plugin(&member, r#"[ "$2" = eu ] || exit 3"#, value!({"args": ["--name", name]}));
    let (kubeconfig, plugin) = with_name("/etc/eu");
    hub.restart_with(&["--fleet-allow-exec", &plugin, "--fleet-allow-exec", &format!("{plugin} --name *")]);
    hub.store_kubeconfig("eu", &kubeconfig);
    let advice = format!("--fleet-allow-exec='{plugin} --name /etc/eu'");
    eventually("the path is refused", || await_reason(&hub, "eu", "BadKubeconfig").ends_with(&advice));

    hub.store_kubeconfig("eu", &with_name("us").0);
    assert!(await_reason(&hub, "eu", "Unauthorized").ends_with("it failed with exit status: 3"));
    hub.store_kubeconfig("eu", &with_name("eu").0);
    await_reason(&hub, "eu", "Reachable");
}

#[test]
fn a_plugin_slower_than_a_probe_runs_once_even_if_the_cluster_is_edited() {
    let member = Server::start();
    let runs = member.dir.file("runs");
    let (kubeconfig, plugin) = kubeconfig_with_plugin(&member, &format!("echo >> '{runs}'; sleep 6.2"), value!({}));
    let hub = Server::start_with(&["--fleet-allow-exec", &plugin]);
    hub.store_kubeconfig("eu", &kubeconfig);
    hub.add_cluster("eu", value!({}));
    await_reason(&hub, "eu", "Reachable");

    let (admin, path) = (hub.admin(), format!("{CLUSTERS}/eu"));
    let edited = admin.patch("merge", &path, &value!({"spec": {"identity": "Shared"}})).ok();
    assert_eq!(edited.generation(), 2);
    eventually("the edit is observed", || admin.get(&path).ok().at("status.observedGeneration").int() == 2);

    let log = hub.process().stderr();
    assert!(log.matches("the member is reachable").count() == 1 && !log.contains("not ready"), "{log}");
    assert_eq!(std::fs::read_to_string(runs).unwrap(), "\n");
}

#[test]
fn a_command_lets_a_plugin_ask_on_the_terminal_if_its_mode_allows() {
    let server = Server::start();
    let backup = |mode: &str| {
        let asks =
            r#"case $KUBERNETES_EXEC_INFO in *'"interactive":true'*) read code;; esac; [ "$code" = 42 ] || exit 3"#;
        let (kubeconfig, _) = kubeconfig_with_plugin(&server, asks, value!({"interactiveMode": mode}));
        let mut command = roadstead();
        command.env("KUBECONFIG", server.dir.write("signin", &kubeconfig.to_string()));
        command.args(["backup", "saved"]).current_dir(server.dir.path());
        command
    };
    // `script` gives a program a terminal, and types its own input on it.
    let on_terminal = |backup: Command| {
        let mut command = Command::new("script");
        command.args(["--quiet", "--return", "--command", r#""$PROGRAM" backup saved"#, "/dev/null"]);
        command.env("PROGRAM", backup.get_program()).env("SHELL", "/bin/sh");
        command.env("KUBECONFIG", server.dir.file("signin")).current_dir(server.dir.path());
        Process::spawn_with_input(&mut command, "42\n").finish()
    };
    on_terminal(backup("Always")).prints("Saved");
    on_terminal(backup("IfAvailable")).prints("Saved");
    on_terminal(backup("Never")).fails("exit status: 3");
    run(&mut backup("IfAvailable")).fails("exit status: 3");
    run(&mut backup("Always")).fails("standard input is not a terminal");
}
