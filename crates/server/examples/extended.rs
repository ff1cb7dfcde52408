//! A server with a kind in two versions, a controller and an admission plugin. It uses `roadstead-server` alone.
//!
//! `cargo run -p roadstead-server --example extended`, then `kubectl get boats`.

use std::error::Error;
use std::sync::Arc;

use roadstead_server::admission::{Plugin, Request};
use roadstead_server::controller::{Controller, Key, Plan, Registration, Trigger, World};
use roadstead_server::kind::{CompiledKind, Context, Cursor, Strategy, View};
use roadstead_server::{Config, Server, Status, Value, value};

const GROUP: &str = "harbour.example.com";

/// The name of boats in the store: their plural, and their group.
const BOATS: &str = "boats.harbour.example.com";

/// The version in which boats are stored. Its strategy has no view.
const V2: CompiledKind = CompiledKind {
    api_version: "harbour.example.com/v2",
    kind: "Boat",
    plural: "boats",
    short_names: &[],
    namespaced: true,
    schema: "
        type: object
        properties:
          spec:
            type: object
            properties:
              rig: {type: object, properties: {masts: {type: integer}}}
          status:
            type: object
            properties:
              berth: {type: string}",
    strategy: &Boat,
};

/// An older version, which has `spec.masts` where the stored one has `spec.rig.masts`.
const V1: CompiledKind = CompiledKind {
    api_version: "harbour.example.com/v1",
    schema: "
        type: object
        properties:
          spec:
            type: object
            properties:
              masts: {type: integer}
          status:
            type: object
            properties:
              berth: {type: string}",
    strategy: &OldBoat,
    ..V2
};

struct Boat;

impl Strategy for Boat {
    fn apply_defaults(&self, boat: &mut Value) {
        boat.set_default("spec.rig.masts", 1);
    }

    fn validate(&self, boat: Cursor<'_>, _old: Option<&Value>, _: &Context<'_>) {
        boat.field("spec.rig.masts").within(1..=7);
    }
}

struct OldBoat;

impl Strategy for OldBoat {
    fn apply_defaults(&self, boat: &mut Value) {
        boat.set_default("spec.masts", 1);
    }

    fn view(&self) -> Option<&View> {
        Some(&View {
            group: GROUP,
            version: "v2",
            to_stored: |boat| {
                let masts = boat.take("spec.masts");
                boat.set("spec.rig.masts", masts);
            },
            from_stored: |boat| {
                let rig = boat.take("spec.rig");
                boat.set("spec.masts", &rig["masts"]);
            },
        })
    }
}

/// Gives each boat a berth for its size.
struct HarbourMaster;

impl Controller for HarbourMaster {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::itself(BOATS)]
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        if let Some(old) = world.get(key) {
            let mut boat = old.clone();
            boat.set("status.berth", if old.at("spec.rig.masts").int() > 2 { "outer" } else { "inner" });
            plan.set_status(BOATS, &old, boat);
        }
        plan
    }
}

/// Labels each new boat with who brought it in, and keeps pirates out.
struct Customs;

impl Plugin for Customs {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.creates(GROUP, "boats")
    }

    fn mutate(&self, request: &Request<'_>, boat: &mut Value) -> Result<(), Status> {
        boat.set_annotation("harbour.example.com/skipper", request.call.user.name.as_str());
        Ok(())
    }

    fn validate(&self, request: &Request<'_>, boat: &Value) -> Result<(), Status> {
        match boat.label("flag") {
            Some("black") => Err(request.forbid(boat, "pirates may not anchor here")),
            _ => Ok(()),
        }
    }
}

fn config() -> Config {
    let mut config = Config::default();
    config.api.kinds.extend([V1, V2]);
    config.admission.plugins.push(Arc::new(Customs));

    let rules = value!([{"verbs": ["update"], "apiGroups": [GROUP], "resources": ["boats/status"]}]);
    config.control.extra.push(Registration::new("harbour-master", || HarbourMaster).with_rules(rules));
    config
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = Server::start(config()).await?;
    let boats = server.client().objects(V1.api_version, "Boat", "default");
    boats.create(value!({"metadata": {"name": "clipper"}, "spec": {"masts": 3}})).await?;

    println!("export KUBECONFIG={}", server.kubeconfig().display());
    tokio::signal::ctrl_c().await?;
    server.shutdown().await;
    Ok(())
}

#[cfg(test)]
mod tests {
    use roadstead_server::Storage;

    use super::*;

    type Outcome = Result<(), Box<dyn Error>>;

    #[tokio::test]
    async fn a_boat_is_admitted_converted_and_given_a_berth() -> Outcome {
        let server = Server::start(config()).await?;
        let [old, new] = [V1, V2].map(|kind| server.client().objects(kind.api_version, "Boat", "default"));
        let mut watch = new.watch("").await?;

        let created = old.apply(value!({"metadata": {"name": "clipper"}, "spec": {"masts": 3}})).await?;
        assert_eq!(created.annotation("harbour.example.com/skipper"), Some("admin"));
        while watch.next().await?.is_some_and(|(_, boat)| !boat.has("status.berth")) {}

        assert_eq!(new.get("clipper").await?["spec"], value!({"rig": {"masts": 3}}));
        assert_eq!(*old.get("clipper").await?.at("status.berth"), "outer");
        Ok(())
    }

    #[tokio::test]
    async fn the_stored_versions_rules_and_the_plugin_hold_in_every_version() -> Outcome {
        let server = Server::start(config()).await?;
        let old = server.client().objects(V1.api_version, "Boat", "default");
        for (boat, code) in [
            (value!({"metadata": {"name": "tall"}, "spec": {"masts": 8}}), 422),
            (value!({"metadata": {"name": "typo"}, "spec": {"mast": 2}}), 400),
            (value!({"metadata": {"name": "revenge", "labels": {"flag": "black"}}}), 403),
        ] {
            assert_eq!(old.create(boat).await.err().map(|refusal| refusal.code), Some(code));
        }
        Ok(())
    }

    /// The strategy of the program as it was when it had only the first version.
    struct OnlyVersion;

    impl Strategy for OnlyVersion {}

    #[tokio::test]
    async fn a_boat_that_an_earlier_build_stored_in_the_old_version_is_converted() -> Outcome {
        let directory = tempfile::tempdir()?;
        let durable = |config| Config { storage: Storage::Embedded, data_dir: Some(directory.path().into()), ..config };
        let mut earlier = Config::default();
        earlier.api.kinds.push(CompiledKind { strategy: &OnlyVersion, ..V1 });
        let server = Server::start(durable(earlier)).await?;
        let boats = server.client().objects(V1.api_version, "Boat", "default");
        boats.create(value!({"metadata": {"name": "clipper"}, "spec": {"masts": 3}})).await?;
        server.shutdown().await;

        let server = Server::start(durable(config())).await?;
        let mut watch = server.client().objects(V2.api_version, "Boat", "default").watch("").await?;
        while let Some((_, boat)) = watch.next().await? {
            assert_eq!(boat["spec"], value!({"rig": {"masts": 3}}));
            if let Some(berth) = boat.at("status.berth").as_str() {
                assert_eq!(berth, "outer");
                return Ok(());
            }
        }
        Err("the watch has ended".into())
    }
}
