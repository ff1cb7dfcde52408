//! `?waitFor=` on an object of a member.

use std::sync::Arc;
use std::time::Duration;

use roadstead_api::{Api, Result};
use roadstead_fleet::{Fleet, ObjectInMember};
use roadstead_kinds::settled::{self, Goal, Standing};
use roadstead_model::{GroupResource, Status, User, Value};
use roadstead_outbound::escape;
use tokio::time::Instant;

use super::NO_FLEET;
use super::changes::Changes;
use super::obstacle::obstacle;
use super::view::{MemberView, Reader};
use crate::controller::ClusterView;
use crate::wait::{Verdicts, interrupted};

/// How long after a wait's end a member's answer may arrive.
const TRANSIT: Duration = Duration::from_secs(10);

/// [Waits](crate::wait()) for an object of a member, which is read as `user`. Returns the object, or a `Status` for its
/// deletion. It is a 503 if the member becomes unreachable first.
pub async fn wait_in_member(
    api: &Api,
    user: &Arc<User>,
    object: ObjectInMember,
    goal: &Goal,
    timeout: Duration,
) -> Result<Value> {
    let fleet = Fleet::of(api).ok_or_else(|| Status::unavailable(NO_FLEET))?;
    let member = object.member.clone();
    fleet.authorize(&member, user, &object.attributes("get"))?;

    let waiting = async {
        if member.answers_waits() {
            pass_on(&fleet, user, &object, goal, timeout).await
        } else {
            let view = MemberView::new(&fleet, object.clone(), user.clone(), Reader::User);
            Box::pin(follow(view, goal, timeout)).await
        }
    };
    tokio::select! {
        biased;
        () = api.until_shut_down() => Err(interrupted()),
        lost = fleet.lost(&member) => Err(lost),
        outcome = waiting => outcome,
    }
}

/// Leaves the wait to a member that knows `waitFor`, and sees every state of the object.
async fn pass_on(fleet: &Fleet, user: &User, object: &ObjectInMember, goal: &Goal, timeout: Duration) -> Result<Value> {
    let (member, asked) = (&object.member, object.attributes("get"));
    let goal = match goal {
        Goal::Ready => "ready".into(),
        Goal::Deleted => "deleted".into(),
        Goal::Condition { kind, status } => format!("condition={kind}={status}"),
    };
    let path = format!("{}?waitFor={}&timeoutSeconds={}", object.path(), escape(&goal), timeout.as_secs());

    let client = fleet.client(member, user, &asked)?.without_retries().with_timeout(timeout + TRANSIT);
    let outcome = fleet.call(member, Box::pin(client.get(&path))).await;
    // The grant may have been revoked meanwhile.
    fleet.authorize(member, user, &asked)?;
    outcome
}

async fn follow(mut view: MemberView, goal: &Goal, timeout: Duration) -> Result<Value> {
    let (deadline, key) = (Instant::now() + timeout, view.key());
    let resource = GroupResource::new(&view.object.resource.version.group, &view.object.resource.plural);
    let verdicts = Verdicts { resource: &resource, name: &key.name };
    let mut changes = Changes::of(&view.fleet, &view.object);
    let mut first_uid: Option<String> = None;

    loop {
        let look = |view: &MemberView| view.target(&key).map(|object| (view.standing(&key, &object, goal), object));
        let (standing, object) = match view.look(look).await? {
            Some((standing, object)) if first_uid.as_ref().is_none_or(|uid| uid == object.uid()) => (standing, object),
            other => return verdicts.gone(goal, first_uid.as_deref(), other.is_some()),
        };
        first_uid = Some(object.uid().into());

        match standing {
            Standing::Settled => return Ok(object),
            Standing::Failed { reason, message } => {
                let mut failure = verdicts.failed(&reason, &message);
                failure.message = settled::explained(&failure.message, obstacle(&view).await);
                return Err(failure);
            }
            Standing::Pending(missing) if Instant::now() >= deadline => {
                let obstacle = if *goal == Goal::Deleted { None } else { obstacle(&view).await };
                return Err(verdicts.timed_out(timeout, &settled::explained(&missing, obstacle)));
            }
            Standing::Pending(_) => changes.next(deadline.saturating_duration_since(Instant::now())).await,
        }
    }
}
