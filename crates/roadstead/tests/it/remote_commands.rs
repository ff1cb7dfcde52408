//! kubectl's commands over WebSocket, at a kubelet that speaks only SPDY. `differential/sockets.rs` compares the messages.

use crate::connect::with_kubelet;
use crate::harness::{Frame, Kubelet, Server, value};

const EXEC: &str = "/api/v1/namespaces/default/pods/web/exec?command=cat&stdin=1&stdout=1";

#[test]
fn a_command_gets_its_input_and_returns_its_exit_code_under_every_mount() {
    let kubelet = Kubelet::start();
    let ((member, _), hub) = (with_kubelet(kubelet.port, &[]), Server::start_with(&["--controllers=none"]));
    hub.join("eu", &member, value!({}));
    let input = "0123456789".repeat(5_000);
    for (server, door, pod) in [(&member, "", "web"), (&hub, "/clusters/eu", "web"), (&hub, "/fleet", "web@eu")] {
        let exec = format!("--server={}{door} exec {pod}", server.url());
        assert!(server.kubectl_with_input(&format!("{exec} -i -- cat"), &input).ok() == input);
        let failed = server.kubectl(&format!("{exec} -- false"));
        assert_eq!((failed.status.code(), failed.stderr.lines().next()), (Some(3), Some("no")));
    }
}

#[test]
fn a_command_that_is_cut_off_fails() {
    let kubelet = Kubelet::start();
    let (mut server, _) = with_kubelet(kubelet.port, &[]);
    server.kubectl("exec web -- lost").fails("lost before the command ended");

    let mut socket = server.websocket(EXEC, &[("sec-websocket-protocol", "v5.channel.k8s.io")]);
    socket.send(Frame::Binary(b"\0a".into()));
    assert_eq!([socket.next(), socket.next()], [b"\x01".to_vec(), b"\x01a".into()].map(|it| Some(Frame::Binary(it))));
    server.stop("TERM").ok();
    assert_eq!(socket.next(), None, "a closing frame without a Status would pass for success");
}
