//! The caller of a request, and the options that it was made with.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use roadstead_access::audit::{AuditContext, RequestOrigin};
use roadstead_access::authz::Impersonation;
use roadstead_access::identities;
use roadstead_model::{Status, Str, User, Value};

use super::WriteHook;
use crate::Result;
use crate::metrics::WebhookTime;

/// How many warnings one reply carries.
const MAX_WARNINGS: usize = 128;

/// The caller of a request, and its options. It also gathers the warnings for the reply and the annotations for the
/// audit log.
pub struct Call {
    /// The user whose rights count: the impersonated one, if there is one.
    pub user: Arc<User>,
    /// The field manager: the name under which written fields are owned.
    pub manager: Str,
    /// Whether to do everything but store.
    pub dry_run: bool,
    /// What to do about unknown and repeated fields.
    pub field_validation: FieldValidation,
    /// The request's audit event, if the audit policy records it.
    pub audit: Option<Box<AuditContext>>,
    /// The request's options as the client gave them, which webhooks and policies are shown.
    pub options: Value,
    /// Whether the request deletes a collection. Webhooks and policies are then shown no name, as in Kubernetes.
    pub deletes_collection: bool,
    /// How long the request has waited for admission webhooks.
    pub webhook_time: WebhookTime,
    /// Who really calls, if they impersonate `user`.
    pub impersonator: Option<Arc<User>>,
    /// For a call that is a part of a client's request: where that came from, for the audit log.
    pub origin: Option<Arc<RequestOrigin>>,
    /// A hook for this call's write alone. It runs after those of features.
    pub hook: Option<Arc<dyn WriteHook>>,
    /// For the dry run of a create: the object that has the name now, and that the dry run treats as deleted.
    pub in_place_of: Option<Value>,
    /// The paths of the lists and maps that were empty in the request's body. For a few fields, Kubernetes treats empty
    /// and absent differently.
    pub(crate) sent_empty: Mutex<Vec<String>>,
    warnings: Mutex<Vec<String>>,
    annotations: Mutex<BTreeMap<String, String>>,
}

/// `?fieldValidation=`: what to do about unknown and repeated fields.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FieldValidation {
    /// Drop them in silence.
    Ignore,
    /// Drop them with a warning.
    #[default]
    Warn,
    /// Refuse the request.
    Strict,
}

impl Call {
    /// An ordinary call.
    pub fn new(user: Arc<User>, manager: &str) -> Self {
        Self {
            user,
            manager: manager.into(),
            dry_run: false,
            field_validation: FieldValidation::default(),
            audit: None,
            options: Value::Null,
            deletes_collection: false,
            webhook_time: WebhookTime::default(),
            impersonator: None,
            origin: None,
            hook: None,
            in_place_of: None,
            sent_empty: Mutex::default(),
            warnings: Mutex::default(),
            annotations: Mutex::default(),
        }
    }

    /// A call that the API server makes for itself.
    pub fn by_server() -> Self {
        Self::new(identities::server(), "kube-apiserver")
    }

    /// Gives the call the rights of its caller, or of whom they impersonate.
    pub fn act_as(&mut self, caller: &Arc<User>, impersonation: Option<Impersonation>) {
        let Some(Impersonation { user, constraint }) = impersonation else {
            (self.user, self.impersonator) = (caller.clone(), None);
            return;
        };
        if let Some(audit) = &mut self.audit {
            audit.impersonates(&user);
            if let Some(verb) = constraint {
                audit.constrained_by(verb);
            }
        }
        (self.user, self.impersonator) = (user, Some(caller.clone()));
    }

    /// Whether the written object came with an empty list or map at this path.
    pub fn was_sent_empty(&self, path: &str) -> bool {
        self.sent_empty.lock().iter().any(|empty| empty == path)
    }

    /// Forgets which lists and maps came empty, for an object that has since been through JSON without them.
    pub fn forget_sent_empty(&self) {
        self.sent_empty.lock().clear();
    }

    /// Adds a warning for the client, once.
    pub fn warn(&self, warning: impl Into<String>) {
        let warning = warning.into();
        let mut warnings = self.warnings.lock();
        if warnings.len() < MAX_WARNINGS && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Adds an annotation to the request's audit event.
    pub fn annotate(&self, key: impl Into<String>, value: impl Into<String>) {
        if self.audit.is_some() {
            self.annotations.lock().insert(key.into(), value.into());
        }
    }

    /// Adds an annotation to the audit event of a call that has yet to be [submitted](super::Api::submit).
    pub fn annotate_in_advance(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.annotations.get_mut().insert(key.into(), value.into());
    }

    /// An annotation that the call has been given.
    pub fn annotation(&self, key: &str) -> Option<String> {
        self.annotations.lock().get(key).cloned()
    }

    /// Removes and returns the warnings.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock())
    }

    /// Notes the outcome for the audit log, and hands over the audit context, which writes its last event when it is
    /// dropped.
    pub fn conclude(&mut self, outcome: Result<u16, &Status>) -> Option<Box<AuditContext>> {
        let mut audit = self.audit.take()?;
        audit.answered(outcome, std::mem::take(self.annotations.get_mut()));
        Some(audit)
    }
}
