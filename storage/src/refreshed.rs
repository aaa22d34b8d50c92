//! Something that is loaded from a store, and loaded again when it may be out of date.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;
use veer_expr::interrupt::uninterrupted;
use veer_expr::{Error, Result};

use crate::store::{Forget, Freshness};

pub struct Refreshed<T> {
    state: Mutex<State<T>>,
    /// Callers that arrive during a load wait for it.
    loading: Mutex<()>,
    is_renewing: AtomicBool,
}

struct State<T> {
    /// With the time at which its load began.
    latest: Option<(Instant, Loaded<T>)>,
    /// With the time at which its load ended.
    failure: Option<(Instant, Error)>,
    outdated_at: Option<Instant>,
}

pub struct Loaded<T> {
    pub value: T,
    /// Whether it serves for the refresh interval, and not only for those who had asked when its load began.
    pub is_costly: bool,
}

impl<T> Default for Refreshed<T> {
    fn default() -> Self {
        let state = Mutex::new(State { latest: None, failure: None, outdated_at: None });
        Refreshed { state, loading: Mutex::default(), is_renewing: false.into() }
    }
}

impl<T: Clone + Send + 'static> Refreshed<T> {
    /// `load` takes the previous value. Halfway through the interval it runs in the background, so that a value in
    /// steady use is never waited for. Blocks.
    pub fn get(
        self: &Arc<Self>,
        source: &Freshness,
        load: impl FnOnce(Option<T>) -> Result<Loaded<T>> + Send + 'static,
    ) -> Result<T> {
        let asked = Instant::now();
        if let Some((began, value)) = self.usable(source, asked) {
            if began.elapsed() > source.io.refresh_interval / 2 && !self.is_renewing.swap(true, Relaxed) {
                let this = self.clone();
                source.io.runtime.spawn_blocking(move || {
                    let _alone = this.loading.lock();
                    let _met_again_when_the_interval_ends = this.load(load);
                    this.is_renewing.store(false, Relaxed);
                });
            }
            return Ok(value);
        }
        let _alone = self.loading.lock();
        if let Some((_, value)) = self.usable(source, asked) {
            return Ok(value);
        }
        // Else each of those who wait would try a dead store in turn.
        let failure = self.state.lock().failure.clone().filter(|(ended, _)| *ended > asked);
        match failure {
            Some((_, error)) if source.is_remote => Err(error),
            _ => self.load(load),
        }
    }

    /// Whether [`Refreshed::get`] would start a load.
    pub fn needs_loading(&self, source: &Freshness) -> bool {
        self.usable(source, Instant::now()).is_none() && !self.loading.is_locked()
    }

    /// However old it is.
    pub fn latest(&self) -> Option<T> {
        self.state.lock().latest.as_ref().map(|(_, loaded)| loaded.value.clone())
    }

    pub fn outdate(&self) {
        self.state.lock().outdated_at = Some(Instant::now());
    }

    fn usable(&self, source: &Freshness, asked: Instant) -> Option<(Instant, T)> {
        let state = self.state.lock();
        let (began, loaded) = state.latest.as_ref()?;
        let is_outdated = source.is_outdated(*began) || state.outdated_at >= Some(*began);
        let lasts = loaded.is_costly && !is_outdated && asked.duration_since(*began) < source.io.refresh_interval;
        (*began > asked || lasts).then(|| (*began, loaded.value.clone()))
    }

    fn load(&self, load: impl FnOnce(Option<T>) -> Result<Loaded<T>>) -> Result<T> {
        let previous = self.latest();
        let began = Instant::now();
        // Else a table that loads more slowly than its queries time out would never load.
        let loaded = uninterrupted(|| load(previous));
        let loaded = loaded.inspect_err(|error| self.state.lock().failure = Some((Instant::now(), error.clone())))?;
        let value = loaded.value.clone();
        self.state.lock().latest = Some((began, loaded));
        Ok(value)
    }
}

impl<T: Send> Forget for Refreshed<T> {
    fn forget(&self) {
        let latest = self.state.lock().latest.take();
        drop(latest);
    }
}
