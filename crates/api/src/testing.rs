//! The bare core on a store in memory, with a clock that follows Tokio's, so that a paused test sets the time.

use roadstead_model::time::Timestamp;
use roadstead_model::{Clock, Value, yaml};
use roadstead_store::{Options, Store};
use tokio::time::Instant;

use crate::{Answer, Api, Builder, Call, Result, Settings, Target};

/// The time at which each test begins.
pub const START: &str = "2030-01-01T00:00:00Z";

pub async fn api_with(install: impl FnOnce(&mut Builder)) -> Api {
    let (start, began) = (START.parse::<Timestamp>().unwrap(), Instant::now());
    let settings = Settings {
        clock: Clock::from_fn(move || start + began.elapsed()),
        authorization_mode: "AlwaysAllow".parse().unwrap(),
        ..Settings::default()
    };
    let mut builder = Builder::new(Store::in_memory(Options::default()), settings);
    install(&mut builder);
    let api = builder.build().unwrap();
    api.start().await.unwrap();
    api
}

pub fn read(text: &str) -> Value {
    yaml::parse(text.as_bytes()).unwrap().value
}

/// Creates an object in a collection, and returns it as it was stored.
pub async fn create(api: &Api, collection: &Target, object: &str) -> Result<Value> {
    let answer = api.create(&Call::by_server(), collection, read(object).into()).await?;
    object_of(collection, answer).await
}

pub async fn get(api: &Api, target: &Target) -> Result<Value> {
    api.get(target, None).await?.into_value(&target.resource).await
}

pub async fn object_of(target: &Target, answer: Answer) -> Result<Value> {
    answer.object.into_value(&target.resource).await
}
