//! What evaluation may spend. Whatever takes time or memory is paid for, so the budget bounds both.

use super::error::{EvalError, Outcome, fail};
use crate::effort;

/// A unit buys ten steps, each a byte copied or a value compared.
const STEPS_PER_UNIT: u64 = 10;
/// How many bytes are merely read in a step.
const BYTES_READ_PER_STEP: usize = 32;
/// Effort is announced in lots of this many steps, as one step is too small to be worth it.
const STEPS_PER_LOT: u64 = 4096;
/// The effort of beginning a run, in steps.
const STEPS_PER_RUN: u64 = 32;
/// How deep evaluation may recurse, through all the composite variables that need each other.
const MAX_DEPTH: usize = 256;

/// The cost, on Kubernetes' scale, that several runs share.
#[derive(Clone, Debug)]
pub struct Budget {
    remaining: u64,
}

impl Budget {
    /// The most that one run may cost.
    pub const CALL: u64 = 1_000_000;
    /// For all the rules of a custom resource, or all the validations of a policy's binding.
    pub const REQUEST: u64 = 10_000_000;
    /// For all the match conditions of a webhook or a policy.
    pub const MATCH_CONDITIONS: u64 = 2_500_000;

    /// A budget of so many units.
    pub const fn new(units: u64) -> Self {
        Self { remaining: units }
    }

    /// The units that are left.
    pub fn remaining(&self) -> u64 {
        self.remaining
    }

    pub(super) fn metered<T>(&mut self, run: impl FnOnce(&mut Meter) -> Outcome<T>) -> Outcome<T> {
        let total = self.remaining.saturating_mul(STEPS_PER_UNIT);
        let mut meter =
            Meter { spent: 0, announced: 0, limit: total.min(Self::CALL * STEPS_PER_UNIT), total, depth: 0 };
        let outcome = run(&mut meter);
        meter.announce(STEPS_PER_RUN);
        self.remaining = self.remaining.saturating_sub(meter.spent.div_ceil(STEPS_PER_UNIT));
        outcome
    }
}

/// Counts the steps of one run.
pub(super) struct Meter {
    spent: u64,
    announced: u64,
    limit: u64,
    total: u64,
    depth: usize,
}

impl Meter {
    pub fn spend(&mut self, units: u64) -> Outcome<()> {
        self.take(units.saturating_mul(STEPS_PER_UNIT))
    }

    pub fn step(&mut self, steps: usize) -> Outcome<()> {
        self.take(steps as u64)
    }

    pub fn read(&mut self, bytes: usize) -> Outcome<()> {
        self.step(bytes / BYTES_READ_PER_STEP)
    }

    fn take(&mut self, steps: u64) -> Outcome<()> {
        self.spent = self.spent.saturating_add(steps);
        if self.spent <= self.limit {
            if self.spent >= self.announced + STEPS_PER_LOT {
                self.announce(0);
            }
            return Ok(());
        }
        self.spent = self.limit;
        Err(if self.limit == self.total { EvalError::BudgetExhausted } else { EvalError::CostLimit })
    }

    fn announce(&mut self, further_steps: u64) {
        effort::spend((self.spent.saturating_sub(self.announced) + further_steps) as usize);
        self.announced = self.spent;
    }

    /// Runs a composite variable, which has a limit of its own within the budget.
    pub fn apart<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let (spent, limit) = (self.spent, self.limit);
        self.limit = self.total.min(spent.saturating_add(Budget::CALL * STEPS_PER_UNIT));
        let outcome = run(self);
        self.limit = self.total.min(limit.saturating_add(self.spent - spent));
        outcome
    }

    pub fn descend(&mut self) -> Outcome<()> {
        if self.depth == MAX_DEPTH {
            return fail("the expression and the variables that it needs are nested too deeply");
        }
        self.depth += 1;
        Ok(())
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }
}
