//! The ways in which a wait ends, other than with its object. They read the same whichever cluster that is in.

use std::time::Duration;

use roadstead_api::Result;
use roadstead_kinds::settled::Goal;
use roadstead_model::{GroupResource, Status, Value, value};

/// The answers about one object.
pub(crate) struct Verdicts<'a> {
    pub resource: &'a GroupResource,
    pub name: &'a str,
}

impl Verdicts<'_> {
    /// The answer once the object is not there: a `Status` of success if that was the goal. `uid` is that of the object
    /// which was there at first.
    pub fn gone(&self, goal: &Goal, uid: Option<&str>, has_successor: bool) -> Result<Value> {
        if *goal == Goal::Deleted {
            let mut details = value!({"name": self.name, "kind": &self.resource.resource});
            details.set("group", Some(&self.resource.group).filter(|group| !group.is_empty()));
            details.set("uid", uid);
            return Ok(value!({
                "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "details": details,
            }));
        }
        if has_successor {
            return Err(self.ended("was replaced", "Replaced", "another object has its name now"));
        }
        let mut gone = Status::not_found(self.resource, self.name);
        gone.message.push_str(if uid.is_some() { ": it was deleted during the wait" } else { "" });
        Err(gone)
    }

    pub fn failed(&self, reason: &str, message: &str) -> Status {
        self.ended("has failed", reason, message)
    }

    pub fn timed_out(&self, timeout: Duration, missing: &str) -> Status {
        self.status(504, "Timeout", &format!("timed out after {}s: {missing}", timeout.as_secs()))
    }

    fn ended(&self, what: &str, reason: &str, message: &str) -> Status {
        let colon = if message.is_empty() { "" } else { ": " };
        self.status(409, "Conflict", &format!("{what}: {reason}{colon}{message}")).with_cause(reason, "", message)
    }

    fn status(&self, code: u16, reason: &str, predicate: &str) -> Status {
        let Self { resource, name } = *self;
        let status = Status::new(code, reason, format_args!("{resource} {name:?} {predicate}"));
        status.about(&resource.group, &resource.resource, name)
    }
}
