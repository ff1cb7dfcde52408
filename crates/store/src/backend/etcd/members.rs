//! Trying etcd's members in turn.

use std::time::Duration;

use tokio::time::Instant;

use super::grpc::{GrpcConnection, GrpcError};
use super::{EtcdOptions, EtcdServer, FollowError, MEMBER_PATIENCE};

/// How long a start waits for etcd, which may be starting too.
pub(super) const START_PATIENCE: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(100);
/// The pause after finding the store unreadable. It is long, as each try reads the whole store and all members have the
/// same data.
const PAUSE_WHILE_UNUSABLE: Duration = Duration::from_secs(2);

pub(super) struct MemberRotation {
    options: EtcdOptions,
    current: usize,
    /// What has been logged about each member since the last success, so that an outage takes few lines.
    logged: Vec<Option<FollowError>>,
}

impl MemberRotation {
    pub fn new(options: EtcdOptions) -> Self {
        Self { logged: vec![None; options.servers.len()], current: 0, options }
    }

    pub fn current(&self) -> &EtcdServer {
        &self.options.servers[self.current]
    }

    pub async fn dial(&self) -> Result<GrpcConnection, GrpcError> {
        let server = self.current();
        let not_sent = |error: std::io::Error| GrpcError::NotSent(error.to_string());
        let dial = async {
            let socket = server.connect().await.map_err(not_sent)?;
            if !self.options.uses_tls(server) {
                return GrpcConnection::over(socket, server.origin(false)).await;
            }
            let tls = self.options.tls().map_err(GrpcError::NotSent)?;
            let stream = roadstead_outbound::secure_http2(socket, server.name(), &tls).await.map_err(not_sent)?;
            GrpcConnection::over(stream, server.origin(true)).await
        };
        tokio::time::timeout(MEMBER_PATIENCE, dial).await.unwrap_or(Err(GrpcError::Timeout(MEMBER_PATIENCE)))
    }

    /// Makes a first contact with one member after the other, until one answers or time is up.
    pub async fn reach<T, F>(&mut self, contact: impl Fn(GrpcConnection) -> F) -> Result<T, String>
    where
        F: Future<Output = Result<T, FollowError>>,
    {
        let deadline = Instant::now() + START_PATIENCE;
        loop {
            let fault = match self.dial().await.map(&contact) {
                Ok(contact) => match contact.await {
                    Ok(answer) => return Ok(answer),
                    Err(fault) => fault,
                },
                Err(error) => error.into(),
            };
            match fault {
                FollowError::Call(_) if Instant::now() < deadline => self.failed(fault).await,
                FollowError::Call(error) => return Err(format!("{}: {error}", self.current())),
                _ => return Err(fault.to_string()),
            }
        }
    }

    pub fn succeeded(&mut self) {
        self.logged.fill(None);
        tracing::info!(member = %self.current(), "following etcd");
    }

    /// Moves on to the next member.
    pub async fn failed(&mut self, fault: FollowError) {
        let pause = if matches!(fault, FollowError::Unusable(_)) { PAUSE_WHILE_UNUSABLE } else { PAUSE };
        if self.logged[self.current].as_ref() != Some(&fault) {
            tracing::warn!(member = %self.current(), "cannot follow etcd: {fault}");
            self.logged[self.current] = Some(fault);
        }
        self.current = (self.current + 1) % self.logged.len();
        tokio::time::sleep(pause).await;
    }
}
