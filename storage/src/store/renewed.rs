//! A credential that is obtained again before it expires.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use veer_expr::Result;

/// A credential is renewed so long before its end, or halfway through a shorter life.
const MARGIN: Duration = Duration::from_secs(300);
/// The life that is assumed where none is given.
const ASSUMED_LIFE: Duration = Duration::from_secs(900);
const LONGEST_LIFE: Duration = Duration::from_secs(86_400);

pub struct Expiring<T> {
    value: Arc<T>,
    renewal: Instant,
    end: Instant,
}

impl<T> Expiring<T> {
    pub fn new(value: T, life: Option<Duration>) -> Expiring<T> {
        let life = life.unwrap_or(ASSUMED_LIFE).min(LONGEST_LIFE);
        let end = Instant::now() + life;
        Expiring { value: Arc::new(value), renewal: end - MARGIN.min(life / 2), end }
    }
}

pub struct Renewed<T> {
    latest: Mutex<Option<Expiring<T>>>,
    /// Callers that arrive during a renewal wait for it.
    renewing: tokio::sync::Mutex<()>,
}

impl<T> Default for Renewed<T> {
    fn default() -> Self {
        Renewed { latest: Mutex::default(), renewing: tokio::sync::Mutex::default() }
    }
}

impl<T> Renewed<T> {
    /// `obtain` is awaited only if a renewal is due. If that fails, the old value serves to its end.
    pub async fn get(&self, obtain: impl Future<Output = Result<Expiring<T>>>) -> Result<Arc<T>> {
        if let Some(value) = self.before(|latest| latest.renewal) {
            return Ok(value);
        }
        let _alone = self.renewing.lock().await;
        if let Some(value) = self.before(|latest| latest.renewal) {
            return Ok(value);
        }
        match obtain.await {
            Ok(new) => Ok(self.latest.lock().insert(new).value.clone()),
            Err(error) => self.before(|latest| latest.end).ok_or(error),
        }
    }

    /// The same, as `object_store` wants it.
    pub async fn for_request(&self, obtain: impl Future<Output = Result<Expiring<T>>>) -> object_store::Result<Arc<T>> {
        self.get(obtain).await.map_err(|cause| object_store::Error::Generic { store: "S3", source: cause.into() })
    }

    pub fn set(&self, new: Expiring<T>) {
        *self.latest.lock() = Some(new);
    }

    /// For one that was refused before its time.
    pub fn forget(&self) {
        *self.latest.lock() = None;
    }

    fn before(&self, time: fn(&Expiring<T>) -> Instant) -> Option<Arc<T>> {
        let latest = self.latest.lock();
        let latest = latest.as_ref()?;
        (Instant::now() < time(latest)).then(|| latest.value.clone())
    }
}
