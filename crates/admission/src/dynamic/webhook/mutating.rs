//! MutatingAdmissionWebhook: one after another, each seeing what those before it made of the object.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use roadstead_api::admission::{DynamicPlugin, Mutation, Request, Round};
use roadstead_api::{Builder, Call, Result};
use roadstead_model::{Status, Value, json, patch, value};

use super::send_review::WebhookResponse;
use super::source::{WebhookSource, WebhooksInForce};
use super::{AdmissionReview, Webhook};
use crate::Settings;
use crate::dynamic::{MUTATING_WEBHOOKS, patched};

pub(crate) struct MutatingWebhooks {
    source: WebhookSource,
}

impl MutatingWebhooks {
    pub fn install(builder: &mut Builder, settings: &Settings) {
        let users = settings.configuration.mutating_users.clone();
        let source = WebhookSource::new(&MUTATING_WEBHOOKS, users, builder.features());
        builder.dynamic_admission(Arc::new(Self { source }));
    }
}

impl DynamicPlugin for MutatingWebhooks {
    fn applies(&self, request: &Request<'_>) -> bool {
        self.source.applies(request)
    }

    fn mutation<'a>(&'a self, request: &'a Request<'a>) -> Result<Option<Box<dyn Mutation + 'a>>> {
        Ok(Some(Box::new(Rounds { request, webhooks: self.source.at(request)?, states: Vec::new(), left: None })))
    }
}

/// One write's way through the webhooks.
struct Rounds<'a> {
    request: &'a Request<'a>,
    webhooks: WebhooksInForce,
    /// The state of each webhook.
    states: Vec<Invocation>,
    /// The object as the first round left it, if a change to it would outdate any webhook.
    left: Option<Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Invocation {
    /// The webhook has not been called, or is not to be called twice.
    Idle,
    /// The webhook has seen the object as it is now.
    Current,
    /// The object has changed since the webhook was called.
    Outdated,
}

impl Mutation for Rounds<'_> {
    fn run<'a>(&'a mut self, round: Round, object: &'a mut Value) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            if self.left.take().is_some_and(|left| left != *object) {
                outdate(&mut self.states);
            }
            let original = self.call_each(round, object).await?;
            if let Some(original) = &original {
                patched::restore_spoiled_owners(self.request.call, object, original, "webhook");
            }
            if round == Round::First && self.states.contains(&Invocation::Current) {
                self.left = Some(object.clone());
            }
            Ok(original.is_some())
        })
    }
}

impl Rounds<'_> {
    /// Returns the object as it was before, if a webhook has changed it.
    async fn call_each(&mut self, round: Round, object: &mut Value) -> Result<Option<Value>> {
        let webhooks = self.webhooks.list();
        self.states.resize(webhooks.len(), Invocation::Idle);

        let mut original = None;
        for (index, webhook) in webhooks.into_iter().enumerate() {
            if round == Round::Reinvocation && self.states[index] != Invocation::Outdated {
                continue;
            }
            let Some(review) = webhook.review(self.request, object).await? else { continue };
            let place = format!("webhook.admission.k8s.io/round_{}_index_{index}", round as u8);
            let changed = webhook.mutated(review, &place).await.map(|new| new.filter(|new| *new != *object));
            let entry = value!({
                "configuration": &webhook.configuration,
                "webhook": &webhook.name,
                "mutated": matches!(changed, Ok(Some(_))),
            });
            self.request.call.annotate(format!("mutation.{place}"), entry.to_string());

            if let Some(new) = changed? {
                original.get_or_insert(std::mem::replace(object, new));
                outdate(&mut self.states);
            }
            if webhook.reinvocable {
                self.states[index] = Invocation::Current;
            }
        }
        Ok(original)
    }
}

/// Notes that the object has changed.
fn outdate(states: &mut [Invocation]) {
    for state in states.iter_mut().filter(|state| **state == Invocation::Current) {
        *state = Invocation::Outdated;
    }
}

impl Webhook {
    /// Calls the webhook, and returns the object in the request's version if it was patched.
    async fn mutated(&self, review: AdmissionReview<'_>, place: &str) -> Result<Option<Value>> {
        let request = review.request;
        let operations = match self.ask(&review, true).await {
            Ok(WebhookResponse::Denied(status)) => return Err(status),
            Ok(WebhookResponse::Allowed(text)) => {
                read_patch(&text).map_err(|why| format!("received undecodable patch in webhook response: {why}"))
            }
            Err(why) => Err(why),
        };
        match operations {
            Err(why) => self.failed(request, &format!("mutation.{place}"), &why).map(|()| None),
            Ok(operations) if operations.is_zero() => Ok(None),
            Ok(operations) => {
                self.audit_patch(request.call, place, &operations);
                // The JSON that the patch is applied to has no empty lists.
                request.call.forget_sent_empty();
                let patched = apply(&review, operations, &self.name).map_err(Status::internal)?;
                review.take_back(patched).await.map(Some)
            }
        }
    }

    /// A patch may hold secrets, so it is logged only where the request's body is.
    fn audit_patch(&self, call: &Call, place: &str, operations: &Value) {
        if call.audit.as_ref().is_some_and(|audit| audit.wants_request()) {
            let entry = value!({
                "configuration": &self.configuration,
                "webhook": &self.name,
                "patch": operations,
                "patchType": "JSONPatch",
            });
            call.annotate(format!("patch.{place}"), entry.to_string());
        }
    }
}

fn read_patch(text: &[u8]) -> Result<Value, String> {
    if text.is_empty() {
        return Ok(Value::Null);
    }
    let operations = json::parse(text).map_err(|error| error.to_string())?.value;
    let is_list = operations.as_array().is_some_and(|items| items.iter().all(|item| item.as_object().is_some()));
    if is_list || operations.is_null() { Ok(operations) } else { Err("it is not a list of operations".into()) }
}

/// The patched object, conformed and with its defaults as if the client had sent it.
fn apply(review: &AdmissionReview<'_>, operations: Value, webhook: &str) -> Result<Value, String> {
    let (form, mut object) = (review.target.form(), Value::clone(&review.object));
    if object.is_null() {
        return Err(format!(
            "admission webhook {webhook:?} attempted to modify the object, which is not supported for this operation"
        ));
    }
    object.round_whole_floats();

    // Kubernetes gives only the cause, which leaves its reader to guess the webhook.
    let blame = |cause: &dyn std::fmt::Display| format!("{cause}, in the patch of admission webhook {webhook:?}");
    patch::json(&mut object, operations).map_err(|error| blame(&error))?;
    patched::complete(form, &mut object).map_err(|why| blame(&why))?;
    Ok(object)
}
