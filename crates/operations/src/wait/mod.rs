//! `?waitFor=`: a get that answers once the object is as wanted.

mod obstacle;
mod readiness;
mod verdict;

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use roadstead_api::{Answer, Api, Object, Result, Target};
use roadstead_kinds::settled::{self, Goal, Standing};
use roadstead_model::{Status, Str, User};
use roadstead_store::{Record, Scope, Watch};

pub(crate) use self::obstacle::obstacle;
pub use self::readiness::{Readiness, add_readiness};
pub(crate) use self::readiness::{also_decided_by, standing};
pub(crate) use self::verdict::Verdicts;

/// How often a wait looks again if a [`Readiness`] has a say in it, since not all that one depends on is stored.
const SECOND_LOOK: Duration = Duration::from_secs(1);

/// Waits until an object meets the goal: 409 if it fails or is replaced first, 404 if it goes, 504 at the timeout.
///
/// A failure or a timeout names its cause, as far as `user` may see the objects that show it.
pub async fn wait(api: &Api, user: &User, target: &Target, goal: &Goal, timeout: Duration) -> Result<Answer> {
    let mut wait =
        Wait { api, user, target: target.clone(), goal, uid: None, missing: String::new(), depends_on_others: false };
    let mut deadline = std::pin::pin!(tokio::time::sleep(timeout));
    loop {
        let scope = Scope::resource(&target.resource.stored_as).in_namespace(&target.namespace).named(&target.name);
        // The snapshot goes before the wait begins, as it keeps every record of its moment alive.
        let (revision, record) = {
            let snapshot = api.latest().await?;
            (snapshot.revision(), target.find(&snapshot).cloned())
        };
        if let Some(answer) = wait.look(record).await? {
            return Ok(answer);
        }
        let Ok(mut watch) = api.store().watch(scope, revision) else { continue };
        let watch_other = |scope| api.store().watch(scope, revision);
        let others: Result<Vec<_>, _> = also_decided_by(api, &target.key()).map(watch_other).collect();
        let Ok(mut others) = others else { continue };
        let mut other_changes: FuturesUnordered<_> = others.iter_mut().map(Watch::next).collect();
        let retired = api.retirement(&wait.target.resource);
        loop {
            let events = tokio::select! {
                biased;
                () = retired.cancelled() => None,
                () = &mut deadline => return Err(wait.timed_out(timeout)),
                events = watch.next() => Some(events),
                Some(_) = other_changes.next() => break,
                () = tokio::time::sleep(SECOND_LOOK), if wait.depends_on_others => break,
            };
            match events {
                Some(Ok(events)) => {
                    for event in events {
                        if let Some(answer) = wait.look(event.current.clone()).await? {
                            return Ok(answer);
                        }
                    }
                }
                Some(Err(roadstead_store::WatchError::Lagged)) => break,
                Some(Err(_)) => return Err(interrupted()),
                None => {
                    let (name, version) = (&target.resource.name, &target.resource.form.version.version);
                    let successor = api.catalog().find(&name.group, version, &name.resource).cloned();
                    match successor.filter(|resource| !api.retirement(resource).is_cancelled()) {
                        Some(resource) => wait.target.resource = resource,
                        None => {
                            let last = target.find(&api.store().snapshot()).cloned();
                            return wait.look(last).await?.ok_or_else(interrupted);
                        }
                    }
                }
            }
        }
    }
}

pub(crate) fn interrupted() -> Status {
    Status::unavailable("the wait was cut short, because the server or the resource is going away").retry_after(1)
}

struct Wait<'a> {
    api: &'a Api,
    user: &'a User,
    target: Target,
    goal: &'a Goal,
    /// The uid of the object that was there at first.
    uid: Option<Str>,
    /// Why the object has not met the goal yet.
    missing: String,
    /// Whether a [`Readiness`] has a say in whether the goal is met.
    depends_on_others: bool,
}

impl Wait<'_> {
    /// The answer, if this state of the object decides it.
    async fn look(&mut self, record: Option<Record>) -> Result<Option<Answer>> {
        let resource = &self.target.resource;
        let record = match (record, self.goal) {
            (Some(record), _) if self.uid.as_ref().is_none_or(|uid| uid == record.uid()) => record,
            (other, goal) => {
                let status = self.verdicts().gone(goal, self.uid.as_deref(), other.is_some())?;
                return Ok(Some(Answer::ok(Object::Made(status))));
            }
        };
        self.uid = Some(record.uid().into());
        let own = self.goal.standing(&resource.read(&record).await?, Some(&resource.form.shape));
        let standing = standing(self.api, &self.api.store().snapshot(), &record, self.goal, own.clone());
        self.depends_on_others = standing != own;
        match standing {
            Standing::Settled => Ok(Some(Answer::ok(Object::Stored(record)))),
            Standing::Failed { reason, message } => {
                let mut failure = self.verdicts().failed(&reason, &message);
                failure.message = self.explained(&failure.message);
                Err(failure)
            }
            Standing::Pending(missing) => {
                self.missing = missing;
                Ok(None)
            }
        }
    }

    fn verdicts(&self) -> Verdicts<'_> {
        Verdicts { resource: &self.target.resource.name, name: &self.target.name }
    }

    fn timed_out(&self, timeout: Duration) -> Status {
        self.verdicts().timed_out(timeout, &self.explained(&self.missing))
    }

    /// A message, with what other objects say about its cause.
    fn explained(&self, message: &str) -> String {
        let snapshot = self.api.store().snapshot();
        // Nothing is in the way of a deletion that nobody has asked for.
        let record = self.target.find(&snapshot).filter(|record| *self.goal != Goal::Deleted || record.is_deleting());
        settled::explained(message, record.and_then(|record| obstacle(self.api, &snapshot, self.user, record)))
    }
}
