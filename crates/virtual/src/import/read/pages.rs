//! The pages of one list, however large its objects are and however long it takes.

use std::time::Duration;

use http::{Request, StatusCode};
use roadstead_api::Result;
use roadstead_fleet::{ApiResource, ListPage};
use roadstead_model::{Status, Value, json};
use roadstead_outbound::{ApiClient, ApiError, CallError, Limits, escape, refusal};

const FIRST_LIMIT: usize = 500;

/// A page that passes this size is asked for again, with a smaller limit.
const PAGE_LIMITS: Limits = Limits { timeout: Duration::from_secs(60), reply_bytes: 16 << 20 };
const SHRINKAGE: usize = 5;

/// How often a list begins again, when its token has expired and the server offers no other.
const MAX_RESTARTS: usize = 3;

/// Ends a list that would go on for ever.
const MAX_REQUESTS: usize = 100_000;

pub(super) struct Pages {
    path: String,
    limit: usize,
    position: Position,
    requests: usize,
    restarts: usize,
}

enum Position {
    Start,
    /// The next page is at this `continue` token. An empty one begins the list again.
    At(String),
    End,
}

impl Pages {
    pub fn of(resource: &ApiResource) -> Self {
        Self { path: resource.path("", ""), limit: FIRST_LIMIT, position: Position::Start, requests: 0, restarts: 0 }
    }

    pub fn has_begun(&self) -> bool {
        !matches!(self.position, Position::Start)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.position, Position::End)
    }

    /// The objects of the next page. After a restart, they may be ones that it has returned before.
    pub async fn next(&mut self, client: &ApiClient) -> Result<Vec<Value>> {
        let client = client.with_limits(PAGE_LIMITS);
        while self.requests < MAX_REQUESTS {
            self.requests += 1;
            let request = Request::get(self.next_path()).body(Default::default()).map_err(Status::bad_request)?;
            match client.send(request).await {
                Ok(reply) if reply.status().is_success() => return self.accept(reply.body()),
                Ok(reply) if reply.status() == StatusCode::GONE && self.has_begun() => self.resume(reply.body())?,
                Ok(reply) => return Err(refusal(&reply)),
                Err(ApiError::NoReply(CallError::TooLarge(_))) if self.limit > 1 => {
                    self.limit = self.limit.div_ceil(SHRINKAGE);
                }
                Err(failure) => return Err(failure.into()),
            }
        }
        Err(Status::unavailable("its list does not end"))
    }

    fn token(&self) -> &str {
        match &self.position {
            Position::At(token) => token,
            Position::Start | Position::End => "",
        }
    }

    fn next_path(&self) -> String {
        match self.token() {
            "" => format!("{}?limit={}", self.path, self.limit),
            token => format!("{}?limit={}&continue={}", self.path, self.limit, escape(token)),
        }
    }

    fn accept(&mut self, body: &[u8]) -> Result<Vec<Value>> {
        let unreadable = |error| Status::unavailable(format_args!("its answer is not JSON: {error}"));
        let page = ListPage::read(json::parse_stored(body).map_err(unreadable)?, self.token())?;
        self.position = page.next.map_or(Position::End, Position::At);
        Ok(page.items)
    }

    /// Goes on after a token has expired. Kubernetes offers one that continues at the present.
    fn resume(&mut self, body: &[u8]) -> Result<()> {
        let expiry = json::parse_stored(body).unwrap_or_default();
        let offered = Some(expiry.at("metadata.continue").str()).filter(|token| !["", self.token()].contains(token));
        if offered.is_none() {
            self.restarts += 1;
        }
        if self.restarts > MAX_RESTARTS {
            return Err(Status::expired("its list expires before it can be read"));
        }
        self.position = Position::At(offered.unwrap_or_default().into());
        Ok(())
    }
}
