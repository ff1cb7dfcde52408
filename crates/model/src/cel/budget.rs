//! The limits on evaluation.
//!
//! *Cost* is Kubernetes' measure, and a run costs the same here as there. It says little about some work: comparing two
//! large objects costs 1. So *steps* are counted beside it, and they are what bounds time and memory.

use super::error::{EvalError, EvalResult, fail};
use crate::{Release, effort};

/// How many steps each unit of a budget allows. A step is a byte copied or a value compared.
const STEPS_PER_UNIT: u64 = 10;
/// How many bytes are merely read in a step.
const BYTES_READ_PER_STEP: usize = 32;
/// Effort is announced in lots of this many steps, as one step is too small to be worth it.
const STEPS_PER_LOT: u64 = 4096;
/// The effort of beginning a run, in steps.
const STEPS_PER_RUN: u64 = 32;
/// How deep evaluation may recurse, through all the composite variables that need each other.
const MAX_DEPTH: usize = 256;

/// The cost that several runs share.
#[derive(Clone, Debug)]
pub struct Budget {
    units: u64,
    steps: u64,
}

impl Budget {
    /// The most that one run may cost.
    pub const CALL: u64 = 1_000_000;
    /// The budget for all the rules of a custom resource, or all the validations of a policy's binding.
    pub const REQUEST: u64 = 10_000_000;
    /// The budget for all the match conditions of a webhook or a policy.
    pub const MATCH_CONDITIONS: u64 = 2_500_000;

    /// A budget of so many units.
    pub const fn new(units: u64) -> Self {
        Self { units, steps: units.saturating_mul(STEPS_PER_UNIT) }
    }

    /// The units that are left.
    pub fn remaining(&self) -> u64 {
        self.units
    }

    /// Adds units, but not beyond `most`. A long series of runs is so held to an average cost.
    pub fn replenish(&mut self, units: u64, most: u64) {
        let (added, full) = (Self::new(units), Self::new(most));
        self.units = self.units.saturating_add(added.units).min(full.units);
        self.steps = self.steps.saturating_add(added.steps).min(full.steps);
    }

    /// Pays for other work than a run. Returns whether enough was left.
    pub fn pay(&mut self, units: u64) -> bool {
        let is_enough = units <= self.units;
        self.units = self.units.saturating_sub(units);
        is_enough
    }

    pub(super) fn metered<T>(&mut self, run: impl FnOnce(&mut Meter) -> EvalResult<T>) -> EvalResult<T> {
        let mut meter = Meter {
            cost: Consumption::new(Self::CALL, self.units),
            steps: Consumption::new(Self::CALL * STEPS_PER_UNIT, self.steps),
            unannounced: STEPS_PER_RUN,
            depth: 0,
            release: Release::OLDEST,
        };
        let outcome = run(&mut meter);
        effort::spend(meter.unannounced as usize);
        self.units = self.units.saturating_sub(meter.cost.spent);
        self.steps = self.steps.saturating_sub(meter.steps.spent);
        outcome
    }
}

/// How much cost, or how many steps, a run has used.
struct Consumption {
    spent: u64,
    /// The part that the present expression has used, without the composite variables that it needed.
    own: u64,
    own_limit: u64,
    budget: u64,
}

impl Consumption {
    fn new(own_limit: u64, budget: u64) -> Self {
        Self { spent: 0, own: 0, own_limit, budget }
    }

    fn add(&mut self, amount: u64) -> EvalResult<()> {
        self.spent = self.spent.saturating_add(amount);
        self.own = self.own.saturating_add(amount);
        if self.spent > self.budget {
            Err(EvalError::BudgetExhausted)
        } else if self.own > self.own_limit {
            Err(EvalError::CostLimit)
        } else {
            Ok(())
        }
    }
}

/// Measures one run.
pub(super) struct Meter {
    cost: Consumption,
    steps: Consumption,
    unannounced: u64,
    depth: usize,
    release: Release,
}

impl Meter {
    /// Has the run follow a release other than the oldest.
    pub fn follow(&mut self, release: Release) {
        self.release = release;
    }

    /// The release that the run follows.
    pub fn release(&self) -> Release {
        self.release
    }

    /// Whether the run follows this release or a later one.
    pub fn since(&self, release: Release) -> bool {
        self.release >= release
    }

    /// Adds to the cost what Kubernetes would.
    pub fn charge(&mut self, units: u64) -> EvalResult<()> {
        self.cost.add(units)?;
        self.announce(units * STEPS_PER_UNIT);
        Ok(())
    }

    /// The cost so far.
    pub fn charged(&self) -> u64 {
        self.cost.own
    }

    /// Counts the steps for work of this many units of cost, where Kubernetes charges nothing.
    pub fn spend(&mut self, units: u64) -> EvalResult<()> {
        self.take(units.saturating_mul(STEPS_PER_UNIT))
    }

    pub fn step(&mut self, steps: usize) -> EvalResult<()> {
        self.take(steps as u64)
    }

    pub fn read(&mut self, bytes: usize) -> EvalResult<()> {
        self.step(bytes / BYTES_READ_PER_STEP)
    }

    fn take(&mut self, steps: u64) -> EvalResult<()> {
        // Steps are counted before they are taken, so those beyond the limit never are.
        let within_limit = steps.min(self.steps.own_limit.saturating_sub(self.steps.own) + 1);
        self.steps.add(within_limit)?;
        self.announce(steps);
        Ok(())
    }

    fn announce(&mut self, steps: u64) {
        self.unannounced += steps;
        if self.unannounced >= STEPS_PER_LOT {
            effort::spend(std::mem::take(&mut self.unannounced) as usize);
        }
    }

    /// Runs a composite variable, which has limits of its own within the budget.
    pub fn apart<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (std::mem::take(&mut self.cost.own), std::mem::take(&mut self.steps.own));
        let outcome = run(self);
        (self.cost.own, self.steps.own) = outer;
        outcome
    }

    pub fn descend(&mut self) -> EvalResult<()> {
        if self.depth == MAX_DEPTH {
            return fail("the expression and the variables that it needs are nested too deeply");
        }
        self.step(1)?;
        self.depth += 1;
        Ok(())
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }
}
