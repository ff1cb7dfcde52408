//! `ttlSecondsAfterFinished`

use roadstead_api::{DeleteOptions, DeletionPropagation};
use roadstead_store::Key;

use super::{JOBS, JobDigest, after};
use crate::{Controller, Plan, Trigger, World, Write};

pub(crate) struct Expiry;

impl Controller for Expiry {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::itself(JOBS)]
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        let job = world.snapshot.get(key).filter(|job| !job.is_deleting());
        let Some(job) = job else { return plan };
        let digest = JobDigest::of(&job);
        match digest.finished_at.zip(digest.seconds_to_live).map(|(end, seconds)| after(end, seconds)) {
            Some(expiry) if expiry <= world.now => {
                // The version guards against a time to live that has just been extended.
                let resource_version = Some(job.revision().to_string().into());
                let propagation = Some(DeletionPropagation::Foreground);
                plan.add(Write::delete(&job, DeleteOptions { resource_version, propagation, ..Default::default() }));
            }
            Some(expiry) => plan.again_at(expiry),
            None => {}
        }
        plan
    }
}
