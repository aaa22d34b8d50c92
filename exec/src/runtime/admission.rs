//! Decides which queries may start.
//!
//! Large queries take turns, since each would else spill for the others. The next turn goes to the user who holds the least.
//! A user who holds nothing need not wait for one who has filled every slot: for that, the slots are overbooked.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::usage::{Usage, Wait};

/// This many large queries run their stages at once.
pub const LARGE_QUERIES: usize = 4;
/// Memory is counted in parts of this many to the limit. A query that needs less than one never waits for a slot.
const UNITS: usize = 1024;
const OVERBOOKED_UNITS: usize = 2 * UNITS;

#[derive(Default)]
pub struct Admission(Mutex<State>);

#[derive(Default)]
struct State {
    /// In the order of arrival.
    waiting: Vec<Request>,
    /// By the address of each tenant that holds any.
    held: HashMap<usize, Share>,
    units: usize,
}

#[derive(Clone, Copy, Default)]
struct Share {
    queries: usize,
    units: usize,
}

struct Request {
    usage: Arc<Usage>,
    units: usize,
    granted: oneshot::Sender<Turn>,
}

/// A query counts as running for as long as this lives.
pub struct Turn {
    admission: Arc<Admission>,
    usage: Arc<Usage>,
    units: usize,
}

impl Admission {
    /// Waits for the turn of a query that expects to collect this `share` of the memory limit.
    pub async fn admit(self: &Arc<Self>, usage: &Arc<Usage>, share: f64) -> Turn {
        let units = ((share * UNITS as f64) as usize).min(UNITS / LARGE_QUERIES);
        // Declared first, so that it runs when the request has been given up, which may have held back others.
        let _reconsider = Reconsider(self);
        let (granted, mut turn) = oneshot::channel();
        self.change(|state| state.waiting.push(Request { usage: usage.clone(), units, granted }));
        if let Ok(turn) = turn.try_recv() {
            return turn;
        }
        let _waiting = usage.wait(Wait::LargeQuerySlot);
        // This notes what it waits for.
        self.change(|_| {});
        (&mut turn).await.expect("a request is kept until it is granted")
    }

    fn change(self: &Arc<Self>, edit: impl FnOnce(&mut State)) {
        let mut granted = Vec::new();
        {
            let mut state = self.0.lock();
            edit(&mut state);
            state.waiting.retain(|request| !request.granted.is_closed());
            while let Some(next) = state.next() {
                let request = state.waiting.remove(next);
                let share = state.held.entry(request.usage.tenant_id()).or_default();
                *share = Share { queries: share.queries + 1, units: share.units + request.units };
                state.units += request.units;
                granted.push(request);
            }
        }
        for Request { usage, units, granted } in granted {
            let _ = granted.send(Turn { admission: self.clone(), usage, units });
        }
    }
}

struct Reconsider<'a>(&'a Arc<Admission>);

impl Drop for Reconsider<'_> {
    fn drop(&mut self) {
        self.0.change(|_| {});
    }
}

impl State {
    fn share_of(&self, request: &Request) -> Share {
        self.held.get(&request.usage.tenant_id()).copied().unwrap_or_default()
    }

    /// A request that may be granted.
    fn next(&self) -> Option<usize> {
        let mut first_in_line: Option<(usize, usize)> = None;
        for (number, request) in self.waiting.iter().enumerate() {
            let share = self.share_of(request);
            if request.usage.caps.running_queries.is_some_and(|cap| share.queries >= cap) {
                request.usage.change_wait(Wait::UserSlot);
                continue;
            } else if request.units == 0 {
                return Some(number);
            }
            request.usage.change_wait(Wait::LargeQuerySlot);
            first_in_line = Some(first_in_line.unwrap_or((usize::MAX, 0)).min((share.units, number)));
        }
        let (held, number) = first_in_line?;
        (self.units + self.waiting[number].units <= if held == 0 { OVERBOOKED_UNITS } else { UNITS }).then_some(number)
    }

    fn give_back(&mut self, tenant: usize, returned: Share) {
        let share = self.held.get_mut(&tenant).expect("its turn is counted");
        *share = Share { queries: share.queries - returned.queries, units: share.units - returned.units };
        if share.queries == 0 {
            self.held.remove(&tenant);
        }
        self.units -= returned.units;
    }
}

impl Turn {
    /// Gives back its slot among the large queries.
    pub fn end_stages(&mut self) {
        let returned = Share { queries: 0, units: std::mem::take(&mut self.units) };
        if returned.units > 0 {
            self.admission.change(|state| state.give_back(self.usage.tenant_id(), returned));
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let returned = Share { queries: 1, units: self.units };
        self.admission.change(|state| state.give_back(self.usage.tenant_id(), returned));
    }
}
