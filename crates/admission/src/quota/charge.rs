//! ResourceQuota: a write and its charge to each quota's status are one transaction.
//!
//! The charge is an amendment, worked out again from the quota as the commit finds it. So racing writes do not conflict
//! while there is room, and those that find none start over and are refused.

use std::sync::Arc;

use roadstead_api::admission::{Operation, Request};
use roadstead_api::{Builder, Resource, Result, WriteHook};
use roadstead_model::time::Timestamp;
use roadstead_model::{Features, Quantity, Value};
use roadstead_store::{Payload, Record, Txn, stored};

use super::usage::{self, Usage};
use super::{ExtendedResources, LimitedResources, QUOTAS, ledger, pod};
use crate::Settings;

pub(crate) struct ChargeQuota {
    limited: LimitedResources,
}

impl ChargeQuota {
    pub fn install(builder: &mut Builder, settings: &Settings) {
        builder.write_hook(Self { limited: settings.configuration.limited_resources.clone() });
    }

    fn is_charged(request: &Request<'_>) -> bool {
        let (resource, subresource) = (&request.target.resource, request.target.subresource_name());
        match (request.operation, resource.stored_as.as_str(), subresource) {
            (Operation::Create, _, "") => resource.namespaced && resource.allows("list"),
            (Operation::Update, "pods", "resize") | (Operation::Update, "persistentvolumeclaims", "status") => true,
            (Operation::Update, stored_as, "") => usage::is_measured(stored_as),
            _ => false,
        }
    }
}

impl WriteHook for ChargeQuota {
    fn after_admission(&self, request: &Request<'_>, object: &mut Value, txn: &mut Txn) -> Result<()> {
        if !Self::is_charged(request) {
            return Ok(());
        }
        let object = &*object;
        if !self.limited.is_empty()
            && let Some(demand) = QuotaDemand::new(request, object).filter(QuotaDemand::grows)
        {
            self.limited.require_quotas(request, object, &demand.new)?;
        }

        let mut quotas = request.in_namespace(QUOTAS).peekable();
        let Some(demand) = quotas.peek().and_then(|_| QuotaDemand::new(request, object)).map(Arc::new) else {
            return Ok(());
        };
        for record in quotas {
            let quota = stored::cached(&record)?;
            let charged = demand.require_amounts(quota, object).and_then(|()| demand.charge(quota));
            if !charged.map_err(|why| request.forbid(object, why))?.is_empty() {
                let (demand, quotas) = (demand.clone(), request.api.builtin(QUOTAS));
                txn.amend(record.key().clone(), move |current| demand.amend(&quotas, current));
            }
        }
        Ok(())
    }
}

/// What a write asks of the quotas in its namespace.
struct QuotaDemand {
    resource: Arc<Resource>,
    new: Usage,
    old: Option<Usage>,
    now: Timestamp,
    features: Features,
}

impl QuotaDemand {
    /// `None` for an update that no quota has a say in.
    fn new(request: &Request<'_>, object: &Value) -> Option<Self> {
        let resource = request.target.resource.clone();
        let features = request.api.features();
        let measure = |object: &Value| {
            if resource.stored_as != usage::DEVICE_CLAIMS {
                return Usage::of(&resource.stored_as, object, features);
            }
            // In `v1beta1` a claim has its requests in another layout.
            let claim = resource.in_stored_form(object.clone());
            let mut usage = Usage::of(&resource.stored_as, &claim, features);
            if let Some(extended) = ExtendedResources::new(request.snapshot, features, request.now) {
                extended.add_to(&mut usage, &claim);
            }
            usage
        };
        let (new, old) = (measure(object), request.old.or(request.call.in_place_of.as_ref()).map(measure));
        let is_exempt = old.as_ref().is_some_and(|old| match request.target.subresource_name() {
            "status" => *old == new,
            _ => request.is("", "pods") && new.has_scopes_of(old),
        });
        (!is_exempt).then(|| Self { resource, new, old, now: request.now, features })
    }

    /// Whether the object will use more of anything.
    fn grows(&self) -> bool {
        let Some(old) = &self.old else { return true };
        self.new.amounts(self.now).any(|(entry, amount)| amount > old.amount(entry, self.now))
    }

    /// The entries of a quota that concern this write, and their ceilings.
    fn entries<'q>(&self, quota: &'q Value) -> impl Iterator<Item = (&'q str, &'q Value)> {
        let is_covered = self.new.is_covered_by(quota);
        let entries = quota.at("status.hard").entries().iter();
        let concerns = |entry: &str| usage::resources_of(entry, self.features).any(|it| self.resource.stored_as == it);
        entries.filter(move |(entry, _)| is_covered && concerns(entry))
    }

    /// Requires each container to state the amounts that the quota caps. One that states none could otherwise use any.
    fn require_amounts(&self, quota: &Value, object: &Value) -> Result<(), String> {
        let open = self.entries(quota).map(|(entry, _)| (entry, pod::unspecified(&object["spec"], entry)));
        let open: Vec<_> = open
            .filter(|(_, containers)| !containers.is_empty())
            .map(|(entry, containers)| format!("{entry} for: {}", containers.join(",")))
            .collect();
        if open.is_empty() {
            return Ok(());
        }
        Err(format!("failed quota: {}: must specify {}", quota.name(), open.join("; ")))
    }

    /// The entries of `status.used` that grow, as they will be; or why the quota refuses.
    fn charge<'q>(&self, quota: &'q Value) -> Result<Vec<(&'q str, Quantity)>, String> {
        let (name, used) = (quota.name(), quota.at("status.used"));
        if self.entries(quota).any(|(entry, _)| used[entry].is_null()) {
            let entries: Vec<_> = self.entries(quota).map(|(entry, _)| entry).collect();
            return Err(format!("status unknown for quota: {name}, resources: {}", entries.join(",")));
        }
        let paid = self.old.as_ref().filter(|old| old.is_covered_by(quota));
        let (mut grown, mut exceeded) = (Vec::new(), Vec::new());
        for (entry, hard) in self.entries(quota) {
            let before = paid.map_or(Quantity::ZERO, |old| old.amount(entry, self.now));
            let (more, used) = (self.new.amount(entry, self.now) - before, used[entry].quantity());
            if more > Quantity::ZERO {
                grown.push((entry, used + more));
                exceeded.extend((used + more > hard.quantity()).then(|| (entry, [more, used, hard.quantity()])));
            }
        }
        if exceeded.is_empty() {
            return Ok(grown);
        }
        let [more, used, hard] = [0, 1, 2].map(|column| {
            exceeded.iter().map(|(entry, row)| format!("{entry}={}", row[column])).collect::<Vec<_>>().join(",")
        });
        Err(format!("exceeded quota: {name}, requested: {more}, used: {used}, limited: {hard}"))
    }

    /// The quota with this write charged to it, if there is still room.
    fn amend(&self, quotas: &Resource, record: &Record) -> Option<Payload> {
        ledger::amend(quotas, record, "kube-apiserver", self.now, |quota| {
            let mut status = quota["status"].clone();
            status.entry("used").make_object().extend(self.charge(quota).ok()?);
            Some(status)
        })
    }
}
