//! One object of a change set: its authorization, its write, and its audit event.

use std::sync::Arc;

use roadstead_api::in_process::{WriteVerb, attributes};
use roadstead_api::{Api, Call, DeleteOptions, Patch, Result, StagedWrite, Target, WriteHook};
use roadstead_model::{Status, Str, Value, value};
use roadstead_store::{Record, Revision, stored};

use crate::reference::Reference;
use crate::revert::Reversal;

/// The annotation of an object's audit event that has the `auditID` of its ChangeRequest.
const AUDIT_ANNOTATION: &str = "roadstead.dev/change-request";

/// What is to become of an object.
#[derive(PartialEq)]
pub(crate) enum Intent {
    /// It is applied.
    Apply(Value),
    /// It is deleted, if it has this uid, and with this `propagationPolicy`.
    Delete { uid: Option<Str>, policy: Option<Str> },
    /// It is deleted, for having left its set.
    Prune,
    /// An earlier change to it is taken back.
    Revert(Reversal),
}

/// What a change set does to an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    Create,
    Update,
    Delete,
    None,
}

/// An object as it is staged.
pub(crate) struct Staged {
    pub target: Target,
    pub action: Action,
    /// The record after the change, or for a deletion before it. `None` if a revert has found nothing to do.
    pub last_state: Option<Record>,
    /// Its entry in the answer.
    pub change: Value,
    /// How many bytes of objects it keeps in memory.
    pub bytes: usize,
    /// Its writes, which the next attempt repeats if what they have read is unchanged.
    pub writes: Vec<StagedWrite>,
}

pub(crate) struct Item {
    /// Its place in the request, such as `spec.apply[3]`.
    pub field: String,
    pub reference: Reference,
    pub intent: Intent,
    /// The `resourceVersion` that the object must have.
    pub version: Option<Str>,
    /// It lasts through all attempts, so that the object has one audit event.
    pub call: Call,
    is_authorized: bool,
    is_audited: bool,
    /// What the last attempt has made of it.
    pub outcome: Option<Result<Staged>>,
}

impl Intent {
    /// The verb that the object is written with.
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Apply(_) | Self::Revert(Reversal::Restore { .. }) => "patch",
            Self::Delete { .. } | Self::Prune | Self::Revert(Reversal::Remove { .. }) => "delete",
            Self::Revert(Reversal::Recreate { .. }) => "create",
        }
    }
}

impl Item {
    pub fn new(caller: &Call, field: String, reference: Reference, intent: Intent) -> Self {
        let mut call = Call::new(caller.user.clone(), &caller.manager);
        call.dry_run = caller.dry_run;
        call.field_validation = caller.field_validation;
        call.options = caller.options.clone();
        call.impersonator = caller.impersonator.clone();
        call.origin = caller.origin.clone();
        if let Some(origin) = &caller.origin {
            call.annotate_in_advance(AUDIT_ANNOTATION, &origin.id);
        }
        Self { field, reference, intent, version: None, call, is_authorized: false, is_audited: true, outcome: None }
    }

    pub fn at_version(self, version: Option<Str>) -> Self {
        Self { version, ..self }
    }

    /// Makes it a dry run that the caller has not asked for, and that the audit log therefore leaves out.
    pub fn for_rehearsal(mut self) -> Self {
        self.call.dry_run = true;
        Self { is_audited: false, ..self }
    }

    pub fn staged(&self) -> Option<&Staged> {
        self.outcome.as_ref()?.as_ref().ok()
    }

    pub fn refusal(&self) -> Option<&Status> {
        self.outcome.as_ref()?.as_ref().err()
    }

    /// Authorizes the write and begins its audit event, unless an earlier attempt has.
    pub async fn receive(&mut self, api: &Api, target: &Target) -> Result<()> {
        if self.is_authorized {
            return Ok(());
        }
        let (verb, route) = (self.intent.verb(), self.route(target));
        let body = if let Intent::Apply(object) = &self.intent { Some(object) } else { None };
        if self.is_audited {
            api.receive(&mut self.call, &attributes(verb, &route), body).await?;
        } else {
            api.authorize_call(&self.call, &attributes(verb, &route)).await?;
        }
        self.is_authorized = true;
        if let Some(warning) = &target.resource.deprecation {
            self.call.warn(warning.as_str());
        }
        Ok(())
    }

    /// The path that a request of its own would have.
    fn route(&self, target: &Target) -> Target {
        let name = if self.intent.verb() == "create" { Str::default() } else { target.name.clone() };
        Target { name, ..target.clone() }
    }

    /// Requires the committed record to have the version that the request names.
    pub fn check_version(&self, target: &Target, committed: Option<&Record>) -> Result<()> {
        let Some(wanted) = &self.version else { return Ok(()) };
        let why = match committed {
            Some(record) if wanted.parse() == Ok(record.revision()) => return Ok(()),
            Some(_) => "the object has been modified; please apply your changes to the latest version and try again",
            None => "the request gives its resourceVersion, and it does not exist",
        };
        Err(Status::conflict(&target.resource.name, &target.name, why))
    }

    /// Makes the write on a staging handle, through the ordinary verb.
    pub async fn write(&mut self, staged: &Api, target: &Target, write: Write) -> Result<()> {
        let mut route = self.route(target);
        route.only = staged.authorizer().confinement(&self.call.user, &attributes(self.intent.verb(), &route));
        self.call.hook = write.hook;
        if let (Intent::Revert(_), Some(audit), WriteVerb::Create(body) | WriteVerb::Patch(_, body)) =
            (&self.intent, &mut self.call.audit, &write.verb)
        {
            audit.requested(body);
        }

        let call = &mut self.call;
        let answer = match write.verb {
            WriteVerb::Create(object) => staged.create(call, &route, object.into()).await,
            WriteVerb::Patch(kind, patch) => staged.patch(call, &route, kind, patch.into()).await,
            WriteVerb::Delete(options) => {
                let policy = options.propagation.map(|policy| format!("{policy:?}"));
                call.options = value!({"propagationPolicy": policy});
                staged.delete(call, &route, &options).await
            }
            other => Err(Status::internal(format_args!("a change set makes no {}", other.name()))),
        };
        answer.map(drop).map_err(blame_object)
    }

    /// Ends the audit event. `whole` is what has become of the change set: its revision, if it has made a commit.
    pub async fn conclude(&mut self, whole: Result<Option<Revision>, &Status>) {
        let Some(audit) = &mut self.call.audit else { return };
        let not_made = Status::new(424, "FailedDependency", "its change set has not written it");
        let outcome = match (&self.outcome, whole) {
            (Some(Err(own)), _) => Err(own),
            // The store may have saved all of it.
            (_, Err(failure)) if failure.code == 504 => Err(failure),
            (Some(Ok(Staged { target, action, last_state: Some(record), .. })), Ok(revision)) => {
                if audit.wants_response()
                    && let Ok(mut object) = target.resource.read(record).await
                {
                    if let Some(revision) = revision.filter(|_| *action != Action::None) {
                        stored::set_revision(&mut object, revision);
                    }
                    audit.responded(object);
                }
                Ok(if *action == Action::Create { 201 } else { 200 })
            }
            _ => Err(&not_made),
        };
        self.call.conclude(outcome);
    }
}

/// Kubernetes answers some faults of an object with a 500, which would read as the server's failure and invite a retry.
fn blame_object(mut refusal: Status) -> Status {
    let begins = |words: &str| refusal.code == 500 && refusal.message.starts_with(words);
    if begins("failed to create typed patch") || begins("duplicate nodePort") || begins("unsupported role reference") {
        return Status::bad_request(&refusal.message);
    }
    if begins("failed to convert new object")
        && let Some((_, rest)) = refusal.message.split_once("unable to convert unstructured object to ")
    {
        return Status::bad_request(rest.split_once(": ").map_or(rest, |(_, fault)| fault));
    }
    if refusal.unallocated.is_some() {
        refusal.code = 422;
        refusal.reason = "Invalid".into();
        refusal.message = refusal.message.trim_start_matches("Internal error occurred: ").into();
    }
    refusal
}

/// A write, and the hook that completes it.
pub(crate) struct Write {
    pub verb: WriteVerb,
    pub hook: Option<Arc<dyn WriteHook>>,
}

impl Write {
    pub fn apply(object: Value, force: bool) -> Self {
        Self { verb: WriteVerb::Patch(Patch::Apply { force }, object), hook: None }
    }

    /// A delete. Like kubectl's, it takes the object's dependents with it by default, whatever the kind.
    pub fn delete(uid: Option<&str>, policy: Option<&str>) -> Result<Self> {
        let options = value!({"preconditions": {"uid": uid}, "propagationPolicy": policy.unwrap_or("Background")});
        Ok(Self { verb: WriteVerb::Delete(DeleteOptions::from_value(&options)?), hook: None })
    }
}
