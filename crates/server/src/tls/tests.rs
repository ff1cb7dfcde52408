use std::fs;

use roadstead_access::authn::ClientCertificate;
use roadstead_model::time::SignedDuration;

use super::*;

fn start(config: TlsConfig, data_dir: &DataDir, port: u16) -> Tls {
    Tls::new(config, Vec::new(), data_dir, ([127, 0, 0, 1], port).into()).unwrap()
}

fn kubeconfig(data_dir: &DataDir) -> String {
    fs::read_to_string(data_dir.kubeconfig()).unwrap()
}

#[test]
fn an_edited_kubeconfig_stays_until_the_port_changes() {
    let data_dir = DataDir::prepare(None).unwrap();
    start(TlsConfig::default(), &data_dir, 6443);
    let first = kubeconfig(&data_dir);
    let edited = first.replace("    cluster: roadstead\n", "    cluster: roadstead\n    namespace: shop\n");
    fs::write(data_dir.kubeconfig(), &edited).unwrap();
    start(TlsConfig::default(), &data_dir, 6443);
    assert_eq!(kubeconfig(&data_dir), edited);
    start(TlsConfig::default(), &data_dir, 644);
    assert_eq!(kubeconfig(&data_dir), first.replace(":6443", ":644"));
}

#[test]
fn damaged_certificates_are_made_again_and_earlier_ones_still_hold() {
    let data_dir = DataDir::prepare(None).unwrap();
    start(TlsConfig::default(), &data_dir, 6443);
    let admin = pem::read_certificates("test", &data_dir.pki().join("admin.pem")).unwrap();
    for path in [data_dir.pki().join("ca.crt"), data_dir.pki().join("admin.pem"), data_dir.kubeconfig()] {
        fs::write(&path, "").unwrap();
        fs::write(path.with_added_extension("new"), "left by a kill").unwrap();
    }
    let tls = start(TlsConfig::default(), &data_dir, 6443);
    assert!(matches!(tls.current.load().clients.identify(&admin).now(), ClientCertificate::Of(_)));
    assert!(kubeconfig(&data_dir).contains("client-key-data"));
}

#[test]
fn damaged_keys_are_not_replaced() {
    let data_dir = DataDir::prepare(None).unwrap();
    start(TlsConfig::default(), &data_dir, 6443);
    fs::write(data_dir.pki().join("keys.pem"), "").unwrap();
    let error = Keys::open(&data_dir.pki()).err().unwrap().to_string();
    assert!(error.contains("keys.pem") && error.contains("damaged"), "{error}");
}

#[test]
fn own_certificates_are_renewed_before_they_end() {
    let data_dir = DataDir::prepare(None).unwrap();
    let cert_dir = data_dir.path().join("certs");
    let tls = start(TlsConfig { cert_dir: Some(cert_dir.clone()), ..TlsConfig::default() }, &data_dir, 6443);
    let files = || (kubeconfig(&data_dir), fs::read_to_string(cert_dir.join("apiserver.crt")).unwrap());
    let after = |days: i64| {
        tls.refresh(Timestamp::now() + SignedDuration::from_hours(days * 24));
        files()
    };
    let (first, trust) = (files(), tls.trust());
    assert_eq!(after(270), first);
    let renewed = after(280);
    assert!(renewed.0 != first.0 && renewed.1 != first.1);
    assert_eq!((after(281), tls.trust()), (renewed, trust.clone()));
    after(3600);
    assert_ne!(tls.trust(), trust);
}

#[test]
fn certificates_that_were_made_while_the_clock_was_wrong_are_replaced() {
    for years in [-50, -2, 2, 50] {
        let data_dir = DataDir::prepare(None).unwrap();
        let cert_dir = data_dir.path().join("certs");
        let tls = start(TlsConfig { cert_dir: Some(cert_dir.clone()), ..TlsConfig::default() }, &data_dir, 6443);
        let holds_now = |path: PathBuf| {
            pem::parse(&pem::read_certificates("test", &path).unwrap()[0]).unwrap().validity().is_valid()
        };
        tls.refresh(Timestamp::now() + SignedDuration::from_hours(years * 365 * 24));
        assert!(!holds_now(cert_dir.join("apiserver.crt")) && holds_now(data_dir.pki().join("ca.crt")), "{years}");
        tls.refresh(Timestamp::now());
        assert!(holds_now(cert_dir.join("apiserver.crt")) && holds_now(data_dir.pki().join("admin.pem")), "{years}");
    }
}
