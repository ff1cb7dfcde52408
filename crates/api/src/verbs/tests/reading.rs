use std::time::Duration;

use roadstead_model::Selector;
use roadstead_store::Revision;
use tokio::time::Instant;

use super::*;
use crate::{ListOptions, ResourceWatcher, WatchEvent};

/// The next events as `ADDED a`, `BOOKMARK` or `END`.
async fn next(watcher: &mut ResourceWatcher) -> String {
    let describe = |event| match event {
        WatchEvent::Object { kind, record, .. } => format!("{} {}", kind.as_str(), record.key().name),
        WatchEvent::Bookmark { .. } => "BOOKMARK".into(),
        WatchEvent::Error(failure) => format!("ERROR {}", failure.code),
    };
    match watcher.next().await {
        Some(events) => events.into_iter().map(describe).collect::<Vec<_>>().join(", "),
        None => "END".into(),
    }
}

#[tokio::test]
async fn the_pages_of_a_list_show_one_version() {
    let api = api_with(|_| {}).await;
    for name in ["a", "b", "c"] {
        create(&api, &map(&api, ""), &format!("metadata: {{name: {name}}}")).await.unwrap();
    }
    let options = ListOptions { limit: Some(2), ..ListOptions::default() };
    let first = api.list(&map(&api, ""), &options).await.unwrap();
    assert_eq!((first.records.len(), first.remaining), (2, Some(1)));

    delete(&api, &map(&api, "c")).await.unwrap();
    let second = api.list(&map(&api, ""), &ListOptions { token: first.token, ..options }).await.unwrap();
    assert_eq!((second.records[0].key().name.as_str(), second.revision, second.token), ("c", first.revision, None));
}

#[tokio::test]
async fn an_object_that_leaves_the_selection_is_deleted_from_the_watch() {
    let api = api_with(|_| {}).await;
    create(&api, &map(&api, ""), "metadata: {name: a, labels: {tier: web}}").await.unwrap();
    let options = ListOptions { labels: Selector::parse("tier=web").unwrap(), ..ListOptions::default() };
    let mut watcher = api.watch(&map(&api, ""), &options).await.unwrap();
    assert_eq!(next(&mut watcher).await, "ADDED a");

    merge(&api, &map(&api, "a"), "metadata: {labels: {tier: db}}").await.unwrap();
    assert_eq!(next(&mut watcher).await, "DELETED a");
}

#[tokio::test(start_paused = true)]
async fn a_watch_has_a_bookmark_each_minute_and_one_just_before_its_timeout() {
    let api = api_with(|_| {}).await;
    let options = ListOptions {
        revision: Some(
            create(&api, &map(&api, ""), "metadata: {name: a}").await.unwrap().resource_version().parse().unwrap(),
        ),
        bookmarks: true,
        timeout: Some(Duration::from_secs(100)),
        ..ListOptions::default()
    };
    let (mut watcher, began) = (api.watch(&map(&api, ""), &options).await.unwrap(), Instant::now());
    create(&api, &Target::new(api.builtin("secrets"), "default", ""), "metadata: {name: elsewhere}").await.unwrap();

    for (seconds, expected) in [(60, "BOOKMARK"), (98, "BOOKMARK"), (100, "END")] {
        assert_eq!(next(&mut watcher).await, expected);
        assert_eq!(began.elapsed().as_secs(), seconds);
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_gives_up_on_a_version_that_does_not_come() {
    let api = api_with(|_| {}).await;
    let began = Instant::now();
    let failure = api.get(&map(&api, "a"), Some(Revision(api.store().revision().0 + 1))).await.unwrap_err();
    assert_eq!((failure.code, began.elapsed().as_secs()), (504, 3));
}
