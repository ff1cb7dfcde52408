//! Paths such as `self.a[0].?b`, which Kubernetes follows and prices as a whole.

use super::{Evaluator, Val};
use crate::Release;
use crate::cel::budget::Meter;
use crate::cel::error::{EvalResult, NO_SUCH_INDEX, NO_SUCH_KEY, fail};
use crate::cel::node::{Binding, ExprNode, Lookup, MemberAccess};

/// A path such as `self.a[0]` costs 1 beside its steps, unless it starts with a choice or is a test of presence.
pub(super) fn cost_of_start(node: &ExprNode) -> u64 {
    match node {
        ExprNode::Variable(_) | ExprNode::Local(_) => 1,
        ExprNode::Composite(lookup, _) => u64::from(*lookup != Lookup::Presence),
        ExprNode::Member(member) if member.lookup != Lookup::Presence => {
            let mut start = &member.holder;
            while let ExprNode::Member(member) = start {
                start = &member.holder;
            }
            u64::from(!matches!(
                start,
                ExprNode::Conditional(_) | ExprNode::Bind(Binding::OptMap | Binding::OptFlatMap, _)
            ))
        }
        _ => 0,
    }
}

/// Where a path has led so far.
enum Reached<'a> {
    Value(Val<'a>),
    /// The path has had a `?`, or started from an optional, so a step that finds nothing is no error.
    Maybe(Option<Val<'a>>),
}

impl<'a, 'b: 'a> Evaluator<'_, 'a, 'b> {
    pub(super) fn member(&mut self, member: &'a MemberAccess, meter: &mut Meter) -> EvalResult<Val<'a>> {
        match self.take_step(member, meter)? {
            Reached::Value(value) => Ok(value),
            Reached::Maybe(found) if member.lookup == Lookup::Presence => Ok(found.is_some().into()),
            Reached::Maybe(found) => Val::optional(found),
        }
    }

    /// Only at its start does a path look into an optional. One that lies on the way, as in `variables.a.b`, has no fields.
    fn reach(&mut self, node: &'a ExprNode, meter: &mut Meter) -> EvalResult<Reached<'a>> {
        match node {
            ExprNode::Member(member) if member.lookup != Lookup::Presence => {
                meter.descend()?;
                let reached = self.take_step(member, meter);
                meter.ascend();
                reached
            }
            ExprNode::Composite(Lookup::Required, _) => self.follow(node, meter).map(Reached::Value),
            _ => Ok(match self.follow(node, meter)? {
                Val::Optional(value) if meter.since(Release::V1_37) => {
                    Reached::Maybe(value.map(|value| value.inner.clone()))
                }
                // Before 1.37, Kubernetes forgets the schema of what is in that optional.
                Val::Optional(value) => Reached::Maybe(value.map(|value| value.inner.clone().without_schema())),
                value => Reached::Value(value),
            }),
        }
    }

    fn take_step(&mut self, member: &'a MemberAccess, meter: &mut Meter) -> EvalResult<Reached<'a>> {
        let (holder, is_optional) = match self.reach(&member.holder, meter)? {
            Reached::Value(holder) => (holder, member.lookup == Lookup::Optional),
            Reached::Maybe(Some(holder)) => (holder, true),
            nothing => return Ok(nothing),
        };
        let key = self.follow(&member.key, meter);
        if is_optional {
            let found = holder.member(&key?, meter)?;
            meter.charge(found.is_some().into())?;
            return Ok(Reached::Maybe(found));
        }
        meter.charge(1)?;
        look_up(member.lookup, &holder, &key?, meter).map(Reached::Value)
    }
}

fn look_up<'a>(lookup: Lookup, holder: &Val<'a>, key: &Val<'a>, meter: &mut Meter) -> EvalResult<Val<'a>> {
    match holder.member(key, meter)? {
        found if lookup == Lookup::Presence => Ok(found.is_some().into()),
        Some(found) => Ok(found),
        None => {
            meter.step(key.size())?;
            let what = if holder.list_kind().is_some() { NO_SUCH_INDEX } else { NO_SUCH_KEY };
            fail(format_args!("{what}: {}", key.spell()?))
        }
    }
}
