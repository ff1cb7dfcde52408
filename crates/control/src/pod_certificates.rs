//! Clears old PodCertificateRequests away. A kubelet makes a new one for each refresh of a certificate.

use roadstead_api::DeleteOptions;
use roadstead_model::time::SignedDuration;
use roadstead_store::Key;

use crate::{Controller, Plan, Trigger, World, Write};

const REQUESTS: &str = "podcertificaterequests.certificates.k8s.io";

/// How long a request stays, whether or not it is answered.
const KEPT_FOR: SignedDuration = SignedDuration::from_mins(15);

pub(crate) struct PodRequestCleaner;

impl Controller for PodRequestCleaner {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::itself(REQUESTS)]
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        let Some(record) = world.snapshot.get(key).filter(|record| !record.is_deleting()) else { return plan };

        let created = world.read(&record).at("metadata.creationTimestamp").time().unwrap_or(world.now);
        match created.checked_add(KEPT_FOR) {
            Ok(due) if due <= world.now => plan.add(Write::delete(&record, DeleteOptions::default())),
            Ok(due) => plan.again_at(due),
            Err(_) => {}
        }
        plan
    }
}

#[cfg(test)]
mod tests {
    use roadstead_model::value;

    use super::*;
    use crate::accounts::user_of;
    use crate::runtime::bench::Bench;

    const STUB: &str = "MIGLMD8CAQAwDDEKMAgGA1UEAwwBYTAqMAUGAytlcAMhAFowrgMMDdzm8T4bmJaVDn9bX/2hQ4CLMysHc5RQAfI2oAAwBQYDK2Vw\
        A0EApSUDStuk+1SjZ02DP8wyJyUN+0gwce5Ctyn4yUHae86Af90YQ0/+buJlSLtM5V9GUZO+UCyYJA7sYSK88skkDg==";

    #[tokio::test]
    async fn a_request_goes_after_a_quarter_of_an_hour() {
        let (mut bench, user) = (Bench::new().await, user_of("podcertificaterequest-cleaner-controller"));
        let spec = value!({
            "signerName": "example.com/pods", "stubPKCS10Request": STUB, "podName": "a", "podUID": "1",
            "serviceAccountName": "a", "serviceAccountUID": "2", "nodeName": "a", "nodeUID": "3",
        });
        let request = bench.given(REQUESTS, value!({"metadata": {"name": "a"}, "spec": spec})).await;

        bench.now += SignedDuration::from_mins(14);
        let due = bench.settle_as(user.clone(), &PodRequestCleaner).await.unwrap();
        assert!(bench.get(&request).is_set());
        assert!(bench.now.duration_until(due) < SignedDuration::from_mins(2));

        bench.now = due;
        bench.settle_as(user, &PodRequestCleaner).await;
        assert!(bench.get(&request).is_null());
    }
}
