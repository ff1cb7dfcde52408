use std::sync::Arc;

use parking_lot::Mutex;
use roadstead_model::Status;
use roadstead_store::{Envelope, Expect, Key, Revision, Txn};

use super::*;
use crate::admission::{Plugin, Request};
use crate::{Attempt, Change, Pending, WriteHook};

/// Notes each step that it is shown, and keeps a record beside each object.
#[derive(Clone, Default)]
struct Witness {
    steps: Arc<Mutex<Vec<&'static str>>>,
}

impl Witness {
    fn see(&self, step: &'static str) {
        self.steps.lock().push(step);
    }

    fn take(&self) -> String {
        std::mem::take(&mut *self.steps.lock()).join(" ")
    }
}

fn companion(name: &str) -> Key {
    Key::new("test:companions", "", name)
}

impl Plugin for Witness {
    fn applies(&self, _: &Request<'_>) -> bool {
        true
    }

    fn mutate(&self, _: &Request<'_>, _: &mut Value) -> Result<()> {
        self.see("mutate");
        Ok(())
    }

    fn validate(&self, _: &Request<'_>, _: &Value) -> Result<()> {
        self.see("validate");
        Ok(())
    }
}

impl WriteHook for Witness {
    fn before_validation(&self, _: &Request<'_>, _: &mut Value, _: &mut Txn) -> Result<()> {
        self.see("before_validation");
        Ok(())
    }

    fn after_validation<'a>(&'a self, _: &'a Request<'a>, _: &'a mut Value, _: &'a mut Txn) -> Pending<'a> {
        self.see("after_validation");
        None
    }

    fn after_admission(&self, _: &Request<'_>, _: &mut Value, _: &mut Txn) -> Result<()> {
        self.see("after_admission");
        Ok(())
    }

    fn before_commit(&self, _: &Attempt<'_>, change: &Change<'_>, txn: &mut Txn) -> Result<()> {
        self.see("before_commit");
        match change.new {
            Some(_) if change.key.name == "refused" => return Err(Status::bad_request("the hook refuses it")),
            Some(_) => txn.put(companion(&change.key.name), Envelope::default().encode()),
            None => txn.delete(companion(&change.key.name)),
        };
        Ok(())
    }

    fn after_commit<'a>(&'a self, _: &'a Attempt<'a>, _: &Change<'_>, _: Revision) -> Pending<'a, ()> {
        Some(Box::pin(async { self.see("after_commit") }))
    }
}

async fn witnessed() -> (Api, Witness) {
    let witness = Witness::default();
    let api = api_with(|builder| {
        builder.admission_plugin(Arc::new(witness.clone()));
        builder.write_hook(witness.clone());
    });
    (api.await, witness)
}

const UP_TO_THE_COMMIT: &str = "mutate before_validation after_validation validate after_admission";

#[tokio::test]
async fn a_hook_joins_each_verb_at_its_steps_and_in_its_transaction() {
    let (api, witness) = witnessed().await;
    let created = create(&api, &map(&api, ""), "metadata: {name: a}").await.unwrap();
    assert_eq!(witness.take(), format!("{UP_TO_THE_COMMIT} before_commit after_commit"));
    assert_eq!(api.snapshot().get(&companion("a")).unwrap().revision().to_string(), created.resource_version());

    merge(&api, &map(&api, "a"), "data: {key: new}").await.unwrap();
    assert_eq!(witness.take(), format!("{UP_TO_THE_COMMIT} before_commit after_commit"));

    delete(&api, &map(&api, "a")).await.unwrap();
    assert_eq!(witness.take(), "mutate after_validation validate before_commit after_commit");
    assert!(api.snapshot().get(&companion("a")).is_none());
}

#[tokio::test]
async fn a_hook_is_told_of_no_write_that_is_not_committed() {
    let (api, witness) = witnessed().await;
    create(&api, &map(&api, ""), "metadata: {name: a}").await.unwrap();
    let before = api.store().revision();
    witness.take();

    merge(&api, &map(&api, "a"), "{}").await.unwrap();
    assert_eq!(witness.take(), UP_TO_THE_COMMIT);

    api.create(&dry_run(), &map(&api, ""), read("metadata: {name: dry}").into()).await.unwrap();
    create(&api, &map(&api, ""), "metadata: {name: refused}").await.unwrap_err();
    create(&api.stage().await.unwrap(), &map(&api, ""), "metadata: {name: staged}").await.unwrap();
    assert!(!witness.take().contains("after_commit"));
    assert_eq!(api.store().revision(), before);
}

#[tokio::test]
async fn the_hook_of_a_call_stores_its_part_of_a_write_that_changes_nothing() {
    let api = api_with(|_| {}).await;
    let created = create(&api, &map(&api, ""), "metadata: {name: a}").await.unwrap();
    let mut call = Call::by_server();
    call.hook = Some(Arc::new(Witness::default()));

    api.patch(&call, &map(&api, "a"), Patch::Merge, read("{}").into()).await.unwrap();
    assert!(api.snapshot().get(&companion("a")).is_some());
    assert_eq!(get(&api, &map(&api, "a")).await.unwrap(), created);
}

/// Makes its first write depend on a record that does not exist.
#[derive(Default)]
struct LosesARace {
    has_lost: Mutex<bool>,
}

impl WriteHook for LosesARace {
    fn before_commit(&self, _: &Attempt<'_>, _: &Change<'_>, txn: &mut Txn) -> Result<()> {
        if !std::mem::replace(&mut *self.has_lost.lock(), true) {
            txn.require(companion("never"), Expect::Exists);
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_write_starts_over_when_a_condition_of_a_hook_fails() {
    let (api, witness) = witnessed().await;
    let mut call = Call::by_server();
    call.hook = Some(Arc::new(LosesARace::default()));

    api.create(&call, &map(&api, ""), read("metadata: {name: a}").into()).await.unwrap();
    let steps = witness.take();
    assert_eq!(["before_commit", "after_commit"].map(|step| steps.matches(step).count()), [2, 1]);
}
