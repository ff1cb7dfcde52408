//! Waiting for many objects under one deadline.
//!
//! Each open `?waitFor=` counts as a watch on the server, so the objects take turns at a few of them. A turn that runs out
//! says what is still missing, and that is the progress.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use roadstead_kinds::settled::Goal;
use tokio::time::{Instant, sleep_until, timeout};

use super::follow::{Ending, PAUSE, Waiter};
use super::subject::NamedObject;
use crate::client::ServerConnection;
use crate::progress::Progress;

const TURNS_AT_ONCE: usize = 64;

/// How long a turn lasts while others wait for theirs, and how long it may grow while none do.
const SHORTEST_TURN: Duration = Duration::from_secs(1);
const LONGEST_TURN: Duration = Duration::from_secs(5);

/// The last look ends once the server has been silent for this long.
const SILENCE: Duration = Duration::from_secs(5);

/// How many objects that are late are named.
const MAX_NAMED: usize = 50;

#[derive(Clone)]
pub struct Awaited {
    subject: NamedObject,
    /// A valid value of `waitFor`.
    goal: String,
    /// The object that was found under the name. Empty until it is known.
    pub uid: String,
    /// Whether a selector has chosen it. Its deletion is then no failure.
    is_selected: bool,
    /// How long its next turn lasts.
    patience: Duration,
    /// What it lacked at its last turn.
    missing: String,
}

impl Awaited {
    pub fn named(subject: NamedObject, goal: &str) -> Self {
        let missing = "the server has not answered".into();
        Self { subject, goal: goal.into(), uid: String::new(), is_selected: false, patience: Duration::ZERO, missing }
    }

    pub fn selected(subject: NamedObject, goal: &str, uid: &str) -> Self {
        Self { uid: uid.into(), is_selected: true, ..Self::named(subject, goal) }
    }
}

#[derive(Default)]
pub struct Outcome {
    /// The objects that have met their goal.
    pub met_uids: Vec<String>,
    /// How many selected objects were deleted first.
    pub vanished: usize,
    /// A sentence for each object that has failed.
    pub failures: Vec<String>,
    /// A sentence for each object that was still on its way at the end.
    pub late: Vec<String>,
}

impl Outcome {
    /// Why the wait has not succeeded. After a failure, what else is unfinished is of no interest.
    pub fn complaints(&self) -> Vec<String> {
        let all = if self.failures.is_empty() { &self.late } else { &self.failures };
        let mut named: Vec<_> = all.iter().take(MAX_NAMED).cloned().collect();
        if all.len() > MAX_NAMED {
            named.push(format!("and {} more", all.len() - MAX_NAMED));
        }
        named
    }
}

/// How one turn has ended.
enum Turn {
    Met(String),
    Vanished,
    Failed(String),
    Missing(String),
}

pub struct Crowd<'a> {
    connection: &'a ServerConnection,
    progress: Progress,
}

impl<'a> Crowd<'a> {
    pub fn new(connection: &'a ServerConnection) -> Self {
        Self { connection, progress: Progress::new() }
    }

    /// Waits until every object has met its goal, one has failed, or the time is up. Each one that gets there is printed.
    pub async fn wait(self, mut awaited: Vec<Awaited>, deadline: Instant) -> Outcome {
        let mut seen = HashSet::new();
        awaited.retain(|it| seen.insert(it.subject.path()));
        let mut tally = Tally { open: awaited.iter().map(|_| true).collect(), awaited, outcome: Outcome::default() };

        self.take_turns(&mut tally, deadline).await;
        self.look_once(&mut tally).await;

        let Tally { awaited, open, mut outcome } = tally;
        let late = awaited.iter().zip(open).filter(|(_, is_open)| *is_open);
        outcome.late = late.map(|(it, _)| format!("{} timed out: {}", it.subject, it.missing)).collect();
        outcome
    }

    async fn take_turns(&self, tally: &mut Tally, deadline: Instant) {
        let mut queue: VecDeque<_> = (0..tally.awaited.len()).collect();
        let mut turns = FuturesUnordered::new();
        while Instant::now() < deadline && tally.outcome.failures.is_empty() {
            while turns.len() < TURNS_AT_ONCE
                && let Some(index) = queue.pop_front()
            {
                turns.push(self.turn(index, tally.awaited[index].clone()));
            }

            let next = tokio::select! {
                next = turns.next() => next,
                () = sleep_until(deadline) => None,
            };
            let Some((index, uid, turn)) = next else { return };
            if tally.note(index, uid, turn, &self.progress) {
                let longest = if queue.is_empty() { LONGEST_TURN } else { SHORTEST_TURN };
                let patience = &mut tally.awaited[index].patience;
                *patience = (*patience * 2).clamp(SHORTEST_TURN, longest);
                queue.push_back(index);
            }
        }
    }

    /// Asks about each open object as it is now, so that the outcome has all that are late or have failed, and why.
    async fn look_once(&self, tally: &mut Tally) {
        let open = tally.awaited.iter().enumerate().filter(|(index, _)| tally.open[*index]);
        let looks = open.map(|(index, it)| (index, Awaited { patience: Duration::ZERO, ..it.clone() }));
        let looks = futures_util::stream::iter(looks.collect::<Vec<_>>());
        let mut turns = looks.map(|(index, awaited)| self.turn(index, awaited)).buffer_unordered(TURNS_AT_ONCE);
        while let Ok(Some((index, uid, turn))) = timeout(SILENCE, turns.next()).await {
            tally.note(index, uid, turn, &self.progress);
        }
    }

    async fn turn(&self, index: usize, mut awaited: Awaited) -> (usize, String, Turn) {
        let started = Instant::now();
        let turn = self.ask(&mut awaited).await;
        // A server that is away, or does not know `waitFor`, answers at once.
        if matches!(turn, Turn::Missing(_)) && !awaited.patience.is_zero() {
            sleep_until(started + PAUSE).await;
        }
        (index, awaited.uid, turn)
    }

    async fn ask(&self, awaited: &mut Awaited) -> Turn {
        // The server holds to one object only for a turn. Between two, a StatefulSet's pod may get its successor.
        if awaited.goal.parse() == Ok(Goal::Deleted)
            && let Ok(object) = self.connection.api.get(&awaited.subject.path()).await
        {
            if awaited.uid.is_empty() {
                awaited.uid = object.uid().into();
            } else if awaited.uid != object.uid() {
                return Turn::Met("is gone".into());
            }
        }

        let waiter = Waiter::new(self.connection, &awaited.subject, &awaited.goal, None);
        match waiter.ask(awaited.patience).await {
            Ending::Met(message) => Turn::Met(message),
            Ending::Undecided(message) => Turn::Missing(what_is_missing(&message).into()),
            Ending::Failed(_) if awaited.is_selected && self.has_vanished(awaited).await => Turn::Vanished,
            Ending::Failed(message) | Ending::Expired(message) => Turn::Failed(message),
        }
    }

    async fn has_vanished(&self, awaited: &Awaited) -> bool {
        match self.connection.api.get(&awaited.subject.path()).await {
            Ok(object) => object.uid() != awaited.uid || object.is_deleting(),
            Err(error) => error.code() == Some(404) && awaited.goal.parse() != Ok(Goal::Deleted),
        }
    }
}

/// The end of a message such as `pods "a" timed out after 5s: it is not scheduled`. The time is only that of one turn.
fn what_is_missing(message: &str) -> &str {
    let rest = message.split_once(" timed out").and_then(|(_, rest)| rest.split_once(": "));
    rest.map_or(message, |(_, missing)| missing)
}

struct Tally {
    awaited: Vec<Awaited>,
    /// For each of them, whether it is undecided.
    open: Vec<bool>,
    outcome: Outcome,
}

impl Tally {
    /// Takes in how a turn has ended. Returns whether the object needs another.
    fn note(&mut self, index: usize, uid: String, turn: Turn, progress: &Progress) -> bool {
        let total = self.awaited.len();
        let awaited = &mut self.awaited[index];
        awaited.uid = uid;
        self.open[index] = matches!(turn, Turn::Missing(_));
        match turn {
            Turn::Met(message) => {
                self.outcome.met_uids.push(awaited.uid.clone());
                progress.finish_one(self.outcome.met_uids.len(), total, format_args!("{} {message}", awaited.subject));
            }
            Turn::Vanished => self.outcome.vanished += 1,
            Turn::Failed(message) => self.outcome.failures.push(format!("{}: {message}", awaited.subject)),
            Turn::Missing(missing) if missing == awaited.missing => {}
            Turn::Missing(missing) => {
                let count = (self.outcome.met_uids.len() as i64, total as i64);
                progress.show(Some(count), &format!("{}: {missing}", awaited.subject));
                awaited.missing = missing;
            }
        }
        self.open[index]
    }
}
