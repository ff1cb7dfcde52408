//! The keys that the server hands out.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::harness::{Server, run};

fn key_in(kubeconfig: &str) -> String {
    let data = kubeconfig.lines().find_map(|line| line.trim().strip_prefix("client-key-data: ")).unwrap();
    String::from_utf8(BASE64_STANDARD.decode(data).unwrap()).unwrap()
}

#[test]
fn the_administrators_key_is_in_the_form_that_kubeadm_writes_even_if_it_was_kept_in_pkcs8() {
    let mut server = Server::start();
    let (kubeconfig, pair) = (server.data_dir().join("admin.kubeconfig"), server.data_dir().join("pki/admin.pem"));
    let edited = fs::read_to_string(&kubeconfig).unwrap() + "# edited\n";
    let (key, first_pair) = (key_in(&edited), fs::read_to_string(&pair).unwrap());

    // fabric8 needs the label, and the curve inside the key.
    server.dir.write("admin.key", &key);
    assert!(key.starts_with("-----BEGIN EC PRIVATE KEY-----"));
    assert!(server.dir.openssl("asn1parse -in admin.key").contains("prime256v1"));

    let pkcs8 = server.dir.openssl("pkcs8 -topk8 -nocrypt -in admin.key");
    fs::write(&pair, first_pair.replace(&key, &pkcs8)).unwrap();
    fs::write(&kubeconfig, edited.replace(&BASE64_STANDARD.encode(&key), &BASE64_STANDARD.encode(&pkcs8))).unwrap();
    server.restart();

    assert_eq!([&kubeconfig, &pair].map(|path| fs::read_to_string(path).unwrap()), [edited, first_pair]);
    let seen = run(server.command("kubectl").env("KUBECONFIG", &kubeconfig).args(["auth", "whoami"])).ok();
    assert!(seen.contains("X509SHA256"), "{seen}");
}
