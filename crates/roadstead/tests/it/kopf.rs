//! A real operator framework, with the operator in `tests/kopf`.

use crate::harness::{Process, Server, eventually, peer, value};

const GREETINGS: &str = "/apis/example.com/v1/namespaces/default/greetings";
const MAPS: &str = "/api/v1/namespaces/default/configmaps";

#[test]
fn kopf_runs_an_operator_through_an_objects_whole_life() {
    let server = Server::start();
    let (admin, greeting) = (server.admin(), format!("{GREETINGS}/first"));
    let script = server.dir.write("greeter.py", include_str!("../kopf/greeter.py"));
    server.kubectl_with_input("apply -f -", include_str!("../kopf/greetings.yaml")).ok();
    let flags = ["run", "--standalone", "--namespace=default", &script];
    let _operator = Process::spawn(server.command("kopf").args(flags).env("PATH", peer("")));
    let says = |text: &str| {
        eventually(&format!("the status and the ConfigMap say {text:?}"), || {
            *admin.get(&greeting).ok().at("status.greeted.text") == text
                && *admin.get(&format!("{MAPS}/first")).body.at("data.text") == text
        });
    };

    let object =
        value!({"apiVersion": "example.com/v1", "kind": "Greeting", "metadata": {"name": "first"}, "spec": {}});
    admin.post(GREETINGS, &object).ok();
    says("Hello, world");
    admin.patch("merge", &greeting, &value!({"spec": {"whom": "harbour"}})).ok();
    says("Hello, harbour");
    eventually("an Event tells of it", || admin.get("/api/v1/events").text().contains("Hello, harbour"));

    assert!(admin.delete(&greeting).ok().is_deleting(), "kopf's finalizer holds it");
    eventually("it is gone, and its ConfigMap is collected", || {
        [&greeting, &format!("{MAPS}/first")].iter().all(|path| admin.get(path).code == 404)
    });
    admin.get(&format!("{MAPS}/first-farewell")).ok();
}
