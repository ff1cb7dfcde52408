//! A policy's `spec.rollout`, and the request to roll it back.

use std::collections::HashSet;

use roadstead_model::Cursor;
use roadstead_model::validation::format::DNS_LABEL;
use roadstead_model::validation::meta;

use crate::int_or_percent;

/// The annotation of a policy that asks for a rollback. Its value is made by [`request`].
pub const ROLLBACK: &str = "roadstead.dev/rollback";

/// The name of the last stage, which has the clusters that no other matches. No stage of a user's can be called so.
pub const REST: &str = "(rest)";

const MAX_STAGES: usize = 64;

/// 30 days.
const MAX_SOAK_SECONDS: i64 = 30 * 24 * 3600;

/// Asks for a revision in place of the rollout whose `status.rollout.id` is given. It is good for no other rollout.
pub fn request(id: &str, revision: i64) -> String {
    format!("{id}:{revision}")
}

/// The id and the revision of a [`request`].
pub fn parse_request(text: &str) -> Option<(&str, i64)> {
    let (id, revision) = text.split_once(':')?;
    Some((id, revision.parse().ok()?))
}

pub(super) fn validate(rollout: Cursor<'_>) {
    rollout.field("onFailure").absent_or_one_of(&["Halt", "Rollback"]);
    int_or_percent::validate_share(rollout.field("maxUnreachable"));

    let stages = rollout.field("stages");
    if !stages.max_items(MAX_STAGES) {
        return;
    }
    let mut names = HashSet::new();
    let mut has_matched_all = false;
    for stage in stages.each() {
        let name = stage.field("name");
        if name.required() && name.is(DNS_LABEL) {
            name.unique(&mut names);
        }
        validate_stage(stage);

        if has_matched_all {
            stage.warn("has no clusters: an earlier stage has no clusterSelector, and takes them all");
        }
        has_matched_all |= stage.field("clusterSelector").is_zero();
    }
}

fn validate_stage(stage: Cursor<'_>) {
    meta::label_selector(stage.field("clusterSelector"));
    stage.field("soakSeconds").within(0..=MAX_SOAK_SECONDS);
    int_or_percent::validate_share(stage.field("maxUnreachable"));

    let most = stage.field("maxConcurrent");
    int_or_percent::validate_share(most);
    most.check(most.is_null() || !int_or_percent::is_zero(&most), "must be greater than 0");
}
