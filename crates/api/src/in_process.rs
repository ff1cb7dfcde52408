//! Requests that the server makes to itself. They are authorized, admitted and audited like a client's.

use std::fmt;
use std::pin::pin;

use futures_util::future::BoxFuture;
use roadstead_access::audit::RequestOrigin;
use roadstead_access::authz::Attributes;
use roadstead_model::{Status, Value};
use roadstead_store::{Revision, Txn};
use tokio::sync::oneshot;

use crate::{Answer, Api, Call, DeleteOptions, Object, Patch, Result, Target};

/// What a write does.
#[derive(Debug)]
pub enum WriteVerb {
    /// POST.
    Create(Value),
    /// PUT.
    Update(Value),
    /// PATCH.
    Patch(Patch, Value),
    /// DELETE.
    Delete(DeleteOptions),
    /// Stores the object again as it is, for a storage migration.
    Rewrite(RewriteVerb),
    /// An update that a feature carries out in its own way.
    Custom(Box<dyn CustomUpdate>),
}

/// The verb as which a rewrite is authorized and audited.
#[derive(Clone, Copy, Debug)]
pub enum RewriteVerb {
    /// `update`
    Update,
    /// `patch`, which is all that the role of Kubernetes' migrator allows.
    Patch,
}

/// A write that is authorized and audited as an `update`, but is no PUT.
pub trait CustomUpdate: fmt::Debug + Send + Sync {
    /// Makes the write.
    fn carry_out<'a>(
        self: Box<Self>,
        api: &'a Api,
        call: &'a Call,
        target: &'a Target,
    ) -> BoxFuture<'a, Result<Answer>>;
}

impl WriteVerb {
    /// The verb as roles and audit policies know it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Create(_) => "create",
            Self::Update(_) | Self::Rewrite(RewriteVerb::Update) | Self::Custom(_) => "update",
            Self::Patch(..) | Self::Rewrite(RewriteVerb::Patch) => "patch",
            Self::Delete(_) => "delete",
        }
    }

    fn body(&self) -> Option<&Value> {
        match self {
            Self::Create(body) | Self::Update(body) | Self::Patch(_, body) => Some(body),
            Self::Delete(_) | Self::Rewrite(_) | Self::Custom(_) => None,
        }
    }
}

impl Api {
    /// Authorizes, makes and audits a write.
    pub async fn submit(&self, call: Call, target: &Target, verb: WriteVerb) -> Result<Answer> {
        let class = self.work_class(true, (call.user.name.as_str(), target.resource.name.resource.as_str()));
        class.write(pin!(self.carry_out(call, target, verb))).await
    }

    async fn carry_out(&self, mut call: Call, target: &Target, verb: WriteVerb) -> Result<Answer> {
        self.receive(&mut call, &attributes(verb.name(), target), verb.body()).await?;

        let outcome = match verb {
            WriteVerb::Create(object) => self.create(&call, target, object.into()).await,
            WriteVerb::Update(object) => self.update(&call, target, object.into()).await,
            WriteVerb::Patch(kind, patch) => self.patch(&call, target, kind, patch.into()).await,
            WriteVerb::Delete(options) => self.delete(&call, target, &options).await,
            WriteVerb::Rewrite(_) => self.rewrite(&call, target).await,
            WriteVerb::Custom(update) => update.carry_out(self, &call, target).await,
        };

        if let (Some(audit), Ok(answer)) = (&mut call.audit, &outcome) {
            if let Object::Stored(record) = &answer.object {
                audit.created(&record.key().name);
            }
            // The write has been made, so a body that cannot be read must not turn it into a failure.
            if audit.wants_response()
                && let Ok(body) = Box::pin(answer.object.clone().into_value(&target.resource)).await
            {
                audit.responded(body);
            }
        }
        call.conclude(outcome.as_ref().map(|answer| answer.code));
        outcome
    }

    /// [Submits](Self::submit) a write that may end the task which asks for it. The write goes on without that task, so
    /// that its audit event has the outcome.
    pub async fn submit_detached(&self, call: Call, target: Target, verb: WriteVerb) -> Result<Answer> {
        let (api, (sender, outcome)) = (self.clone(), oneshot::channel());
        self.spawn(async move { drop(sender.send(api.submit(call, &target, verb).await)) });

        outcome.await.unwrap_or_else(|_| Err(Status::unavailable("the server is stopping, or no longer leads")))
    }

    /// Begins a call's audit event and authorizes it. If it is allowed, the caller carries it out and
    /// [concludes](Call::conclude) it.
    pub async fn receive(&self, call: &mut Call, asked: &Attributes<'_>, body: Option<&Value>) -> Result<()> {
        let origin = || RequestOrigin {
            id: uuid::Uuid::new_v4().to_string(),
            uri: path(asked) + if call.dry_run { "?dryRun=All" } else { "" },
            source_ips: call.origin.as_ref().map(|whole| whole.source_ips.clone()).unwrap_or_default(),
            user_agent: call.origin.as_ref().map_or(&*call.manager, |whole| &whole.user_agent).into(),
        };
        call.audit = self.audit_log().begin(call.impersonator.as_ref().unwrap_or(&call.user), asked, origin)?;

        if let Some(audit) = &mut call.audit {
            if call.impersonator.is_some() {
                audit.impersonates(&call.user);
            }
            if let Some(body) = body {
                audit.requested(body);
            }
        }

        let admitted = match &mut call.audit {
            Some(audit) => Box::pin(audit.admitted()).await,
            None => Ok(()),
        };
        let allowed = match admitted {
            Ok(()) => self.authorize_call(call, asked).await,
            refused => refused,
        };
        if let Err(refusal) = &allowed {
            call.conclude(Err(refusal));
        }
        allowed
    }

    /// Commits the server's own update of `target`. It is authorized and audited, but admission has no say.
    pub(crate) async fn commit_unadmitted(&self, target: &Target, txn: Txn) -> Result<Option<Revision>> {
        let mut call = Call::by_server();
        self.receive(&mut call, &attributes("update", target), None).await?;

        let outcome = self.commit(txn).await;
        call.conclude(outcome.as_ref().map(|committed| if committed.is_some() { 200 } else { 409 }));
        outcome
    }
}

/// What the router would ask the authorizer about this request.
pub fn attributes<'a>(verb: &'a str, target: &'a Target) -> Attributes<'a> {
    let mut asked = target.attributes(verb);
    if is_namespace(&asked) {
        asked.namespace = asked.name;
    }
    asked
}

fn is_namespace(asked: &Attributes<'_>) -> bool {
    asked.group.is_empty() && asked.resource == "namespaces"
}

/// The path at which a client would make this request.
fn path(asked: &Attributes<'_>) -> String {
    let root = if asked.group.is_empty() { "api" } else { "apis" };
    let namespace = if is_namespace(asked) { "" } else { asked.namespace };
    let scope = if namespace.is_empty() { "" } else { "namespaces" };

    let parts = [root, asked.group, asked.version, scope, namespace, asked.resource, asked.name, asked.subresource];
    parts.into_iter().filter(|part| !part.is_empty()).flat_map(|part| ["/", part]).collect()
}
