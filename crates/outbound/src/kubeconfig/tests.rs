use std::fs;

use super::*;

const TWO: &str = "
# Two clusters.
kind: Config
current-context: eu
contexts:
- {name: eu, context: {cluster: eu, user: me, namespace: shop}}
- {name: us, context: {cluster: us}}
clusters:
- {name: eu, cluster: {server: 'https://eu.example/k8s/', certificate-authority: pki/ca.crt}}
- {name: us, cluster: {server: 'us.example:6443'}}
users:
- {name: me, user: {tokenFile: token}}
";

fn with_user(user: &str) -> String {
    format!(
        "{{contexts: [{{name: c, context: {{cluster: c, user: u}}}}],
          clusters: [{{name: c, cluster: {{server: 'https://c.example'}}}}], users: [{{name: u, user: {user}}}]}}"
    )
}

fn folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("pki")).unwrap();
    fs::write(folder.path().join("pki/ca.crt"), "authority").unwrap();
    fs::write(folder.path().join("token"), "\u{feff}secret\r\n").unwrap();
    folder
}

#[test]
fn a_file_works_however_it_was_saved_and_can_stand_alone() {
    let folder = folder();
    let path = folder.path().join("config");
    let json = yaml::parse(TWO.as_bytes()).unwrap().value.to_string();
    for text in [TWO.to_owned(), format!("\u{feff}{}", TWO.replace('\n', "\r\n")), json] {
        fs::write(&path, text).unwrap();
        let config = Kubeconfig::load(Some(&path)).unwrap();
        assert_eq!(config.context(Some("us")).unwrap().server(), "https://us.example:6443");
        let error = config.context(Some("ap")).err().unwrap().to_string();
        assert!(error.ends_with(r#"the contexts are ["eu", "us"]"#), "{error}");

        let current = config.context(None).unwrap();
        assert_eq!((current.server(), current.namespace()), ("https://eu.example/k8s", "shop"));
        let stored = Kubeconfig::stored(&current.to_standalone("eu").unwrap(), &[]).unwrap();
        assert_eq!(stored.options().unwrap().ca_bundle.unwrap(), b"authority");
        assert_eq!(stored.authorization().unwrap().unwrap(), "Bearer secret");
    }
}

#[test]
fn in_a_list_the_first_definition_wins_and_paths_start_at_their_own_file() {
    let folder = folder();
    let paths = ["absent", "pki/first", "second"].map(|name| folder.path().join(name));
    fs::write(&paths[1], "users: [{name: me, user: {tokenFile: ca.crt}}]").unwrap();
    fs::write(&paths[2], TWO).unwrap();
    let context = Kubeconfig::read_all(&paths).unwrap().context(None).unwrap();
    assert_eq!(context.authorization().unwrap().unwrap(), "Bearer authority");
    assert!(matches!(Kubeconfig::read_all(&paths[..1]), Err(KubeconfigError::Read(..))));
}

#[test]
fn a_stored_kubeconfig_is_data() {
    for (text, wanted) in [
        (TWO.to_owned(), "may not name a local file"),
        (with_user("{client-key: key.pem}"), "may not name a local file"),
        (with_user("{exec: {command: ./signin}}"), "--fleet-allow-exec='./signin'"),
        (with_user("{exec: {command: signin, args: [a/b]}}"), "--fleet-allow-exec='signin a/b'"),
        (with_user("{exec: {command: signin, env: [{name: PATH, value: bin}]}}"), "='PATH=bin signin'"),
        (with_user("{exec: {command: signin, env: [{name: a b, value: c}]}}"), "not the name of a variable"),
        (with_user("{exec: {command: signin, interactiveMode: Always}}"), "the hub has no terminal"),
        (with_user("{}").replace("server:", "proxy-url: 'ftp://a:b@c', server:"), "proxy-url must be a URL that"),
        (with_user("{client-key-data: '%'}"), "client-key-data is not base64"),
        (with_user("{}").replace("https", "http"), "must be an https URL"),
        ("[1]".to_owned(), "not a kubeconfig"),
    ] {
        let error = Kubeconfig::stored(text.as_bytes(), &["signin".into()]).err().unwrap().to_string();
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn a_plugin_gets_its_arguments_and_variables_and_its_failure_is_named() {
    let run = |script: &str| {
        let exec = format!("{{exec: {{command: sh, args: [-c, '{script}'], env: [{{name: WHO, value: me}}]}}}}");
        let allowed = [format!("WHO=me sh -c '{script}'")];
        Kubeconfig::stored(with_user(&exec).as_bytes(), &allowed).unwrap().plugin().unwrap().run()
    };
    let print = r#"echo "{\"status\": {\"token\": \"$WHO\"}}""#;
    assert_eq!(run(print).unwrap().token.unwrap(), "me");
    for (script, wanted) in [
        ("true".into(), "printed no credential"),
        (format!("{print}; exit 3"), "failed with exit status: 3"),
        (format!("{print}; exec >&-; exit 4"), "failed with exit status: 4"),
        ("yes".into(), "longer than 16 MiB"),
    ] {
        let error = run(&script).err().unwrap().to_string();
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn a_name_that_a_wildcard_lets_in_is_no_file_in_our_directory() {
    let script = r#"test -e "$0" && echo "{\"status\": {\"token\": \"found\"}}""#;
    let text = with_user(&format!("{{exec: {{command: sh, args: [-c, '{script}', Cargo.toml]}}}}"));
    let finds = |argument: &str| {
        let context = Kubeconfig::stored(text.as_bytes(), &[format!("sh -c '{script}' {argument}")]).unwrap();
        context.plugin().unwrap().run().is_ok()
    };
    assert!(finds("Cargo.toml"));
    assert!(!finds("*"));
}
