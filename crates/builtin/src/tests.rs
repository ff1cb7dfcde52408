//! The core with this crate alone, on a store in memory.

use std::sync::Arc;
use std::time::Duration;

use roadstead_access::authz::Attributes;
use roadstead_access::authz::rbac::standard;
use roadstead_api::{Api, Builder, Call, DeleteOptions, Target};
use roadstead_model::{User, Value, value};
use roadstead_store::{Options, Store};

const BINDINGS: &str = "rolebindings.rbac.authorization.k8s.io";
const CLUSTER_BINDINGS: &str = "clusterrolebindings.rbac.authorization.k8s.io";

pub(crate) fn built(options: Options) -> Api {
    let mut builder = Builder::new(Store::in_memory(options), Default::default());
    crate::install(&mut builder, Default::default(), Default::default());
    builder.build().unwrap()
}

pub(crate) async fn started(options: Options) -> Api {
    let api = built(options);
    api.start().await.unwrap();
    api
}

#[tokio::test]
async fn a_secret_token_holds_while_its_secret_has_it() {
    let api = started(Options::default()).await;
    let create = async |resource, object: Value| {
        let target = Target::new(api.builtin(resource), "default", "");
        let made = api.create(&Call::by_server(), &target, object.into()).await.unwrap();
        made.object.into_value(&target.resource).await.unwrap()
    };
    let account = create("serviceaccounts", value!({"metadata": {"name": "bot"}})).await;
    let token = api.authenticator().issuer().secret_token(&account, "key").unwrap();
    let review = async || api.authenticator().review(&value!({"token": &token})).await.unwrap();
    assert!(!review().await["authenticated"].is_true());

    create("secrets", value!({"metadata": {"name": "key"}, "stringData": {"token": &token}})).await;
    let user = User::from_value(&review().await["user"]);
    assert_eq!((user.name.as_str(), user.uid.as_str()), ("system:serviceaccount:default:bot", account.uid()));
}

#[tokio::test]
async fn a_restart_parses_only_the_aggregated_roles() {
    let api = started(Options::default()).await;
    let snapshot = api.store().snapshot();
    let standard_roles = standard::objects(api.features());
    let parsed = standard_roles.iter().filter(|standard_role| {
        !standard::is_untouched(
            &standard_role.object,
            snapshot
                .find(standard_role.resource, standard_role.object.namespace(), standard_role.object.name())
                .unwrap(),
        )
    });
    assert_eq!(parsed.map(|standard_role| standard_role.object.name()).collect::<Vec<_>>(), ["admin", "edit", "view"]);
}

#[tokio::test]
async fn decisions_follow_any_sequence_of_bindings_with_or_without_history() {
    const USERS: [&str; 3] = ["ann", "ben", "cy"];
    for history_age in [Duration::from_secs(300), Duration::ZERO] {
        let api = started(Options { history_age, ..Options::default() }).await;
        let call = Call::new(Arc::new(User::new("admin", &[User::MASTERS])), "test");
        let (mut random, mut bound) = (fastrand::Rng::with_seed(7), vec![Vec::<&str>::new(); 4]);
        for _ in 0..400 {
            let number = random.usize(..bound.len());
            let (resource, namespace) = if number % 2 == 0 { (BINDINGS, "default") } else { (CLUSTER_BINDINGS, "") };
            let target = Target::new(api.builtin(resource), namespace, &format!("b{number}"));
            let users: Vec<_> = (0..random.usize(..3)).map(|_| USERS[random.usize(..USERS.len())]).collect();
            if users.is_empty() && !bound[number].is_empty() {
                api.delete(&call, &target, &DeleteOptions::default()).await.unwrap();
            } else {
                let subjects: Value = users.iter().map(|name| value!({"kind": "User", "name": *name})).collect();
                let role = value!({"kind": "ClusterRole", "name": "cluster-admin"});
                let binding = value!({"metadata": {"name": &target.name}, "roleRef": role, "subjects": subjects});
                api.update(&call, &target, binding.into()).await.unwrap();
            }
            bound[number] = users;
            if random.bool() {
                continue;
            }
            for (name, namespace) in USERS.into_iter().flat_map(|name| [(name, "default"), (name, "other")]) {
                let reaches = |number: &usize| number % 2 == 1 || namespace == "default";
                let expected = (0..bound.len()).filter(reaches).any(|number| bound[number].contains(&name));
                let asked = Attributes { verb: "get", resource: "pods", namespace, ..Attributes::default() };
                assert_eq!(api.allows(&User::new(name, &[]), &asked), expected, "{name} in {namespace}: {bound:?}");
            }
        }
    }
}
