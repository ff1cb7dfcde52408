//! MutatingAdmissionWebhook: one after another, each seeing what those before it made of the object.

use futures_util::future::BoxFuture;
use roadstead_api::admission::{DynamicPlugin, Reinvoke, Request};
use roadstead_api::{Call, MAX_OBJECT_BYTES, Result};
use roadstead_model::{Status, Value, json, ownership, patch, schema, value};

use super::send_review::WebhookResponse;
use super::{AdmissionReview, Webhook, compile, is_exempt};
use crate::dynamic::compiled::CompiledCache;

const OWNERS: &str = "metadata.managedFields";

pub(crate) struct MutatingWebhooks {
    configurations: CompiledCache<Vec<Webhook>>,
}

impl MutatingWebhooks {
    pub fn new() -> Self {
        Self {
            configurations: CompiledCache::new("mutatingwebhookconfigurations.admissionregistration.k8s.io", compile),
        }
    }
}

impl DynamicPlugin for MutatingWebhooks {
    fn applies(&self, request: &Request<'_>) -> bool {
        self.configurations.has_any(request) && !is_exempt(request)
    }

    /// If the webhooks change the object, the built-in plugins complete it again, and the webhooks that ask for it get a
    /// second look.
    fn mutate<'a>(
        &'a self,
        request: &'a Request<'a>,
        object: &'a mut Value,
        reinvoke: Reinvoke<'a>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let Some(configurations) = self.configurations.at(request)? else { return Ok(()) };
            let turns = configurations
                .iter()
                .flatten()
                .map(|webhook| WebhookTurn { webhook, state: Invocation::Idle })
                .collect();
            Rounds { request, turns, original: None }.run(object, reinvoke).await
        })
    }
}

/// One write's way through the webhooks.
struct Rounds<'a> {
    request: &'a Request<'a>,
    turns: Vec<WebhookTurn<'a>>,
    /// The object before the first change, once there has been one.
    original: Option<Value>,
}

struct WebhookTurn<'a> {
    webhook: &'a Webhook,
    state: Invocation,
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

impl Rounds<'_> {
    async fn run(mut self, object: &mut Value, reinvoke: Reinvoke<'_>) -> Result<()> {
        self.round(0, object).await?;
        if self.original.is_some() {
            let mut completed = object.clone();
            reinvoke(&mut completed)?;
            self.adopt(object, completed);
            self.round(1, object).await?;
        }
        if let Some(original) = &self.original {
            restore_spoiled_owners(self.request.call, object, original);
        }
        Ok(())
    }

    async fn round(&mut self, round: usize, object: &mut Value) -> Result<()> {
        for index in 0..self.turns.len() {
            let WebhookTurn { webhook, state } = self.turns[index];
            if round > 0 && state != Invocation::Outdated {
                continue;
            }
            let Some(review) = webhook.review(self.request, object).await? else { continue };
            let place = format!("webhook.admission.k8s.io/round_{round}_index_{index}");
            let outcome = webhook.mutated(review, &place).await;
            let mutated = outcome.map(|new| new.is_some_and(|new| self.adopt(object, new)));
            let entry = value!({
                "configuration": &webhook.configuration,
                "webhook": &webhook.name,
                "mutated": mutated == Ok(true),
            });
            self.request.call.annotate(format!("mutation.{place}"), entry.to_string());
            mutated?;
            if webhook.reinvocable {
                self.turns[index].state = Invocation::Current;
            }
        }
        Ok(())
    }

    /// Replaces the object, and tells whether that changed it.
    fn adopt(&mut self, object: &mut Value, new: Value) -> bool {
        if new == *object {
            return false;
        }
        self.original.get_or_insert(std::mem::replace(object, new));
        self.turns
            .iter_mut()
            .filter(|turn| turn.state == Invocation::Current)
            .for_each(|turn| turn.state = Invocation::Outdated);
        true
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
    // Without this, each webhook could add as much again.
    if json::to_vec(&object).len() > 2 * MAX_OBJECT_BYTES {
        return Err(blame(&"the object becomes too large"));
    }
    schema::conform(&form.shape, &mut object).map_err(|error| blame(&error))?;
    if ![form.kind.as_str(), ""].contains(&object["kind"].str())
        || ![form.api_version.as_str(), ""].contains(&object["apiVersion"].str())
    {
        return Err(blame(&"the object's kind or apiVersion changes"));
    }
    form.stamp(&mut object);
    form.complete(&mut object);
    Ok(object)
}

/// Restores `managedFields` that a webhook has damaged. One that is built on old types drops the parts that it does not
/// know.
fn restore_spoiled_owners(call: &Call, object: &mut Value, original: &Value) {
    if object.at(OWNERS) != original.at(OWNERS) && !ownership::is_readable(object.at(OWNERS)) {
        object.copy_from(original, OWNERS);
        call.warn(format!(".{OWNERS} was in an invalid state after admission, so a webhook's change to it was undone"));
    }
}
