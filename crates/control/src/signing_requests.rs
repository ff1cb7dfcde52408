//! Issues the client certificates that have been approved, and clears old requests away.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use roadstead_api::DeleteOptions;
use roadstead_kinds::certificates::requested_subject;
use roadstead_model::time::SignedDuration;
use roadstead_model::{Value, value};
use roadstead_store::Key;

use crate::{CertificateOrder, CertificateSigner, Controller, Plan, Trigger, World, Write};

const REQUESTS: &str = "certificatesigningrequests.certificates.k8s.io";
const CLIENT: &str = "kubernetes.io/kube-apiserver-client";
const KUBELET: &str = "kubernetes.io/kube-apiserver-client-kubelet";

const MAX_LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);
const KEPT_WHEN_DECIDED: SignedDuration = SignedDuration::from_hours(1);
const KEPT_WHEN_PENDING: SignedDuration = SignedDuration::from_hours(24);

pub(crate) struct CsrSigner(pub Arc<dyn CertificateSigner>);

impl Controller for CsrSigner {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::itself(REQUESTS)]
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let is_due = |request: &Value| {
            [CLIENT, KUBELET].contains(&request.at("spec.signerName").str())
                && request.condition_holds("Approved")
                && !request.condition_holds("Denied")
                && !request.condition_holds("Failed")
                && !request.has("status.certificate")
        };
        let Some(mut request) = world.get(key).filter(is_due) else { return Plan::default() };
        match self.issue(world, &request) {
            Ok(certificate) => request.set("status.certificate", STANDARD.encode(certificate)),
            Err(why) => request.set_condition(value!({
                "type": "Failed", "status": "True", "reason": "SignerValidationFailure", "message": why,
                "lastUpdateTime": world.now,
            })),
        }
        Plan::from_iter([Write::update(REQUESTS, request).through("status")])
    }
}

impl CsrSigner {
    fn issue(&self, world: &World, request: &Value) -> Result<String, String> {
        let (spec, is_for_kubelet) = (&request["spec"], *request.at("spec.signerName") == KUBELET);
        let has = |usage| spec["usages"].strs().any(|asked| asked == usage);
        let is_allowed = |usage: &&str| ["client auth", "digital signature", "key encipherment"].contains(usage);
        if let Some(usage) = spec["usages"].strs().find(|usage| !is_allowed(usage)) {
            return Err(format!("invalid usage for client certificate: {usage}"));
        }
        if !has("client auth") || (is_for_kubelet && !has("digital signature")) {
            return Err("the usages must include client auth, and for a kubelet digital signature too".into());
        }
        let subject = requested_subject(request).ok_or("the subject cannot be read")?;
        if is_for_kubelet && !(subject.name.starts_with("system:node:") && subject.groups == ["system:nodes"]) {
            return Err("a kubelet's subject must be CN=system:node:NAME with O=system:nodes alone".into());
        }
        let asked = spec["expirationSeconds"].as_int().map_or(MAX_LIFETIME, SignedDuration::from_secs);
        self.0.sign(&CertificateOrder {
            request: &STANDARD.decode(spec["request"].str()).map_err(|error| error.to_string())?,
            now: world.now,
            lifetime: asked.min(MAX_LIFETIME),
            digital_signature: has("digital signature"),
            key_encipherment: has("key encipherment"),
            allows_alternative_names: !is_for_kubelet,
        })
    }
}

pub(crate) struct CsrCleaner;

impl Controller for CsrCleaner {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::itself(REQUESTS)]
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        let Some(record) = world.snapshot.get(key).filter(|record| !record.is_deleting()) else { return plan };
        let request = world.read(&record);
        let issued = request.has("status.certificate").then_some("Approved");
        let decided_at = |kind| request.condition(kind)?["lastUpdateTime"].time();
        let due = match ["Denied", "Failed"].into_iter().chain(issued).find_map(decided_at) {
            Some(at) => at.checked_add(KEPT_WHEN_DECIDED),
            None => request.at("metadata.creationTimestamp").time().unwrap_or(world.now).checked_add(KEPT_WHEN_PENDING),
        };
        match due {
            Ok(due) if due <= world.now => plan.add(Write::delete(&record, DeleteOptions::default())),
            Ok(due) => plan.again_at(due),
            Err(_) => {}
        }
        plan
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::bench::Bench;

    const REQUEST: &str = "\
-----BEGIN CERTIFICATE REQUEST-----
MIGLMD8CAQAwDDEKMAgGA1UEAwwBYTAqMAUGAytlcAMhAFowrgMMDdzm8T4bmJaV
Dn9bX/2hQ4CLMysHc5RQAfI2oAAwBQYDK2VwA0EApSUDStuk+1SjZ02DP8wyJyUN
+0gwce5Ctyn4yUHae86Af90YQ0/+buJlSLtM5V9GUZO+UCyYJA7sYSK88skkDg==
-----END CERTIFICATE REQUEST-----
";

    #[tokio::test]
    async fn a_denied_request_goes_after_an_hour_and_a_pending_one_after_a_day() {
        let (mut bench, mut keys) = (Bench::new().await, Vec::new());
        for name in ["denied", "pending"] {
            let spec = value!({"request": STANDARD.encode(REQUEST), "signerName": CLIENT, "usages": ["client auth"]});
            keys.push(bench.given(REQUESTS, value!({"metadata": {"name": name}, "spec": spec})).await);
        }
        let mut denied = bench.get(&keys[0]);
        denied.set_condition(value!({"type": "Denied", "status": "True"}));
        bench.client.perform(Write::update(REQUESTS, denied).through("approval")).await.unwrap();
        for (minutes, kept) in [(50, [true, true]), (20, [false, true]), (23 * 60, [false, false])] {
            bench.now += SignedDuration::from_mins(minutes);
            bench.settle(&CsrCleaner).await;
            assert_eq!(Vec::from_iter(keys.iter().map(|key| bench.get(key).is_set())), kept);
        }
    }
}
