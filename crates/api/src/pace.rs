//! Keeps long computations off the threads that serve I/O, at no cost to short ones.
//!
//! Nobody can tell beforehand that a write will meet a heavy CEL rule. So every request begins on one of the runtime's
//! threads, and its [effort] is counted. After about a millisecond the thread hands its sockets and its other tasks to a
//! new one, and finishes the computation *aside*.

use std::cell::Cell;
use std::future::poll_fn;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use parking_lot::Mutex;
use roadstead_model::effort::{self, Alarm};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::task::block_in_place;

/// A poll's work is counted in ticks of this many steps.
const TICK: usize = 8 * 1024;

/// How many ticks one poll may take before it goes aside.
const ALLOWANCE: u32 = 32;

/// How many computations may run aside before the work of every class waits. Each takes one of the runtime's 512 spare
/// threads.
const MAX_ASIDE: usize = 64;

/// How often a poll offers its thread's tasks to another, and how long it waits each time for them to be taken.
const OFFERS: u32 = 3;
const OFFER_TIMEOUT: Duration = Duration::from_millis(20);

static ASIDE: Mutex<Aside> = Mutex::new(Aside { running: Vec::new(), waiting: Vec::new() });

/// The length of `ASIDE.running`, so that no lock is taken while there is none.
static RUNNING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static CURRENT: Cell<PollState> = const { Cell::new(PollState { class: None, ticks: 0, gives_way: false }) };
}

struct Aside {
    running: Vec<Option<WorkClass>>,
    waiting: Vec<Waker>,
}

/// The state of the poll that a thread is running.
#[derive(Clone, Copy)]
struct PollState {
    class: Option<WorkClass>,
    ticks: u32,
    /// Whether it offers its core at every tick.
    gives_way: bool,
}

impl PollState {
    fn is_aside(self) -> bool {
        self.ticks >= ALLOWANCE
    }

    /// How many ticks lie between two alarms. However much work is announced at once, that rings only one, so it must
    /// stand for a whole allowance unless the poll has handed its tasks over already.
    fn ticks_per_alarm(self) -> u32 {
        if self.gives_way { 1 } else { ALLOWANCE }
    }
}

/// A class of work that is alike, such as one user's writes to one resource.
///
/// While a class has one computation running aside for each core, the rest of its work waits, and takes neither a
/// thread nor memory. Other classes go on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WorkClass(u64);

impl WorkClass {
    /// The class of all work that has these traits.
    pub fn of(traits: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        traits.hash(&mut hasher);
        Self(hasher.finish())
    }

    /// Makes one poll of a read or a stream.
    pub fn poll<T>(self, cx: &mut Context<'_>, poll: impl FnOnce(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        ready!(poll_room(Some(self), cx));
        counted(Some(self), || poll(cx)).0
    }

    /// Runs a read.
    pub async fn read<F: Future>(self, mut work: Pin<&mut F>) -> F::Output {
        poll_fn(|cx| self.poll(cx, |cx| work.as_mut().poll(cx))).await
    }

    /// Runs a write. Once it has proved long it stays aside, as much of what is done to a large tree is not counted.
    pub async fn write<F: Future>(self, mut work: Pin<&mut F>) -> F::Output {
        let mut is_long = false;
        poll_fn(|cx| {
            if is_long {
                // This write already holds its memory, so it goes before those of its class that have yet to begin.
                ready!(poll_room(None, cx));
                let _poll = Polling::begin(Some(self));
                CURRENT.set(PollState { ticks: OFFERS * ALLOWANCE, ..CURRENT.get() });
                enter(Some(self));
                return block_in_place(|| work.as_mut().poll(cx));
            }
            ready!(poll_room(Some(self), cx));
            let polled;
            (polled, is_long) = counted(Some(self), || work.as_mut().poll(cx));
            polled
        })
        .await
    }
}

/// Runs one of the server's own tasks, which belongs to no class and never waits for one.
pub(crate) fn background<F: Future>(task: F) -> impl Future<Output = F::Output> {
    let mut task = Box::pin(task);
    poll_fn(move |cx| counted(None, || task.as_mut().poll(cx)).0)
}

fn poll_room(class: Option<WorkClass>, cx: &Context<'_>) -> Poll<()> {
    if RUNNING.load(Ordering::Relaxed) == 0 {
        return Poll::Ready(());
    }
    let cores = Handle::current().metrics().num_workers();
    let mut aside = ASIDE.lock();
    let alike = aside.running.iter().filter(|running| class.is_some() && **running == class).count();
    if alike < cores && aside.running.len() < MAX_ASIDE {
        return Poll::Ready(());
    }
    aside.waiting.push(cx.waker().clone());
    Poll::Pending
}

/// Runs `work` while counting its effort, and also tells whether it went aside.
fn counted<T>(class: Option<WorkClass>, work: impl FnOnce() -> T) -> (T, bool) {
    let _poll = Polling::begin(class);
    let every = TICK * CURRENT.get().ticks_per_alarm() as usize;
    let outcome = effort::watch(Alarm { every, ring: tick }, work);
    (outcome, CURRENT.get().is_aside())
}

/// Makes a poll that is expected to be long, and that must rather be slow than delay others.
///
/// It first hands this thread's sockets and other tasks to another, and then offers its core several times a millisecond.
pub fn giving_way<T>(poll: impl FnOnce() -> T) -> T {
    if let Some(runtime) = runtime_with_spare_threads() {
        offer_tasks(&runtime);
    }
    let _poll = Polling::begin(CURRENT.get().class);
    CURRENT.set(PollState { gives_way: true, ..CURRENT.get() });
    poll()
}

fn runtime_with_spare_threads() -> Option<Handle> {
    Handle::try_current().ok().filter(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread)
}

fn tick() {
    let Some(runtime) = runtime_with_spare_threads() else { return };
    let ticks = CURRENT.get().ticks.saturating_add(CURRENT.get().ticks_per_alarm());
    let state = PollState { ticks, ..CURRENT.get() };
    CURRENT.set(state);
    if ticks == ALLOWANCE {
        enter(state.class);
    }

    if ticks.is_multiple_of(ALLOWANCE) && ticks <= OFFERS * ALLOWANCE {
        offer_tasks(&runtime);
    } else {
        // A thread that wakes on this core to serve I/O would wait milliseconds for the kernel's next slice.
        std::thread::yield_now();
    }
}

/// `block_in_place` offers this thread's tasks to another, and takes them back at its end only if none has begun on them.
/// So it waits here until a task that was queued among them has run. A third thread may have stolen that one, which is why
/// the offer is repeated.
fn offer_tasks(runtime: &Handle) {
    let (sender, has_run) = std::sync::mpsc::sync_channel(1);
    runtime.spawn(async move { sender.send(()) });
    block_in_place(|| has_run.recv_timeout(OFFER_TIMEOUT).ok());
}

fn enter(class: Option<WorkClass>) {
    let mut aside = ASIDE.lock();
    aside.running.push(class);
    RUNNING.store(aside.running.len(), Ordering::Relaxed);
}

fn leave(class: Option<WorkClass>) {
    let mut aside = ASIDE.lock();
    if let Some(position) = aside.running.iter().position(|running| *running == class) {
        aside.running.swap_remove(position);
    }
    RUNNING.store(aside.running.len(), Ordering::Relaxed);
    let waiting = std::mem::take(&mut aside.waiting);
    drop(aside);
    waiting.into_iter().for_each(Waker::wake);
}

/// A guard that lasts for one poll, which may be nested in another.
struct Polling {
    outer: PollState,
}

impl Polling {
    fn begin(class: Option<WorkClass>) -> Self {
        Self { outer: CURRENT.replace(PollState { class, ticks: 0, ..CURRENT.get() }) }
    }
}

impl Drop for Polling {
    fn drop(&mut self) {
        let ended = CURRENT.replace(self.outer);
        if ended.is_aside() {
            leave(ended.class);
        }
    }
}
