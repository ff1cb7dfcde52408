//! `fields=`.

use roadstead_model::{protobuf, schema};

use super::{TABLE, everywhere, put};
use crate::harness::{Reference, Server, Value, value};

const RANK: (&str, &str) = ("fields", ".data.rank");
const ONLY_A: (&str, &str) = ("filter", "self.data.rank == '3'");

fn keys(object: &Value) -> String {
    object.entries().keys().collect::<Vec<_>>().join(" ")
}

#[test]
fn only_the_chosen_fields_are_sent_in_any_form() {
    everywhere(|place| {
        put(&place.cluster.admin(), "shop", "a", value!({"rank": "3", "other": "unwanted"}));
        let (admin, path) = (place.server.admin(), place.path(&[RANK, ONLY_A]));
        let item = admin.get(&path).ok()["items"][0].clone();
        assert_eq!((keys(&item).as_str(), &item["data"]), ("data metadata", &value!({"rank": "3"})));
        assert_eq!(keys(&item["metadata"]), "annotations name namespace resourceVersion uid");

        let one = format!("{}/api/v1/namespaces/shop/configmaps/{}?fields=.data.rank", place.prefix, item.name());
        assert_eq!(keys(&admin.get(&one).ok()["data"]), "rank");
        let in_protobuf = admin.with_header("accept", "application/vnd.kubernetes.protobuf");
        let decoded = protobuf::decode(&in_protobuf.get(&one).bytes, |_, kind| schema::of_kind("", "v1", kind));
        assert_eq!(keys(&decoded.unwrap()["data"]), "rank");
        let listed = in_protobuf.get(&path).text();
        assert!(listed.contains("rank") && !listed.contains("unwanted"), "{listed:?}");

        let table = admin.with_header("accept", TABLE).get(&format!("{path}&includeObject=Object")).ok();
        assert!(table["rows"][0]["cells"].items().contains(&2.into()), "the cells count all data: {table}");
        assert_eq!(keys(table["rows"][0].at("object.data")), "rank");
        let partial = admin.with_header("accept", "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io");
        let item = partial.get(&place.path(&[("fields", ".metadata.labels"), ONLY_A])).ok()["items"][0].clone();
        assert_eq!(keys(&item["metadata"]), "annotations labels name namespace resourceVersion uid");

        let mut watch = place.watch(&admin, &[RANK]);
        put(&place.cluster.admin(), "shop", "a", value!({"rank": "4", "other": "unwanted"}));
        assert_eq!(*watch.event().at("object.data"), value!({"rank": "4"}));
    });
}

#[test]
fn what_was_read_with_fields_cannot_be_written_back() {
    everywhere(|place| {
        let admin = place.server.admin();
        let mut item = place.list(&[("fields", ".metadata.labels"), ONLY_A]).ok()["items"][0].clone();
        item.set("apiVersion", "v1");
        item.set("kind", "ConfigMap");
        let path = format!("{}/api/v1/namespaces/shop/configmaps/{}", place.prefix, item.name());
        admin.put(&path, &item).refused(422, "would erase the rest");
        for kind in ["apply", "merge"] {
            admin.patch(kind, &format!("{path}?fieldManager=test"), &item).refused(422, "would erase the rest");
        }
        assert_eq!(*admin.get(&path).ok().at("data.rank"), "3");
    });
}

#[test]
fn kubernetes_refuses_such_an_object_too() {
    let (server, reference) = (Server::start(), Reference::start());
    let path = "/api/v1/namespaces/default/configmaps/a";
    for cluster in [&*server, &*reference] {
        put(&cluster.admin(), "default", "a", value!({"rank": "1"}));
    }
    let mut projected = server.admin().get(&format!("{path}?fields=.metadata.labels")).ok();
    projected.take("metadata.uid");
    projected.take("metadata.resourceVersion");
    reference.admin().put(path, &projected).refused(422, "read-only");
}
