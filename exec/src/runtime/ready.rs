//! The tasks that wait for a worker. The user who has had the least time goes first, and of that user's queries, likewise.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::usage::Tenant;

/// How far a user who has been idle may be behind the others. Within it, a short query runs as if it were alone.
const CREDIT_NANOS: u64 = 100_000_000;

pub struct Ready<T> {
    /// None is empty. Each is by the time that a task's query has used, then by arrival.
    users: Vec<(Arc<Tenant>, BTreeMap<(u64, u64), T>)>,
    arrivals: u64,
    /// The most time that any user had when they went first.
    clock: u64,
}

impl<T> Default for Ready<T> {
    fn default() -> Self {
        Ready { users: Vec::new(), arrivals: 0, clock: 0 }
    }
}

impl<T> Ready<T> {
    pub fn is_empty(&self) -> bool {
        self.users.is_empty()
    }

    pub fn push(&mut self, tenant: &Arc<Tenant>, query_nanos: u64, task: T) {
        let user = self.users.iter().position(|(known, _)| Arc::ptr_eq(known, tenant)).unwrap_or_else(|| {
            tenant.used_nanos.fetch_max(self.clock.saturating_sub(CREDIT_NANOS), Relaxed);
            self.users.push((tenant.clone(), BTreeMap::new()));
            self.users.len() - 1
        });
        self.arrivals += 1;
        self.users[user].1.insert((query_nanos, self.arrivals), task);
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
