//! The methods that put an authorization check together, and those of its decision.

use super::cost::{Cost, UNIT};
use super::{Function, function, opaque};
use crate::cel::access::{Access, PendingCheck};
use crate::cel::budget::Meter;
use crate::cel::error::{EvalError, EvalResult, fail};
use crate::cel::eval::{Opaque, Val};
use crate::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use crate::{Str, User};

/// The cost of an authorization check: so high that an expression can make two and no more.
const CHECK: Cost = Cost::Fixed(350_000);

/// A method that takes a check from one type to another by setting a part of it.
macro_rules! step {
    ($from:literal, $name:literal, $part:ident, $to:literal) => {
        step!($from, $name, $part, $to, UNIT)
    };
    ($from:literal, $name:literal, $part:ident, $to:literal, $cost:expr) => {
        function(concat!($from, " ", $name, "(string) ", $to), $cost, |args, meter| {
            let mut question = copy(&args[0], $from, meter)?;
            question.access.$part = text(&args[1], meter)?;
            Ok(Opaque::Check($to, question).into())
        })
    };
}

pub(super) const FUNCTIONS: &[Function] = &[
    step!("Authorizer", "group", group, "GroupCheck"),
    step!("GroupCheck", "resource", resource, "ResourceCheck"),
    step!("ResourceCheck", "subresource", subresource, "ResourceCheck"),
    step!("ResourceCheck", "namespace", namespace, "ResourceCheck"),
    step!("ResourceCheck", "name", name, "ResourceCheck"),
    step!("ResourceCheck", "fieldSelector", field_selector, "ResourceCheck", Cost::Selector),
    step!("ResourceCheck", "labelSelector", label_selector, "ResourceCheck", Cost::Selector),
    function("Authorizer path(string) PathCheck", UNIT, |args, meter| {
        let mut question = copy(&args[0], "Authorizer", meter)?;
        let path = text(&args[1], meter)?;
        if path.trim().is_empty() {
            return fail("path must not be empty");
        }
        question.access.path = Some(path);
        Ok(Opaque::Check("PathCheck", question).into())
    }),
    function("Authorizer serviceAccount(string, string) Authorizer", UNIT, |args, meter| {
        let mut question = copy(&args[0], "Authorizer", meter)?;
        let namespace = args[1].str()?;
        let name = args[2].str()?;
        if !DNS_SUBDOMAIN.accepts(name) {
            return fail("Invalid service account name");
        }
        if !DNS_LABEL.accepts(namespace) {
            return fail("Invalid service account namespace");
        }
        let groups = ["system:serviceaccounts", &format!("system:serviceaccounts:{namespace}")];
        question.service_account = Some(User::new(&format!("system:serviceaccount:{namespace}:{name}"), &groups));
        Ok(Opaque::Check("Authorizer", question).into())
    }),
    function("T check(string) Decision for PathCheck ResourceCheck", CHECK, |args, _| {
        let Opaque::Check(stage @ ("PathCheck" | "ResourceCheck"), question) = args[0].opaque()? else {
            return Err(EvalError::NoSuchOverload);
        };
        if *stage == "ResourceCheck" && question.access.resource.trim().is_empty() {
            return fail("resource must not be empty");
        }
        let user = question.service_account.as_ref().unwrap_or(question.user);
        Ok(Opaque::Decision(question.authorizer.check(user, args[1].str()?, &question.access)).into())
    }),
    function("Decision allowed() bool", UNIT, |args, _| Ok(opaque!(args[0], Decision).allowed.into())),
    function("Decision errored() bool", UNIT, |args, _| Ok(opaque!(args[0], Decision).error.is_some().into())),
    function("Decision reason() string", UNIT, |args, meter| give(&opaque!(args[0], Decision).reason, meter)),
    function("Decision error() string", UNIT, |args, meter| {
        give(opaque!(args[0], Decision).error.as_deref().unwrap_or_default(), meter)
    }),
];

fn copy<'a>(check: &Val<'a>, stage: &str, meter: &mut Meter) -> EvalResult<Box<PendingCheck<'a>>> {
    match check.opaque()? {
        Opaque::Check(reached, question) if *reached == stage => {
            let Access { group, resource, subresource, namespace, name, field_selector, label_selector, .. } =
                &question.access;
            let parts = [group, resource, subresource, namespace, name, field_selector, label_selector];
            meter.step(size_of::<PendingCheck<'_>>() + parts.iter().map(|part| part.len()).sum::<usize>())?;
            Ok(question.clone())
        }
        _ => Err(EvalError::NoSuchOverload),
    }
}

fn text(argument: &Val<'_>, meter: &mut Meter) -> EvalResult<Str> {
    meter.step(argument.size())?;
    Ok(argument.str()?.into())
}

fn give<'a>(text: &str, meter: &mut Meter) -> EvalResult<Val<'a>> {
    meter.step(text.len())?;
    Ok(Val::text(text))
}
