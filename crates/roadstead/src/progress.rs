//! A bar on a terminal, and a line for each change anywhere else.

use std::cell::RefCell;
use std::fmt::Display;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::terminal::{printable, say};

const COUNTED: &str = "{spinner} [{bar:24}] {pos}/{len} {elapsed} {wide_msg}";
const UNCOUNTED: &str = "{spinner} {elapsed} {wide_msg}";
const TICK: Duration = Duration::from_millis(120);

/// The bar is wiped when this is dropped.
pub enum Progress {
    Bar(ProgressBar),
    Lines { last: RefCell<String> },
}

impl Progress {
    pub fn new() -> Self {
        let bar = bar(None, UNCOUNTED);
        if bar.is_hidden() {
            return Self::Lines { last: RefCell::default() };
        }
        bar.enable_steady_tick(TICK);
        Self::Bar(bar)
    }

    /// `count` is how much is done, and of how much.
    pub fn show(&self, count: Option<(i64, i64)>, message: &str) {
        match self {
            Self::Bar(bar) => {
                let (done, total) = count.unwrap_or_default();
                bar.set_style(style(if count.is_some() { COUNTED } else { UNCOUNTED }));
                bar.set_length(total.unsigned_abs());
                bar.set_position(done.unsigned_abs());
                bar.set_message(printable(message));
            }
            Self::Lines { last } => {
                let line = count.map_or(message.into(), |(done, total)| format!("{done}/{total} {message}"));
                if last.replace(line.clone()) != line {
                    say(line);
                }
            }
        }
    }

    /// Prints a line that stays, about one of several things that is now done.
    pub fn finish_one(&self, done: usize, total: usize, line: impl Display) {
        match self {
            Self::Bar(bar) => {
                count(bar, done, total, "");
                bar.suspend(|| say(line));
            }
            Self::Lines { .. } => say(line),
        }
    }
}

/// A bar for bytes, which are too many for a line each: off a terminal it shows nothing.
pub fn bytes(total: u64) -> ProgressBar {
    bar(Some(total), "[{bar:24}] {bytes}/{total_bytes} {elapsed}")
}

/// A bar for many small items, which are too many for a line each: off a terminal it shows nothing.
pub fn items(total: u64, name: &'static str) -> ProgressBar {
    bar(Some(total), COUNTED).with_message(name)
}

/// A spinner for a command whose standard output a shell evaluates. Off a terminal it shows nothing.
pub fn on_standard_error() -> ProgressBar {
    let bar = bar(None, UNCOUNTED);
    bar.set_draw_target(ProgressDrawTarget::stderr());
    if !bar.is_hidden() {
        bar.enable_steady_tick(TICK);
    }
    bar
}

/// Makes a spinner a bar, which shows how much is done and of how much.
pub fn count(bar: &ProgressBar, done: usize, total: usize, message: &str) {
    bar.set_style(style(COUNTED));
    bar.set_length(total as u64);
    bar.set_position(done as u64);
    bar.set_message(printable(message));
}

fn bar(total: Option<u64>, template: &str) -> ProgressBar {
    let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::stdout());
    bar.with_style(style(template)).with_finish(ProgressFinish::AndClear)
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("=> ")
}
