//! Lets a caller learn that a computation is long while it is still running.
//!
//! Whatever an input can make long, such as parsing, patching or CEL, announces its work with [`spend`]. A step is a few
//! nanoseconds: a byte parsed, or a value compared. Nothing is refused here; each computation has a limit of its own.

use std::cell::Cell;

thread_local! {
    static STEPS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
    static ALARM: Cell<Alarm> = const { Cell::new(Alarm { every: usize::MAX, ring: || {} }) };
}

/// A function to call each time that so many steps have been spent.
#[derive(Clone, Copy)]
pub struct Alarm {
    /// The number of steps.
    pub every: usize,
    /// Called on the computation's thread, in the middle of it.
    pub ring: fn(),
}

/// Announces work, if possible before doing it.
#[inline]
pub fn spend(steps: usize) {
    match STEPS_LEFT.get().checked_sub(steps) {
        Some(left) => STEPS_LEFT.set(left),
        None => ring(),
    }
}

#[cold]
fn ring() {
    let alarm = ALARM.get();
    STEPS_LEFT.set(alarm.every);
    (alarm.ring)();
}

/// Runs `work` under an alarm, which takes the place of any other meanwhile.
pub fn watch<T>(alarm: Alarm, work: impl FnOnce() -> T) -> T {
    let _outer = Outer { steps_left: STEPS_LEFT.replace(alarm.every), alarm: ALARM.replace(alarm) };
    work()
}

/// Puts the earlier alarm back, after a panic too.
struct Outer {
    steps_left: usize,
    alarm: Alarm,
}

impl Drop for Outer {
    fn drop(&mut self) {
        STEPS_LEFT.set(self.steps_left);
        ALARM.set(self.alarm);
    }
}
