//! kubectl's streams, with the real code of a node at the other end.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::Deref;
use std::process::Command;

use super::furnish;
use crate::harness::{Endpoint, PATIENCE, Process, Reference, Server, eventually, free_port, run};

fn kubectl(server: &Endpoint, uses_websockets: bool, line: &str) -> Command {
    let switches = ["KUBECTL_REMOTE_COMMAND_WEBSOCKETS", "KUBECTL_PORT_FORWARD_WEBSOCKETS"];
    let mut command = server.command("kubectl");
    command.args(line.split_whitespace()).envs(switches.map(|name| (name, uses_websockets.to_string())));
    command
}

fn commands_run(server: &Endpoint, uses_websockets: bool) {
    let input = "ahoy\n".repeat(100_000);
    let cat = Process::spawn_with_input(&mut kubectl(server, uses_websockets, "exec -i web -- cat"), &input);
    let output = cat.finish().ok();
    assert!(output == input, "{} bytes came back", output.len());

    let missing = run(&mut kubectl(server, uses_websockets, "exec web -- missing"));
    assert_eq!(missing.status.code(), Some(127));
    assert_eq!(missing.stderr, "missing: not found\ncommand terminated with exit code 127\n");
}

fn a_port_is_forwarded(server: &Endpoint, uses_websockets: bool) {
    let port = free_port();
    let line = format!("port-forward --address=127.0.0.1 web {port}:80");
    let forwarder = Process::spawn(&mut kubectl(server, uses_websockets, &line));
    eventually("kubectl listens", || forwarder.stdout().contains("Forwarding from"));

    let mut connections = [(); 2].map(|()| TcpStream::connect(("127.0.0.1", port)).unwrap());
    for (connection, sent) in connections.iter_mut().zip([b"ahoy", b"gone"]) {
        let mut echoed = [0; 4];
        connection.set_read_timeout(Some(PATIENCE)).unwrap();
        connection.write_all(sent).unwrap();
        connection.read_exact(&mut echoed).unwrap();
        assert_eq!(&echoed, sent);
    }
}

fn streams_work(server: impl Deref<Target = Endpoint>) {
    let _kubelet = furnish(&server);
    for uses_websockets in [true, false] {
        commands_run(&server, uses_websockets);
        a_port_is_forwarded(&server, uses_websockets);
    }

    let sleeper = Process::spawn(&mut kubectl(&server, true, "exec web -- sleep"));
    eventually("the command runs", || sleeper.stdout() == "asleep\n");
    drop(server);
    sleeper.finish().fails("error reading from error stream");
}

#[test]
fn kubectl_runs_commands_and_forwards_ports_over_websockets_and_spdy() {
    streams_work(Server::start());
}

#[test]
fn kubectl_does_the_same_on_the_reference() {
    streams_work(Reference::start());
}
