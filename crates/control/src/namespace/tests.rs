use super::*;
use crate::runtime::bench::Bench;

#[tokio::test]
async fn pods_go_first_and_the_conditions_say_what_holds_the_rest() {
    let bench = Bench::new().await;
    let team = bench.given(NAMESPACES, value!({"metadata": {"name": "team"}})).await;
    let metadata = value!({"name": "a", "namespace": "team", "finalizers": ["example.com/hold"]});
    let spec = value!({"containers": [{"name": "app", "image": "app"}]});
    let pod = bench.given(PODS, value!({"metadata": &metadata, "spec": spec})).await;
    let map = bench.given("configmaps", value!({"metadata": metadata})).await;
    let neighbour = bench.given("configmaps", value!({"metadata": {"name": "a"}})).await;
    bench.delete(&team, DeleteOptions::default()).await;

    for (holder, name) in [(&pod, "pods. has 1"), (&map, "configmaps. has 1")] {
        assert!(!bench.get(holder).is_deleting());
        bench.settle(&NamespaceDeleter).await;
        let namespace = bench.get(&team);
        let message = |kind| namespace.condition(kind).unwrap()["message"].str();
        assert!(message("NamespaceContentRemaining").contains(name), "{namespace}");
        assert!(message("NamespaceFinalizersRemaining").contains("example.com/hold in 1"), "{namespace}");
        bench.change(holder, value!({"metadata": {"finalizers": Vec::<Value>::new()}})).await;
    }
    bench.settle(&NamespaceDeleter).await;
    assert!(bench.get(&team).is_null() && bench.get(&neighbour).is_set());
}

#[tokio::test]
async fn somebody_elses_finalizer_keeps_the_empty_namespace() {
    let bench = Bench::new().await;
    let spec = value!({"finalizers": ["example.com/hold"]});
    let team = bench.given(NAMESPACES, value!({"metadata": {"name": "team"}, "spec": &spec})).await;
    bench.delete(&team, DeleteOptions::default()).await;
    bench.settle(&NamespaceDeleter).await;
    let namespace = bench.get(&team);
    assert_eq!(namespace["spec"], spec);
    assert_eq!(namespace.condition("NamespaceContentRemaining").unwrap()["status"], "False");
}
