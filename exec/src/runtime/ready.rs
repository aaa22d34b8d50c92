//! The tasks that wait for a worker. The user who has had the least time goes first.
//!
//! A user's own tasks go by arrival, but each is put back by a share of the time that its query has had. So a short query
//! overtakes long ones, and a stream of short ones cannot starve them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::usage::Tenant;

/// How far a user who has been idle may be behind the others. Within it, a short query runs as if it were alone.
const CREDIT_NANOS: u64 = 1_000_000_000;

const DELAY_SHARE: u64 = 4;
const LONGEST_DELAY_NANOS: u64 = 32_000_000;

/// By the time at which a task is due, then by arrival.
type Queue<T> = BTreeMap<(u64, u64), T>;

pub struct Ready<T> {
    /// None is empty.
    users: Vec<(Arc<Tenant>, Queue<T>)>,
    arrivals: u64,
    began: Instant,
    /// The most time that any user had when they went first.
    clock: u64,
}

impl<T> Default for Ready<T> {
    fn default() -> Self {
        Ready { users: Vec::new(), arrivals: 0, began: Instant::now(), clock: 0 }
    }
}

impl<T> Ready<T> {
    pub fn is_empty(&self) -> bool {
        self.users.is_empty()
    }

    /// A task without a time is due before all others of its user.
    pub fn push(&mut self, tenant: &Arc<Tenant>, query_nanos: Option<u64>, task: T) {
        let user = self.users.iter().position(|(known, _)| Arc::ptr_eq(known, tenant)).unwrap_or_else(|| {
            tenant.used_nanos.fetch_max(self.clock.saturating_sub(CREDIT_NANOS), Relaxed);
            self.users.push((tenant.clone(), BTreeMap::new()));
            self.users.len() - 1
        });
        self.arrivals += 1;
        let due = |used: u64| self.began.elapsed().as_nanos() as u64 + LONGEST_DELAY_NANOS.min(used / DELAY_SHARE);
        self.users[user].1.insert((query_nanos.map_or(0, due), self.arrivals), task);
    }

    pub fn pop(&mut self) -> Option<T> {
        let times = self.users.iter().map(|(tenant, _)| tenant.used_nanos.load(Relaxed));
        let (time, user) = times.zip(0..).min()?;
        self.clock = self.clock.max(time);
        let first = self.users[user].1.pop_first();
        self.users.retain(|(_, tasks)| !tasks.is_empty());
        first.map(|(_, task)| task)
    }

    pub fn any(&self, test: impl Fn(&T) -> bool) -> bool {
        self.users.iter().any(|(_, tasks)| tasks.values().any(&test))
    }

    pub fn pop_where(&mut self, test: impl Fn(&T) -> bool) -> Option<T> {
        let found = self.users.iter_mut().find_map(|(_, tasks)| tasks.extract_if(.., |_, task| test(task)).next());
        self.users.retain(|(_, tasks)| !tasks.is_empty());
        found.map(|(_, task)| task)
    }

    /// Puts these tasks before the others of their user.
    pub fn promote(&mut self, test: impl Fn(&T) -> bool) {
        for (_, tasks) in &mut self.users {
            let promoted: Vec<_> = tasks.extract_if(.., |_, task| test(task)).collect();
            tasks.extend(promoted.into_iter().map(|((_, arrival), task)| ((0, arrival), task)));
        }
    }
}
