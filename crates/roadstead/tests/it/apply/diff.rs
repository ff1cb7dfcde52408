//! `roadstead diff`

use std::process::Command;

use super::*;
use crate::harness::{crd_in, roadstead, run};

#[test]
fn a_diff_has_changes_and_pruning_and_the_exit_codes_of_kubectls() {
    let server = Server::start();
    let first = [map("a", "one"), map("old", "1"), namespace("data")];
    with(&server, "apply --set web", &first).ok();
    assert_eq!(with(&server, "diff --set web", &first).ok(), "");

    let shown = with(&server, "diff --set web", &[map("a", "two")]);
    exits(&shown, 1, "# change configmap/default/a\n--- configmap/default/a\n");
    exits(&shown, 1, "\n-  k: one\n+  k: two\n");
    exits(&shown, 1, "# prune configmap/default/old\n--- configmap/default/old\n+++ /dev/null\n");
    exits(&shown, 1, "# prune namespace/data, which needs --prune-data\n");
    assert!(!shown.stdout.contains("managedFields") && !shown.stdout.contains('\x1b'), "{shown:#?}");
    assert_eq!(content(&server.admin(), "a"), "one");

    exits(&with(&server, "diff", &[map("Bad_Name", "1")]), 2, "Bad_Name");
    exits(&server.roadstead("diff -f absent.yaml"), 2, "cannot read absent.yaml");
}

#[test]
fn a_diff_sees_the_namespace_and_the_definition_in_its_own_files() {
    let server = Server::start();
    let size = value!({"type": "integer", "default": 3});
    let schema = value!({"openAPIV3Schema": {"type": "object", "properties": {"size": size}}});
    let version = value!({"name": "v1", "served": true, "storage": true, "schema": schema});
    let widget = value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}});
    let shown =
        with(&server, "diff -n shop", &[widget, crd_in("example.com", "Widget", &[version]), namespace("shop")]);
    exits(&shown, 1, "# create widget/shop/w\n");
    exits(&shown, 1, "\n+size: 3\n");
    assert_eq!(shown.stderr, "");
}

#[test]
fn no_value_of_a_secret_is_shown_even_if_kubectl_has_applied_it() {
    let server = Server::start();
    server.kubectl_with_input("apply -f -", &secret("first-word").to_string()).ok();
    let shown = with(&server, "diff", &[secret("second-word")]);
    exits(&shown, 1, "*** (after)");
    for value in ["-word", "Zmlyc3Qtd29yZA", "c2Vjb25kLXdvcmQ"] {
        assert!(!shown.stdout.contains(value) && !shown.stderr.contains(value), "{shown:#?}");
    }
}

#[test]
fn a_terminal_gets_colour_unless_it_declines() {
    let server = Server::start();
    let file = server.dir.write("a.json", &map("a", "1").to_string());
    for (no_color, is_coloured) in [("", true), ("1", false)] {
        // util-linux's `script` gives its command a terminal.
        let mut script = Command::new("script");
        script.args(["--quiet", "--return", "--command", r#""$ROADSTEAD" diff -f "$FILE""#, "/dev/null"]);
        script.env("ROADSTEAD", roadstead().get_program()).env("KUBECONFIG", server.kubeconfig()).env("FILE", &file);
        let shown = run(script.env("TERM", "xterm").env("SHELL", "/bin/sh").env("NO_COLOR", no_color));
        exits(&shown, 1, "+kind: ConfigMap");
        assert_eq!(shown.stdout.contains("\x1b[32m+kind"), is_coloured, "{shown:#?}");
    }
}
