//! Publishes the authorities by which pods recognize the server, as a ClusterTrustBundle.

use aws_lc_rs::digest::{SHA256, digest};
use roadstead_api::DeleteOptions;
use roadstead_kinds::certificates::{SERVING_SIGNER, bundle_prefix, trust_anchors};
use roadstead_model::value;
use roadstead_store::{Key, Record};
use tokio::sync::watch;

use crate::{Controller, Plan, Trigger, World, Write};

const BUNDLES: &str = "clustertrustbundles.certificates.k8s.io";

/// How many bytes of a bundle's hash are in its name.
const HASH_BYTES: usize = 12;

/// Keeps one bundle of the signer, and no other. It holds the certificates, in PEM.
pub(crate) struct BundlePublisher(pub watch::Sender<String>);

/// The one key, which stands for all the signer's bundles.
fn signer_key() -> Key {
    Key::new(BUNDLES, "", &bundle_prefix(SERVING_SIGNER))
}

impl Controller for BundlePublisher {
    fn triggers(&self) -> Vec<Trigger> {
        let signer = signer_key();
        vec![Trigger::mapped(BUNDLES, move |_, event, keys| {
            if event.key().name.starts_with(signer.name.as_str()) {
                keys.push(signer.clone());
            }
        })]
    }

    fn all_keys(&self, _: &World) -> Vec<Key> {
        vec![signer_key()]
    }

    fn decide(&self, world: &World, _: &Key) -> Plan {
        let mut plan = Plan::default();
        // Before 1.37 the gate is not enough: `--runtime-config` must ask for the beta version too.
        let resource = world.catalog.stored_as(BUNDLES);
        if resource.is_none_or(|resource| world.catalog.versions_of(resource).next().is_none()) {
            return plan;
        }

        // A serving certificate that vouches for itself is no authority, and no bundle may hold it.
        let anchors = trust_anchors(&self.0.borrow());
        let name = name_of(&anchors);
        if !anchors.is_empty() {
            plan.extend(publish(world, &name, &anchors));
        }

        // The new bundle is there before the old ones go, so that a pod always has something to trust.
        let is_outdated = |record: &Record| {
            record.field("spec.signerName") == Some(SERVING_SIGNER)
                && record.key().name != name.as_str()
                && !record.is_deleting()
        };
        let outdated = world.all(BUNDLES).filter(is_outdated);
        plan.then().extend(outdated.map(|record| Write::delete(&record, DeleteOptions::default())));
        plan
    }
}

/// The name that kube-controller-manager gives the same bundle.
fn name_of(anchors: &str) -> String {
    let hash = digest(&SHA256, anchors.as_bytes());
    let digits: Vec<_> = hash.as_ref()[..HASH_BYTES].iter().map(|byte| format!("{byte:02x}")).collect();
    bundle_prefix(SERVING_SIGNER) + &digits.concat()
}

fn publish(world: &World, name: &str, anchors: &str) -> Option<Write> {
    match world.find(BUNDLES, "", name) {
        Some(bundle) if bundle.at("spec.trustBundle") == anchors => None,
        Some(mut bundle) => {
            bundle.set("spec.trustBundle", anchors);
            Some(Write::update(BUNDLES, bundle))
        }
        None => {
            let spec = value!({"signerName": SERVING_SIGNER, "trustBundle": anchors});
            Some(Write::create(BUNDLES, value!({"metadata": {"name": name}, "spec": spec})))
        }
    }
}
