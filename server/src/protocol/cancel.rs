//! Cancel requests, which arrive on a connection of their own and name a session by its key.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

/// A process id, then the secret.
type Key = Vec<u8>;

#[derive(Clone, Default)]
pub struct CancelKeys(Arc<Mutex<HashMap<Key, watch::Sender<()>>>>);

/// A session's entry, for as long as this lives.
pub struct Registration {
    keys: CancelKeys,
    pub key: Key,
    pub requests: watch::Receiver<()>,
}

impl CancelKeys {
    pub fn register(&self, process_id: i32, secret_bytes: usize) -> Registration {
        let secret = std::iter::repeat_with(rand::random::<u8>).take(secret_bytes);
        let key: Key = process_id.to_be_bytes().into_iter().chain(secret).collect();
        let (sender, requests) = watch::channel(());
        self.0.lock().insert(key.clone(), sender);
        Registration { keys: self.clone(), key, requests }
    }

    pub fn cancel(&self, key: &[u8]) {
        if let Some(session) = self.0.lock().get(key) {
            session.send_replace(());
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.keys.0.lock().remove(&self.key);
    }
}
