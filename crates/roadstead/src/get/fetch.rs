//! The requests of `roadstead get`.

use std::collections::HashSet;

use anyhow::{Context, ensure};
use bytes::Bytes;
use http::Request;
use http::header::{ACCEPT, WARNING};
use roadstead_model::{Value, json};
use roadstead_outbound::{escape, refusal};

use super::{GetFlags, Printer};
use crate::client::{DiscoveredResource, ServerConnection};
use crate::terminal::remark;

pub struct Fetcher<'a> {
    connection: &'a ServerConnection,
    flags: &'a GetFlags,
    /// The warnings that have been printed. Each page repeats them.
    warned: HashSet<String>,
}

impl<'a> Fetcher<'a> {
    pub fn new(connection: &'a ServerConnection, flags: &'a GetFlags) -> Self {
        Self { connection, flags, warned: HashSet::new() }
    }

    /// The namespace to look in, unless that is all of them.
    pub fn namespace(&self) -> Option<&'a str> {
        let namespace = self.flags.namespace.as_deref().unwrap_or(&self.connection.namespace);
        (!self.flags.spans_namespaces()).then_some(namespace)
    }

    fn collection(&self, resource: &DiscoveredResource) -> String {
        self.namespace().map_or_else(|| resource.everywhere(), |namespace| resource.collection(namespace))
    }

    /// Prints one object.
    pub async fn one(
        &mut self,
        resource: &DiscoveredResource,
        name: &str,
        printer: &mut dyn Printer,
    ) -> anyhow::Result<usize> {
        let path = format!("{}/{}", self.collection(resource), escape(name));
        let reply = self.read(&path, &[], printer.accept(false)).await?;
        Ok(printer.take(resource, reply)?)
    }

    /// Prints a list page by page, and returns how many objects it had.
    pub async fn list(&mut self, resource: &DiscoveredResource, printer: &mut dyn Printer) -> anyhow::Result<usize> {
        let (path, flags) = (self.collection(resource), self.flags);
        let (mut count, mut token) = (0, String::new());
        loop {
            let left = flags.limit.map(|limit| limit.saturating_sub(count as u64));
            if left == Some(0) {
                return Ok(count);
            }
            let limit = left.into_iter().chain(Some(flags.chunk_size).filter(|size| *size > 0)).min();
            let limit = limit.map(|limit| limit.to_string()).unwrap_or_default();
            let parameters = [flags.selectors(), vec![("limit", &limit), ("continue", &token)]].concat();
            let mut page = self.read(&path, &parameters, printer.accept(true)).await?;

            // A list without pages, such as one of metrics, ignores its limit.
            for part in ["items", "rows"] {
                if let Some((Value::Array(objects), left)) = page.get_mut(part).zip(left) {
                    objects.truncate(left.try_into().unwrap_or(usize::MAX));
                }
            }
            let next = page.at("metadata.continue").str().to_owned();
            count += printer.take(resource, page)?;
            if next.is_empty() {
                return Ok(count);
            }
            ensure!(next != token, "{} sends the same page again and again", self.connection.server);
            token = next;
        }
    }

    async fn read(&mut self, path: &str, parameters: &[(&str, &str)], accept: &str) -> anyhow::Result<Value> {
        let query = self.flags.query();
        let given = parameters.iter().chain(&query).filter(|(_, value)| !value.is_empty());
        let given: Vec<_> = given.map(|(name, value)| format!("{name}={}", escape(value))).collect();
        // By this header a hub knows that the list is only printed, and answers without its unreachable members.
        let request = Request::get(format!("{path}?{}", given.join("&"))).header("kubectl-command", "roadstead get");
        let request = request.header(ACCEPT, accept).body(Bytes::new()).context("the request cannot be sent")?;
        let reply = self.connection.api.send(request).await.map_err(|error| self.connection.explain(error))?;

        for header in reply.headers().get_all(WARNING) {
            let quoted = header.as_bytes().strip_prefix(b"299 - ").and_then(|text| json::parse(text).ok());
            if let Some(warning) = quoted.filter(|warning| self.warned.insert(warning.value.str().into())) {
                remark(format_args!("Warning: {}", warning.value.str()));
            }
        }
        if !reply.status().is_success() {
            return Err(self.connection.explain(refusal(&reply).into()));
        }
        if let Some((parameter, _)) = query.first() {
            ensure!(
                reply.headers().contains_key("roadstead-query"),
                "{}{path} has ignored {parameter}, so its answer is not printed: only Roadstead's own resources and a \
                 hub's --fleet take queries",
                self.connection.server
            );
        }
        json::parse_stored(reply.body()).context("the reply is not JSON")
    }
}
