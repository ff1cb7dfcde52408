use roadstead_model::{Features, Release};

use crate::testing::{Kind, Written};

fn migration(release: Release, resource: &str) -> Written {
    let kind = Kind("storagemigration.k8s.io", "v1", "StorageVersionMigration");
    kind.under(Features::of(release)).create(&format!("spec: {{resource: {resource}}}"))
}

/// A status in which these conditions hold.
fn status(version: &str, kinds: &[&str]) -> String {
    let condition =
        |kind| format!("{{type: {kind}, status: 'True', reason: R, lastTransitionTime: '2025-01-01T00:00:00Z'}}");
    let conditions: Vec<_> = kinds.iter().map(condition).collect();
    format!("status: {{resourceVersion: '{version}', conditions: [{}]}}", conditions.join(", "))
}

#[test]
fn a_migration_names_one_resource_for_good() {
    let create = |resource| migration(Release::V1_37, resource);
    create("{}").check(&["Required spec.resource.resource"]);
    create("{group: A_b, resource: a.b}").check(&["Invalid spec.resource.group", "Invalid spec.resource.resource"]);
    assert_eq!(create("{resource: secrets}").check(&[]).cell("Resource"), "secrets");

    let made = create("{group: apps, resource: deployments}");
    assert_eq!(made.check(&[]).cell("Resource"), "deployments.apps");
    made.update("spec: {resource: {resource: replicasets}}").check(&["Invalid spec"]);
}

#[test]
fn the_version_and_the_outcome_are_final() {
    let new = migration(Release::V1_37, "{resource: secrets}");
    for version in ["x", "-1", "0", "07"] {
        new.update_part("status", &status(version, &[])).check(&["Invalid status.resourceVersion"]);
    }
    new.update_part("status", &status("7", &["Succeeded", "Failed"])).check(&["Invalid status.conditions"]);

    for outcome in ["Succeeded", "Failed"] {
        let ended = new.update_part("status", &status("7", &[outcome]));
        ended.check(&[]).update_part("status", &status("7", &["Running"])).check(&["Invalid status.conditions"]);
        ended.update_part("status", &status("8", &[outcome])).check(&["Invalid status.resourceVersion"]);
    }
}

#[test]
fn a_status_may_be_written_in_steps_from_1_36_on() {
    let midway = status("", &["Running", "Succeeded"]);
    migration(Release::V1_36, "{resource: secrets}").update_part("status", &midway).check(&[]);
    migration(Release::V1_35, "{resource: secrets}")
        .update_part("status", &midway)
        .check(&["Invalid status.conditions", "Invalid status.resourceVersion"]);
}
