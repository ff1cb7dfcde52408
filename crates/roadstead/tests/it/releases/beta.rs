//! Beta versions, which `--runtime-config` switches on.

use crate::differential::compare_samples;
use crate::harness::{Client, Reference, Server, Value, eventually, value};

const BETAS: &str = "--runtime-config=resource.k8s.io/v1beta1=true,resource.k8s.io/v1beta2=true,\
                     networking.k8s.io/v1beta1=true,storage.k8s.io/v1beta1=true";

const DEVICE_BETAS: &str = "--runtime-config=resource.k8s.io/v1beta1=true,resource.k8s.io/v1beta2=true";

fn claims(version: &str) -> String {
    format!("/apis/resource.k8s.io/{version}/namespaces/default/resourceclaims")
}

fn slices(version: &str) -> String {
    format!("/apis/resource.k8s.io/{version}/resourceslices")
}

/// A claim in the layout of `v1beta1`.
fn flat_claim(name: &str, count: i64) -> Value {
    let request = value!({"name": "a", "deviceClassName": "card", "count": count});
    value!({"metadata": {"name": name}, "spec": {"devices": {"requests": [request]}}})
}

fn slice(version: &str, devices: Value) -> Value {
    let pool = value!({"name": "p", "resourceSliceCount": 1});
    value!({
        "apiVersion": format!("resource.k8s.io/{version}"), "kind": "ResourceSlice", "metadata": {"name": "a"},
        "spec": {"driver": "example.com", "nodeName": "n", "pool": pool, "devices": devices},
    })
}

#[test]
fn samples_in_beta_versions_get_the_answers_of_the_reference() {
    for flags in [&[BETAS][..], &[BETAS, super::devices::GATES]] {
        assert!(compare_samples("gated/beta/samples", "gated/beta/mistakes", flags) > 100);
    }
}

#[test]
fn beta_versions_are_discovered_and_owned_as_by_the_reference() {
    let (server, reference) = (Server::like_reference(&[BETAS]), Reference::start_with(&[BETAS]));
    let compare = |what: &str, ask: &dyn Fn(&Client) -> Value| {
        assert_eq!(ask(&server.admin()), ask(&reference.admin()), "{what}");
    };

    for version in
        ["resource.k8s.io/v1beta1", "resource.k8s.io/v1beta2", "networking.k8s.io/v1beta1", "storage.k8s.io/v1beta1"]
    {
        let (group, name) = version.split_once('/').unwrap();
        let service = format!("/apis/apiregistration.k8s.io/v1/apiservices/{name}.{group}");
        eventually("the reference has registered it", || reference.admin().get(&service).code == 200);
        compare(&service, &|client| client.get(&service).ok().take("spec"));
        compare(group, &|client| client.get(&format!("/apis/{group}")).ok());
        compare(version, &|client| client.get(&format!("/apis/{version}")).ok());
        compare("OpenAPI", &|client| {
            let document = client.get(&format!("/openapi/v3/apis/{version}")).ok();
            let types = document.at("components.schemas").entries().keys().filter(|name| name.contains("beta"));
            document["paths"].entries().keys().chain(types).collect()
        });
    }

    compare("applies in three versions", &|client| {
        let apply = |version: &str, query: &str, devices: Value| {
            let path = format!("{}/a?fieldManager={query}", slices(version));
            let mut reply = client.patch("apply", &path, &slice(version, devices));
            let managers = reply.body.at("metadata.managedFields").items().iter();
            let mut owned: Vec<_> =
                managers.map(|it| value!([&it["manager"], &it["apiVersion"], &it["fieldsV1"]])).collect();
            owned.sort_by_key(Value::to_string);
            value!([reply.code, reply.body.take("spec"), Value::from_iter(owned)])
        };
        let model = |name: &str| value!({"model": {"string": name}});
        value!([
            apply("v1beta1", "old", value!([{"name": "a", "basic": {"attributes": model("a")}}])),
            apply("v1", "new", value!([{"name": "a", "attributes": model("a")}])),
            apply("v1beta2", "other", value!([{"name": "a", "attributes": model("b")}])),
            apply("v1beta2", "other&force=true", value!([{"name": "a", "attributes": model("b")}])),
        ])
    });
    for selector in ["spec.driver=example.com", "spec.nodeName=other", "spec.pool.name=p"] {
        compare(selector, &|client| {
            let list = client.get(&format!("{}?fieldSelector={selector}", slices("v1beta1"))).body;
            value!([&list["message"], list["items"].items().len()])
        });
    }
}

#[test]
fn each_version_shows_the_same_objects_in_its_own_layout() {
    let server = Server::start_with(&[DEVICE_BETAS]);
    let admin = server.admin();
    let mut watches = ["v1", "v1beta2", "v1beta1"].map(|version| admin.watch(&format!("{}?watch=1", claims(version))));

    let created = admin.post(&claims("v1beta1"), &flat_claim("a", 2));
    assert!(created.header("warning").contains("v1beta1 ResourceClaim is deprecated in v1.35+, unavailable in v1.38+"));
    for (watch, (version, path)) in
        watches.iter_mut().zip([("v1", "exactly.count"), ("v1beta2", "exactly.count"), ("v1beta1", "count")])
    {
        let claim = watch.event().take("object");
        assert_eq!(claim["apiVersion"].str(), format!("resource.k8s.io/{version}"));
        assert_eq!(claim.at("spec.devices.requests").items()[0].at(path).int(), 2);
    }

    // Each version has its own field numbers, so a round trip shows that the right ones were used.
    let protobuf = "application/vnd.kubernetes.protobuf";
    for version in ["v1beta2", "v1beta1"] {
        let path = format!("{}/a", claims(version));
        let bytes = admin.with_header("accept", protobuf).get(&path).bytes;
        assert_eq!(admin.send("PUT", &path, protobuf, bytes.to_vec()).ok(), admin.get(&path).ok());
    }

    let table =
        admin.with_header("accept", "application/json;as=Table;v=v1;g=meta.k8s.io").get(&claims("v1beta1")).ok();
    assert_eq!(table["rows"][0]["cells"][1], "pending");
    server
        .kubectl("explain resourceslices.spec.devices.basic.attributes --api-version=resource.k8s.io/v1beta1")
        .prints("attributes for this device");
}

#[test]
fn a_policy_sees_an_object_in_the_version_that_it_names() {
    let server = Server::start_with(&[DEVICE_BETAS]);
    let admin = server.admin();
    let rule = value!({
        "apiGroups": ["resource.k8s.io"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["resourceclaims"],
    });
    let validation = value!({"expression": "object.spec.devices.requests.all(r, r.exactly.count < 3)"});
    for (resource, spec) in [
        ("policies", value!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]})),
        ("policybindings", value!({"policyName": "few", "validationActions": ["Deny"]})),
    ] {
        let path = format!("/apis/admissionregistration.k8s.io/v1/validatingadmission{resource}");
        admin.post(&path, &value!({"metadata": {"name": "few"}, "spec": spec})).ok();
    }

    admin.post(&claims("v1beta1"), &flat_claim("a", 2)).ok();
    admin.post(&claims("v1beta1"), &flat_claim("b", 3)).refused(422, "failed expression");
}

#[test]
fn controllers_look_after_a_kind_that_is_served_only_in_a_beta_version() {
    let server = Server::start_with(&["--runtime-config=resource.k8s.io/v1=false,resource.k8s.io/v1beta1=true"]);
    let admin = server.admin();
    assert_eq!(*admin.get("/apis/resource.k8s.io").ok().at("preferredVersion.version"), "v1beta1");
    assert_eq!(admin.get(&claims("v1")).code, 404);

    server.kubectl("create namespace team").ok();
    server.kubectl("-n team create quota cards --hard=card.deviceclass.resource.k8s.io/devices=3").ok();
    let quota = || admin.get("/api/v1/namespaces/team/resourcequotas/cards").ok();
    eventually("the quota is in force", || quota().has("status.used"));
    let claims = claims("v1beta1").replace("default", "team");
    let owner = admin.post(&claims, &flat_claim("owner", 2)).ok();
    admin.post(&claims, &flat_claim("greedy", 2)).refused(403, "exceeded quota");

    let mut dependent = flat_claim("dependent", 1);
    let reference =
        value!({"apiVersion": &owner["apiVersion"], "kind": "ResourceClaim", "name": "owner", "uid": owner.uid()});
    dependent.push("metadata.ownerReferences", reference);
    admin.post(&claims, &dependent).ok();
    admin.delete(&format!("{claims}/owner")).ok();
    eventually("the dependent is collected", || admin.get(&format!("{claims}/dependent")).code == 404);

    eventually("the quota is released", || admin.post(&claims, &flat_claim("last", 3)).code == 201);
    admin.delete("/api/v1/namespaces/team").ok();
    eventually("the namespace is gone", || admin.get("/api/v1/namespaces/team").code == 404);
    assert_eq!(admin.get(&format!("{claims}/last")).code, 404);
}

#[test]
fn a_beta_version_is_served_only_by_the_releases_that_have_it() {
    for (release, has_old_classes) in [("1.36", true), ("1.37", false)] {
        let server = Server::at(release, &["--runtime-config=api/all=true"]);
        let code = server.admin().get("/apis/storage.k8s.io/v1beta1/volumeattributesclasses").code;
        assert_eq!(code == 200, has_old_classes, "{release}");
    }
}

#[test]
fn the_storage_version_hash_changes_with_the_release() {
    let hashes = ["1.34", "1.35", "1.36"].map(|release| {
        let server = Server::at(release, &["--controllers=none"]);
        [("resource", "resourceclaims"), ("storage", "volumeattributesclasses")].map(|(group, plural)| {
            let listed = server.admin().get(&format!("/apis/{group}.k8s.io/v1")).ok();
            listed["resources"].items().iter().find(|it| it["name"] == plural).unwrap()["storageVersionHash"].clone()
        })
    });
    let changed = |from: usize| [0, 1].map(|resource| hashes[from][resource] != hashes[from + 1][resource]);
    assert_eq!([changed(0), changed(1)], [[true, false], [false, true]]);
}
