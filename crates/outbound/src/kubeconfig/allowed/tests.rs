use roadstead_model::{Value, value};

use super::*;

/// A kubeconfig's `exec` that would run this line.
fn exec(line: &str) -> Value {
    let line: AllowedPlugin = line.parse().unwrap();
    let variables: Value = line.variables.iter().map(|(name, value)| value!({"name": name, "value": value})).collect();
    value!({"command": line.command, "args": line.arguments, "env": variables})
}

fn judge(exec: &Value, cluster: &Value, allowed: &str) -> std::result::Result<Setting, String> {
    let plugin = Plugin { exec, cluster, setting: Setting::Unattended };
    admit(&plugin, &[allowed.into()]).map_err(|error| error.to_string())
}

fn is_allowed(line: &str, allowed: &str) -> bool {
    judge(&exec(line), &Value::Null, allowed).is_ok()
}

/// The value of the flag that a refusal gives, as a shell would pass it on.
fn advice(exec: &Value, cluster: &Value) -> String {
    let refusal = judge(exec, cluster, "other").err().unwrap();
    let [line] = &shlex::split(refusal.split_once("--fleet-allow-exec=").unwrap().1).unwrap()[..] else {
        panic!("not one word: {refusal}")
    };
    line.clone()
}

#[test]
fn the_lines_for_the_clouds_allow_what_their_tools_write() {
    for (allowed, line) in [
        (
            "aws --region * eks get-token --cluster-name * --output json",
            "aws --region eu-west-1 eks get-token --cluster-name shop_1 --output json",
        ),
        (
            "AWS_PROFILE=* aws --region * eks get-token --cluster-name * --output json --role arn:aws:iam::*:role/*",
            "AWS_PROFILE=prod aws --region us-east-2 eks get-token --cluster-name a --output json \
             --role arn:aws:iam::111122223333:role/hub",
        ),
        ("gke-gcloud-auth-plugin", "gke-gcloud-auth-plugin"),
        (
            "gke-gcloud-auth-plugin --impersonate_service_account=*@*.iam.gserviceaccount.com",
            "gke-gcloud-auth-plugin --impersonate_service_account=hub@shop.iam.gserviceaccount.com",
        ),
        (
            "kubelogin get-token --login workloadidentity --server-id *",
            "kubelogin get-token --login workloadidentity --server-id 6dae42f8-4368-4678-94ff-3960e28e3630",
        ),
    ] {
        assert!(is_allowed(line, allowed), "{line}");
    }
}

#[test]
fn a_wildcard_is_one_name() {
    for value in
        ["-h", "/etc/a", "a/b", "..", ".a", "~", "file://a", "file:a", "@a", "a@b", "a=b", "a,b", "a b", "a\n", ""]
    {
        for (line, allowed) in [("cli '%'", "cli *"), ("cli '--id=%'", "cli --id=*"), ("ID='%' cli", "ID=* cli")] {
            assert!(is_allowed(&line.replace('%', "a-1.b"), allowed));
            assert!(!is_allowed(&line.replace('%', value), allowed), "{value:?} in {allowed}");
        }
    }
}

#[test]
fn nothing_may_be_added_to_a_line_or_left_out_of_it() {
    for (line, allowed) in [
        ("cli a", "cli"),
        ("cli", "cli *"),
        ("cli a b", "cli *"),
        ("./cli", "cli"),
        ("BASH_ENV=a cli", "cli"),
        ("cli", "PROFILE=narrow cli"),
        ("OTHER=a cli", "PROFILE=* cli"),
        ("cli axb", "cli a.*"),
    ] {
        assert!(!is_allowed(line, allowed), "{line} by {allowed}");
    }
    for line in ["", "A=b", "*", "bin/* a", "cli 'a", "aws, kubelogin"] {
        assert!(line.parse::<AllowedPlugin>().is_err(), "{line}");
    }
}

#[test]
fn a_refusal_gives_the_flag_that_allows_the_plugin() {
    assert_eq!(advice(&exec("PROFILE=a cli --id=b c/d"), &Value::Null), "PROFILE=a cli --id=b c/d");

    let awkward = value!({
        "command": "/opt/my tools/cli",
        "args": ["", "a,b", "it's", "#", r#"{"a": "\$b"}"#, "api://*", "$(c)"],
        "env": [{"name": "A", "value": "b c"}],
        "provideClusterInfo": true,
    });
    let cluster = value!({"extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"file": "/a"}}]});
    assert!(judge(&awkward, &cluster, &advice(&awkward, &cluster)) == Ok(Setting::Unattended));
    assert!(judge(&awkward, &cluster, &advice(&awkward, &Value::Null)).is_err());
}

#[test]
fn a_refusal_shows_no_secret() {
    let line = "API_KEY=s3cret cli get-token a --client-secret s3cret --password=s3cret/+ --token-file /a";
    let wanted = "API_KEY=* cli get-token a --client-secret * --password=THE-SECRET-ITSELF --token-file /a";
    assert_eq!(advice(&exec(line), &Value::Null), wanted);
}
