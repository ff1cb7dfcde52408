//! CRDs on the bare core, on a paused clock.

use roadstead_model::Value;
use tokio::time::Instant;

use super::*;
use crate::testing::{START, api_with, create, get, read};
use crate::{DeleteOptions, ListOptions, Patch};

fn crd(api: &Api, name: &str) -> Target {
    Target::new(api.builtin(CRDS), "", name)
}

async fn define(api: &Api, plural: &str, kind: &str) -> Value {
    let text = format!(
        "
        metadata: {{name: {plural}.example.com}}
        spec:
          group: example.com
          scope: Cluster
          names: {{plural: {plural}, singular: a{plural}, kind: {kind}}}
          versions:
          - name: v1
            served: true
            storage: true
            schema: {{openAPIV3Schema: {{type: object, properties: {{size: {{type: integer}}}}}}}}"
    );
    create(api, &crd(api, ""), &text).await.unwrap();
    get(api, &crd(api, &format!("{plural}.example.com"))).await.unwrap()
}

fn widgets(api: &Api, name: &str) -> Target {
    Target::new(api.catalog().find("example.com", "v1", "widgets").unwrap().clone(), "", name)
}

async fn create_widget(api: &Api, collection: &Target, metadata: &str) -> Result<Value> {
    create(api, collection, &format!("{{apiVersion: example.com/v1, kind: Widget, metadata: {metadata}, size: 1}}"))
        .await
}

/// Returns once every task has done what it can. On a paused clock that takes no time.
async fn quiesce() {
    tokio::time::sleep(Duration::from_secs(10)).await;
}

#[tokio::test(start_paused = true)]
async fn a_crd_is_served_when_its_create_returns() {
    let api = api_with(install).await;
    let began = Instant::now();
    let established = define(&api, "widgets", "Widget").await;

    assert_eq!(began.elapsed(), Duration::ZERO);
    assert_eq!(established.condition("Established").unwrap()["lastTransitionTime"], START);
    create_widget(&api, &widgets(&api, ""), "{name: a}").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn of_two_crds_that_want_one_kind_the_first_is_served() {
    let api = api_with(install).await;
    define(&api, "widgets", "Widget").await;
    let second = define(&api, "gadgets", "Widget").await;

    assert!(!second.condition_holds("NamesAccepted") && !second.condition_holds("Established"));
    assert!(api.catalog().find("example.com", "v1", "gadgets").is_none());
}

#[tokio::test(start_paused = true)]
async fn a_deleted_crd_stays_until_its_last_object_has_gone() {
    let api = api_with(install).await;
    define(&api, "widgets", "Widget").await;
    let (all, held, name) = (widgets(&api, ""), widgets(&api, "held"), crd(&api, "widgets.example.com"));
    create_widget(&api, &all, "{name: free}").await.unwrap();
    create_widget(&api, &all, "{name: held, finalizers: [example.com/hold]}").await.unwrap();

    api.delete(&Call::by_server(), &name, &DeleteOptions::default()).await.unwrap();
    quiesce().await;
    assert_eq!(api.list(&all, &ListOptions::default()).await.unwrap().records.len(), 1);
    assert_eq!(create_widget(&api, &all, "{name: late}").await.unwrap_err().code, 403);

    api.patch(&Call::by_server(), &held, Patch::Merge, read("metadata: {finalizers: null}").into()).await.unwrap();
    quiesce().await;
    assert!(get(&api, &name).await.unwrap_err().is_not_found());
    assert!(api.catalog().find("example.com", "v1", "widgets").is_none());
}

#[tokio::test(start_paused = true)]
async fn a_new_schema_ends_watches_and_holds_for_a_request_that_began_before_it() {
    let api = api_with(install).await;
    define(&api, "widgets", "Widget").await;
    let found_earlier = widgets(&api, "");
    let mut watcher = api.watch(&found_earlier, &ListOptions::default()).await.unwrap();

    let stricter = "[{op: add, path: /spec/versions/0/schema/openAPIV3Schema/properties/size/minimum, value: 2}]";
    let name = crd(&api, "widgets.example.com");
    api.patch(&Call::by_server(), &name, Patch::Json, read(stricter).into()).await.unwrap();

    let began = Instant::now();
    assert!(watcher.next().await.is_none() && began.elapsed().is_zero());
    assert_eq!(create_widget(&api, &found_earlier, "{name: small}").await.unwrap_err().code, 422);
}

#[tokio::test(start_paused = true)]
async fn a_staged_change_to_a_crd_does_not_keep_its_objects_from_being_staged() {
    let api = api_with(install).await;
    define(&api, "widgets", "Widget").await;
    let staged = api.stage().await.unwrap();

    let label = read("metadata: {labels: {team: a}}");
    staged.patch(&Call::by_server(), &crd(&api, "widgets.example.com"), Patch::Merge, label.into()).await.unwrap();
    create_widget(&staged, &widgets(&api, ""), "{name: a}").await.unwrap();
}
