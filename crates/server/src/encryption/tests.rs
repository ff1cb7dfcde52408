use super::*;

const SECRET: &str = "c2l4dGVlbiBieXRlcyEhIQ==";

/// `KEY(a)` stands for a provider with one key.
fn config(entries: &str) -> Result<Encryption, String> {
    let keyed = ["a", "b"].iter().fold(entries.to_owned(), |text, name| {
        text.replace(&format!("KEY({name})"), &format!("{{aesgcm: {{keys: [{{name: {name}, secret: SECRET}}]}}}}"))
    });
    let head = "\u{feff}# note\r\napiVersion: apiserver.config.k8s.io/v1\r\nkind: EncryptionConfiguration\r\n";
    parse(format!("{head}resources: {}\r\n", keyed.replace("SECRET", SECRET)).as_bytes())
}

#[test]
fn the_first_entry_decides_and_an_operations_object_is_sealed_if_anything_is() {
    let resources = ["secrets", "configmaps", "deployments.apps", REPLACEMENTS];
    for (entries, keys) in [
        ("[{resources: [secrets], providers: [KEY(a), KEY(b), {identity: {}}]}]", "a--a"),
        ("[{resources: [secrets], providers: [{identity: {}}, KEY(a)]}]", "----"),
        ("[{resources: ['*.apps'], providers: [KEY(a)]}, {resources: ['*.'], providers: [KEY(b)]}]", "bbab"),
        ("[{resources: [secrets], providers: [{identity: {}}]}, {resources: ['*.*'], providers: [KEY(a)]}]", "-aaa"),
        ("[{resources: [widgets.example.com, deployments.apps], providers: [KEY(b)]}]", "--bb"),
    ] {
        let encryption = config(entries).unwrap();
        let found = resources.map(|resource| encryption.sealing_key(resource).map_or("-", SealingKey::name));
        assert_eq!(found.concat(), keys, "{entries}");
    }
}

#[test]
fn a_mistake_is_named_and_no_secret_is_shown() {
    let named = |name: &str| format!("[{{resources: ['{name}'], providers: [KEY(a)]}}]");
    let provided = |provider: &str| format!("[{{resources: [secrets], providers: [{provider}]}}]");
    for (entries, complaint) in [
        ("[]".into(), "resources: Required value"),
        ("{resources: [secrets], providers: [KEY(a)]}".into(), "must be a list"),
        ("[{resources: [secrets], provider: [KEY(a)]}]".into(), "resources[0].provider: Forbidden"),
        ("[{resources: [secrets], resources: [pods], providers: [KEY(a)]}]".into(), "given twice"),
        (
            "[{resources: ['*.'], providers: [{identity: {}}]}, {resources: [secrets], providers: [KEY(a)]}]".into(),
            "never",
        ),
        (named("secret"), "no such resource"),
        (named("Secrets"), "no such resource"),
        (named("secrets."), "no such resource"),
        (named("secrets.*"), "no such resource"),
        (named("deployments"), "no such resource"),
        (named("deployments.v1.apps"), "no such resource"),
        (named("ingress.networking.k8s.io"), "no such resource"),
        (named("*"), "write *.*"),
        (named("events.events.k8s.io"), "stored as `events`"),
        (provided(""), "providers: Required value"),
        (provided("{aescbc: {keys: [{name: a, secret: SECRET}]}}"), "providers[0].aescbc: Forbidden"),
        (provided("{identity: {}, aesgcm: {keys: [{name: a, secret: SECRET}]}}"), "exactly one provider"),
        (provided("{aesgcm: {}}"), "aesgcm.keys: Required value"),
        (provided("{aesgcm: {keys: {name: a, secret: SECRET}}}"), "must be a list"),
        (provided("{aesgcm: {keys: [{secret: SECRET}]}}"), "keys[0].name: Required value"),
        (provided("{aesgcm: {keys: [{name: a, secret: AAAASECRET}]}}"), "16, 24 or 32 bytes"),
        (provided("{aesgcm: {keys: [{name: a, secret: SECRET-}]}}"), "in base64"),
    ] {
        let refusal = config(&entries).unwrap_err();
        assert!(refusal.contains(complaint) && !refusal.contains(SECRET), "{entries}: {refusal}");
    }
}
