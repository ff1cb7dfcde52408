//! Backing up and restoring many Secrets, and what their encryption costs.

use std::fs;

use crate::harness::{Etcd, Server, value};
use crate::load::{fill, scaled, seconds};

const ENCRYPTION: &str = "
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources: [{resources: [secrets], providers: [aesgcm: {keys: [{name: bench, secret: c2l4dGVlbiBieXRlcyEhIQ==}]}]}]
";

pub fn run() {
    let count = scaled(100_000);
    for label in ["plain", "encrypted"] {
        let (mut server, etcd) = (Server::stopped(), Etcd::start(1));
        let config = server.dir.write("encryption.yaml", ENCRYPTION);
        let sealing: &[&str] = if label == "plain" { &[] } else { &["--encryption-provider-config", &config] };
        server.restart_with(&[&["--controllers=none"], sealing].concat());
        let secret = |index| value!({"metadata": {"name": format!("s{index}")}, "data": {"key": "AAAA".repeat(400)}});
        let filling = seconds(|| fill(&server, "/api/v1/namespaces/default/secrets", count, secret));
        let restart = seconds(|| server.restart());
        let file = server.dir.file("backup");
        let backup = seconds(|| drop(server.back_up(&file, &[]).ok()));
        let [directory, prefix] = [&[][..], &["--etcd-servers", &etcd.urls[0]]].map(|flags| {
            let target = Server::stopped();
            seconds(|| drop(target.restore(&file, flags).ok()))
        });
        let (rate, mebibytes) = (count as f64 / filling, fs::metadata(&file).unwrap().len() >> 20);
        println!("{count} Secrets, {label}: {rate:.0} creates/s, restart {restart:.2} s");
        println!("  backup of {mebibytes} MiB {backup:.2} s; restore {directory:.2} s, and into etcd {prefix:.2} s");
    }
}
