use super::*;
use crate::ListOptions;

async fn names(api: &Api) -> Vec<String> {
    let page = api.list(&map(api, ""), &ListOptions::default()).await.unwrap();
    page.records.iter().map(|record| record.key().name.to_string()).collect()
}

#[tokio::test]
async fn staged_writes_build_on_each_other_and_never_reach_the_store() {
    let api = api_with(|_| {}).await;
    create(&api, &map(&api, ""), "metadata: {name: old}").await.unwrap();
    let (before, staged) = (api.store().revision(), api.stage().await.unwrap());

    staged.create(&dry_run(), &map(&api, ""), read("metadata: {name: new}").into()).await.unwrap();
    assert_eq!(create(&staged, &map(&api, ""), "metadata: {name: new}").await.unwrap_err().code, 409);
    assert_eq!(*merge(&staged, &map(&api, "new"), "data: {key: b}").await.unwrap().at("data.key"), "b");
    delete(&staged, &map(&api, "old")).await.unwrap();

    assert_eq!(names(&staged).await, ["new"]);
    assert_eq!((names(&api).await, api.store().revision()), (vec!["old".into()], before));
}

#[tokio::test]
async fn a_staged_state_sees_no_later_commit() {
    let api = api_with(|_| {}).await;
    create(&api, &map(&api, ""), "{metadata: {name: a}, data: {key: first}}").await.unwrap();
    let staged = api.stage().await.unwrap();

    merge(&api, &map(&api, "a"), "data: {key: second}").await.unwrap();
    let patched = merge(&staged, &map(&api, "a"), "data: {other: new}").await.unwrap();
    assert_eq!(patched["data"], read("{key: first, other: new}"));
}
