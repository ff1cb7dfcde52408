//! StorageVersionMigrations.

use crate::harness::{Client, Server, Value, crd_in, eventually, eventually_some, value};

const MIGRATIONS: &str = "/apis/storagemigration.k8s.io/v1/storageversionmigrations";
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const WIDGETS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com";
const MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// Asks for a migration, and returns its path.
fn migrate(client: &Client, collection: &str, group: &str, resource: &str) -> String {
    let spec = value!({"resource": {"group": group, "resource": resource}});
    let made = client.post(collection, &value!({"metadata": {"generateName": "a-"}, "spec": spec})).ok();
    format!("{collection}/{}", made.name())
}

/// Waits for the end of a migration, which must have this outcome, and returns the condition's message.
#[track_caller]
fn await_end(client: &Client, path: &str, outcome: &str) -> String {
    let has_ended = |migration: &Value| ["Succeeded", "Failed"].iter().any(|kind| migration.condition_holds(kind));
    let ended = eventually_some("the migration ends", || Some(client.get(path).ok()).filter(has_ended));
    assert!(ended.condition_holds(outcome) && !ended.condition_holds("Running"), "{ended}");
    ended.condition(outcome).unwrap()["message"].str().to_owned()
}

/// Stores a widget in v1, and then makes v2 the storage version.
fn outdated_widget(admin: &Client) {
    let crd = |storage: &str| {
        let schema = value!({"openAPIV3Schema": {"type": "object"}});
        let version =
            |name: &str| value!({"name": name, "served": true, "storage": name == storage, "schema": &schema});
        crd_in("example.com", "Widget", &[version("v1"), version("v2")])
    };
    admin.post(CRDS, &crd("v1")).ok();
    let widget = value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}});
    admin.post("/apis/example.com/v1/namespaces/default/widgets", &widget).ok();
    admin.patch("merge", WIDGETS, &value!({"spec": &crd("v2")["spec"]})).ok();
}

#[test]
fn a_migration_rewrites_every_object_and_changes_none() {
    let server = Server::start();
    let admin = server.admin();
    // More than one step takes.
    for index in 0..600 {
        admin.post(MAPS, &value!({"metadata": {"name": format!("map-{index}"), "labels": {"test": "a"}}})).ok();
    }
    let list = || admin.get(&format!("{MAPS}?labelSelector=test")).ok().take("items");
    let before = list();

    await_end(&admin, &migrate(&admin, MIGRATIONS, "", "configmaps"), "Succeeded");
    let after = list();
    assert_eq!(after.items().len(), 600);
    for (mut old, mut new) in before.items().iter().cloned().zip(after.items().iter().cloned()) {
        assert_ne!(old.take("metadata.resourceVersion"), new.take("metadata.resourceVersion"));
        assert_eq!(old, new);
    }
}

#[test]
fn any_stored_resource_can_be_migrated_and_no_other() {
    let server = Server::start();
    let admin = server.admin();
    for (group, resource) in [
        ("", "namespaces"),
        ("", "services"),
        ("events.k8s.io", "events"),
        ("rbac.authorization.k8s.io", "clusterroles"),
        ("storagemigration.k8s.io", "storageversionmigrations"),
    ] {
        await_end(&admin, &migrate(&admin, MIGRATIONS, group, resource), "Succeeded");
    }
    for (group, resource) in
        [("example.com", "widgets"), ("", "deployments"), ("", "bindings"), ("", "componentstatuses")]
    {
        assert!(await_end(&admin, &migrate(&admin, MIGRATIONS, group, resource), "Failed").contains("not found"));
    }
}

#[test]
fn a_migration_of_custom_objects_trims_their_crd_and_shows_in_its_conditions() {
    let server = Server::start();
    let admin = server.admin();
    outdated_widget(&admin);

    await_end(&admin, &migrate(&admin, MIGRATIONS, "example.com", "widgets"), "Succeeded");
    assert_eq!(*admin.get(WIDGETS).ok().at("status.storedVersions"), value!(["v2"]));
    eventually("the CRD tells of the migration", || {
        let crd = admin.get(WIDGETS).ok();
        crd.condition("StorageMigrating")
            .is_some_and(|it| it["status"] == "False" && it["reason"] == "MigrationSucceeded")
    });

    admin.patch("json", WIDGETS, &value!([{"op": "remove", "path": "/spec/versions/0"}])).ok();
    admin.get("/apis/example.com/v2/namespaces/default/widgets/a").ok();
}

#[test]
fn a_migration_that_cannot_convert_keeps_running_and_trims_nothing_until_it_is_deleted() {
    let server = Server::start();
    let admin = server.admin();
    outdated_widget(&admin);
    let config = value!({"service": {"namespace": "default", "name": "missing"}});
    let conversion =
        value!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": config}});
    admin.patch("merge", WIDGETS, &value!({"spec": {"conversion": conversion}})).ok();

    let path = migrate(&admin, MIGRATIONS, "example.com", "widgets");
    eventually("the migration says that it is held up", || {
        admin.get(&path).ok().condition("Running").is_some_and(|it| it["message"].str().contains("1 left; retrying"))
    });
    eventually("the CRD is migrating", || admin.get(WIDGETS).ok().condition_holds("StorageMigrating"));

    admin.delete(&path).ok();
    eventually("the CRD is no longer migrating", || !admin.get(WIDGETS).ok().condition_holds("StorageMigrating"));
    assert_eq!(*admin.get(WIDGETS).ok().at("status.storedVersions"), value!(["v1", "v2"]));
}

#[test]
fn the_beta_version_migrates_too_and_trims_from_1_36_on() {
    for (release, stored) in [("1.35", value!(["v1", "v2"])), ("1.36", value!(["v2"]))] {
        let flags =
            ["--feature-gates=StorageVersionMigrator=true", "--runtime-config=storagemigration.k8s.io/v1beta1=true"];
        let server = Server::at(release, &flags);
        let admin = server.admin();
        outdated_widget(&admin);

        let migration = migrate(&admin, &MIGRATIONS.replace("/v1/", "/v1beta1/"), "example.com", "widgets");
        await_end(&admin, &migration, "Succeeded");
        assert_eq!(*admin.get(WIDGETS).ok().at("status.storedVersions"), stored, "{release}");
    }
}

#[test]
fn a_migration_that_has_begun_is_resumed_after_a_restart() {
    let mut server = Server::start_with(&["--controllers=*,-svm"]);
    let admin = server.admin();
    let create = |name: &str| admin.post(MAPS, &value!({"metadata": {"name": name}})).ok();
    let (older, path) = (create("older"), migrate(&admin, MIGRATIONS, "", "configmaps"));
    let begun = value!({"status": {"resourceVersion": older.resource_version()}});
    admin.patch("merge", &format!("{path}/status"), &begun).ok();
    let newer = create("newer");

    server.restart_with(&[]);
    let admin = server.admin();
    await_end(&admin, &path, "Succeeded");
    assert_ne!(admin.get(&format!("{MAPS}/older")).ok(), older);
    assert_eq!(admin.get(&format!("{MAPS}/newer")).ok(), newer);
}

#[test]
fn a_migration_takes_a_grant_and_writes_within_its_controllers_role() {
    let server = Server::start();
    let admin = server.admin();
    server.kubectl("create clusterrolebinding alice --clusterrole=admin --user=alice").ok();
    server.alice().post(MIGRATIONS, &value!({"metadata": {"name": "a"}})).refused(403, "forbidden");

    admin.post("/api/v1/namespaces/default/secrets", &value!({"metadata": {"name": "private"}})).ok();
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/system:controller:storage-version-migrator-controller";
    admin.patch("json", role, &value!([{"op": "remove", "path": "/rules/0"}])).ok();
    let message = await_end(&admin, &migrate(&admin, MIGRATIONS, "", "secrets"), "Failed");
    assert!(message.contains("403") && !message.contains("private"), "{message}");
}
