//! The verbs on the bare core, on a paused clock.

mod hooks;
mod reading;
mod staging;
mod writing;

use roadstead_model::Value;

use crate::testing::{api_with, create, get, object_of, read};
use crate::{Api, Call, DeleteOptions, Patch, Result, Target};

/// A ConfigMap, or with an empty name their collection.
fn map(api: &Api, name: &str) -> Target {
    Target::new(api.builtin("configmaps"), "default", name)
}

async fn merge(api: &Api, target: &Target, patch: &str) -> Result<Value> {
    let answer = api.patch(&Call::by_server(), target, Patch::Merge, read(patch).into()).await?;
    object_of(target, answer).await
}

async fn delete(api: &Api, target: &Target) -> Result<()> {
    api.delete(&Call::by_server(), target, &DeleteOptions::default()).await.map(drop)
}

fn dry_run() -> Call {
    let mut call = Call::by_server();
    call.dry_run = true;
    call
}
