//! The routes that lead to members: `/clusters/{name}` and `/fleet`.

use hyper::body::Incoming;
use roadstead_api::{Api, Result};
use roadstead_fleet::Fleet;
use roadstead_model::Status;

use crate::reply::{self, Reply};
use crate::route::Door;
use crate::router::Exchange;

pub(crate) struct Routes {
    /// `None` with `--fleet=false`.
    fleet: Option<Fleet>,
}

impl Routes {
    pub fn new(_: &Api, fleet: Option<Fleet>) -> Self {
        Self { fleet }
    }

    /// Authorizes and answers a request that is not for the hub itself.
    pub async fn handle(&self, exchange: &mut Exchange<'_>, body: Incoming) -> Result<Reply> {
        let fleet = self.fleet.as_ref().ok_or_else(Status::no_route)?;
        let Exchange { head, route, call, .. } = exchange;
        match route.door {
            Door::Member { name, path } => {
                fleet.proxy(call, (name, path), &route.attributes(), head, body).await.map(reply::relayed)
            }
            _ => Err(Status::no_route()),
        }
    }
}
