//! `roadstead backup --verify`.

use std::fs;

use crate::harness::{Outcome, Server, roadstead, run};

fn verify(file: &str, flags: &[&str]) -> Outcome {
    run(roadstead().args(["backup", "--verify", file]).args(flags).env("KUBECONFIG", "/nonexistent"))
}

/// The count and the number of encrypted objects in a resource's row.
fn row<'a>(report: &'a str, resource: &str) -> Vec<&'a str> {
    let line = report.lines().find(|line| line.split(' ').next() == Some(resource));
    line.unwrap_or_else(|| panic!("{report}")).split_whitespace().skip(1).take(2).collect()
}

#[test]
fn a_whole_backup_is_described_and_a_damaged_one_fails() {
    let mut server = Server::start_with(&["--controllers=none"]);
    server.kubectl("create namespace shop").ok();
    let (file, bad) = (server.dir.file("backup"), server.dir.file("bad"));
    server.back_up(&file, &[]).ok();
    server.kill();

    let whole = fs::read(&file).unwrap();
    let report = verify(&file, &[]).ok();
    assert!(report.contains("is a whole backup") && row(&report, "namespaces") == ["5", "0"], "{report}");
    assert_eq!(fs::read(&file).unwrap(), whole);

    let mut flipped = whole.clone();
    flipped[whole.len() - 40] ^= 1;
    for (bytes, complaint) in
        [(&flipped[..], "is damaged"), (&whole[..whole.len() / 2], "ends early"), (b"", "not a Roadstead backup")]
    {
        fs::write(&bad, bytes).unwrap();
        verify(&bad, &[]).fails(complaint);
    }
    verify(&server.dir.file("missing"), &[]).fails("No such file");
}

#[test]
fn the_keys_that_a_backup_needs_are_named_and_can_be_tried() {
    let mut server = Server::stopped();
    let [right, wrong] = ["A", "B"].map(|letter| {
        let key = format!("{{name: one, secret: {}}}", letter.repeat(32));
        let rule = format!("{{resources: [secrets], providers: [{{aesgcm: {{keys: [{key}]}}}}]}}");
        let config =
            format!("{{apiVersion: apiserver.config.k8s.io/v1, kind: EncryptionConfiguration, resources: [{rule}]}}");
        format!("--encryption-provider-config={}", server.dir.write(letter, &config))
    });
    server.restart_with(&["--controllers=none", &right]);
    server.kubectl("create secret generic a").ok();
    let file = server.dir.file("backup");
    server.back_up(&file, &[]).ok();

    let report = verify(&file, &[]).ok();
    assert_eq!(row(&report, "secrets"), ["1", "1"]);
    assert!(report.contains(r#"the keys ["one"]"#) && report.contains("were not opened"), "{report}");
    verify(&file, &[&right]).prints("they open every record");
    verify(&file, &[&wrong]).fails("secrets/default/a");
}
