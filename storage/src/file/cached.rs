//! What the disk cache holds of one version of a file in a bucket.

use std::ops::Range;

use bytes::Bytes;
use object_store::ObjectMeta;

use crate::store::Store;

pub enum Cached {
    Range(Range<u64>),
    /// As much of its end as holds the footer.
    Tail,
}

impl Cached {
    pub async fn get(&self, store: &Store, object: &ObjectMeta) -> Option<Bytes> {
        store.io.disk_cache.get()?.get(&self.key(store, object)?).await
    }

    pub fn put(&self, store: &Store, object: &ObjectMeta, bytes: &[u8]) {
        if let Some(cache) = store.io.disk_cache.get()
            && let Some(key) = self.key(store, object)
        {
            cache.put(&key, bytes);
        }
    }

    /// Nothing but an ETag tells two versions apart for certain.
    fn key(&self, store: &Store, object: &ObjectMeta) -> Option<String> {
        let part = match self {
            Cached::Range(range) => format!("{}-{}", range.start, range.end),
            Cached::Tail => "tail".to_owned(),
        };
        let tag = object.e_tag.as_ref()?.trim_matches('"');
        Some(format!("{}/{}\n{tag} {}\n{part}", store.unique_address(), object.location, object.size))
    }
}
