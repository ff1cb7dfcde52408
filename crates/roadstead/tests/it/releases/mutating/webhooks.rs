//! The credentials that webhooks are shown, and the reviews that they are not.

use super::{GROUP, Hook, QUIET, configured, plugin, rule, try_map};
use crate::harness::{Scratch, Server, value};

#[test]
fn a_webhook_is_shown_the_credentials_for_its_host_and_its_sort() {
    let (dir, hooks) = (Scratch::new(), [None; 3].map(Hook::start));
    let host = hooks[0].mock.url.trim_start_matches("https://").split('/').next().unwrap();
    dir.write("token", "from-file\n");
    let users = value!([{"name": host, "user": {"tokenFile": "token"}}, {"name": "*", "user": {"username": "a", "password": "b"}}]);
    let kubeconfig =
        dir.write("kubeconfig", &value!({"apiVersion": "v1", "kind": "Config", "users": users}).to_string());
    let flag = configured(&dir, value!([plugin("ValidatingAdmissionWebhook", "kubeConfigFile", &kubeconfig)]));
    let server = Server::like_reference(&[QUIET, &flag]);

    for (hook, (sort, name)) in hooks.iter().zip([("Validating", "a"), ("Validating", "b"), ("Mutating", "c")]) {
        let path = format!("{GROUP}/{}webhookconfigurations", sort.to_lowercase());
        server.admin().post(&path, &hook.configuration(sort, name, rule("", "configmaps"))).ok();
    }
    try_map(&server.admin()).ok();
    assert_eq!(hooks.each_ref().map(Hook::take_calls), [["Bearer from-file"], ["Basic YTpi"], [""]]);
}

#[test]
fn webhooks_see_reviews_until_1_37() {
    let gate_off = "--feature-gates=ExcludeAdmissionWebhookVirtualResources=false";
    for (release, flags, is_called) in
        [("1.36", vec![QUIET], true), ("1.37", vec![QUIET], false), ("1.37", vec![QUIET, gate_off], true)]
    {
        let (server, hook) = (Server::at(release, &flags), Hook::start(None));
        for sort in ["Mutating", "Validating"] {
            let path = format!("{GROUP}/{}webhookconfigurations", sort.to_lowercase());
            let reply = server
                .admin()
                .post(&path, &hook.configuration(sort, "a", rule("authentication.k8s.io", "tokenreviews")));
            let warning =
                "webhooks[0].rules[0]: tokenreviews.authentication.k8s.io is excluded from admission webhooks";
            assert_eq!(reply.header("warning").contains(warning), !is_called, "{release}: {reply:?}");
        }
        server.admin().post("/apis/authentication.k8s.io/v1/tokenreviews", &value!({"spec": {"token": "a"}})).ok();
        assert_eq!(hook.take_calls().len(), if is_called { 2 } else { 0 }, "{release}");
    }
}
