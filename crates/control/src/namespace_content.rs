//! What every namespace has: a `default` service account, and the server's CA in `kube-root-ca.crt`.

use roadstead_model::value;
use roadstead_store::Key;
use tokio::sync::watch;

use crate::{Controller, Plan, Trigger, World, Write};

const DEFAULT_ACCOUNT: &str = "default";
const ROOT_CA: &str = "kube-root-ca.crt";

/// Whether a controller puts an object of this name in every namespace.
pub fn is_in_every_namespace(key: &Key) -> bool {
    matches!((key.resource.as_str(), key.name.as_str()), ("serviceaccounts", DEFAULT_ACCOUNT) | ("configmaps", ROOT_CA))
}

/// A namespace is looked at when it changes, and when its object of this name does.
fn triggers(resource: &'static str, name: &'static str) -> Vec<Trigger> {
    let content = Trigger::mapped(resource, move |_, event, keys| {
        if event.key().name == name {
            keys.push(Key::new("namespaces", "", &event.key().namespace));
        }
    });
    vec![Trigger::itself("namespaces"), content]
}

pub(crate) struct DefaultAccount;

impl Controller for DefaultAccount {
    fn triggers(&self) -> Vec<Trigger> {
        triggers("serviceaccounts", DEFAULT_ACCOUNT)
    }

    fn decide(&self, world: &World, namespace: &Key) -> Plan {
        let namespace = &namespace.name;
        let is_missing =
            world.is_open(namespace) && world.snapshot.find("serviceaccounts", namespace, DEFAULT_ACCOUNT).is_none();
        let account = || value!({"metadata": {"name": DEFAULT_ACCOUNT, "namespace": namespace}});
        Plan::from_iter(is_missing.then(|| Write::create("serviceaccounts", account())))
    }
}

/// Keeps `kube-root-ca.crt` in every namespace. It holds the certificates, in PEM.
pub(crate) struct RootCa(pub watch::Sender<String>);

impl Controller for RootCa {
    fn triggers(&self) -> Vec<Trigger> {
        triggers("configmaps", ROOT_CA)
    }

    fn decide(&self, world: &World, namespace: &Key) -> Plan {
        let (namespace, data) = (&namespace.name, value!({"ca.crt": self.0.borrow().as_str()}));
        Plan::from_iter(match world.find("configmaps", namespace, ROOT_CA) {
            _ if !world.is_open(namespace) => None,
            Some(map) if map["data"] == data => None,
            Some(mut map) => {
                map.set("data", data);
                Some(Write::update("configmaps", map))
            }
            None => {
                let description = value!({"kubernetes.io/description": "The certificates that verify the API server."});
                let metadata = value!({"name": ROOT_CA, "namespace": namespace, "annotations": description});
                Some(Write::create("configmaps", value!({"metadata": metadata, "data": data})))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::bench::Bench;

    #[tokio::test]
    async fn a_namespace_gets_its_account_and_keeps_the_true_ca() {
        let (bench, publisher) = (Bench::new().await, RootCa(watch::Sender::new("PEM".into())));
        bench.given("namespaces", value!({"metadata": {"name": "team"}})).await;
        bench.settle(&DefaultAccount).await;
        assert_eq!(bench.get(&Key::new("serviceaccounts", "team", "default")).name(), "default");

        let map = Key::new("configmaps", "team", ROOT_CA);
        bench.settle(&publisher).await;
        bench.change(&map, value!({"data": {"ca.crt": "forged"}})).await;
        bench.settle(&publisher).await;
        assert_eq!(bench.get(&map)["data"], value!({"ca.crt": "PEM"}));
    }
}
