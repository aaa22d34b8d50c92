//! Fetches column chunks from a bucket, on tokio, so that no worker waits for the network.
//!
//! Neighbouring chunks share a request. A request is noted at the slots of its chunks for as long as someone holds it,
//! so whoever wants one of them meanwhile joins it. That is all there is to reading ahead: ask early, and hold on.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::Shared;
use tokio::sync::oneshot;
use veer_expr::{Error, Result};

use crate::cache::Slot;
use crate::file::{Piece, fetch_range};
use crate::store::Io;
use crate::table::RowGroup;
use crate::{ColumnCache, Table};

/// A smaller gap between two chunks costs less than a request.
const WIDEST_GAP: u64 = 128 << 10;
/// Beyond this, two requests at once are quicker than one.
const LONGEST_MERGED: u64 = 8 << 20;

/// Dropping the last handle cancels it, unless its bytes are meant for the cache.
pub struct Request {
    range: Range<u64>,
    bytes: Shared<oneshot::Receiver<Result<Bytes>>>,
    io: Arc<Io>,
}

impl Drop for Request {
    fn drop(&mut self) {
        self.io.read_ahead.fetch_sub((self.range.end - self.range.start) as usize, Relaxed);
    }
}

/// Some columns of a row group, at hand or on their way.
#[derive(Default)]
pub struct Fetch {
    cached: Vec<Piece>,
    requests: Vec<Arc<Request>>,
}

impl Fetch {
    /// `stored` are columns of the file.
    pub fn start(table: &Table, group: RowGroup, stored: &[usize], cache: Option<&Arc<ColumnCache>>) -> Fetch {
        let (file, mut fetch, mut missing) = (table.parquet(group), Fetch::default(), Vec::new());
        for &column in stored {
            let (slot, range) = (file.cached.undecoded(group.number, column), file.column_range(group.number, column));
            // A request fills the cache before it ends, so this order misses neither.
            let request = slot.request.lock().upgrade();
            match (cache.and_then(|cache| Some((cache, slot.undecoded()?))), request) {
                (Some((cache, bytes)), _) => {
                    cache.touch(&slot);
                    fetch.cached.push(Piece { start: range.start, bytes });
                }
                (None, Some(request)) => fetch.requests.push(request),
                (None, None) if range.is_empty() => {}
                (None, None) => missing.push((range, slot)),
            }
        }
        missing.sort_by_key(|(range, _)| range.start);
        let mut missing = missing.into_iter().peekable();
        while let Some(first) = missing.next() {
            let (mut range, mut chunks) = (first.0.clone(), vec![first]);
            while let Some(next) = missing
                .next_if(|(next, _)| next.start <= range.end + WIDEST_GAP && next.end - range.start <= LONGEST_MERGED)
            {
                range.end = range.end.max(next.0.end);
                chunks.push(next);
            }
            fetch.requests.push(request(table, group, range, chunks, cache.cloned()));
        }
        fetch.requests.dedup_by(|a, b| Arc::ptr_eq(a, b));
        fetch
    }

    pub async fn pieces(&self) -> Result<Vec<Piece>> {
        let arrivals = self.requests.iter().map(|request| async {
            let bytes = request.bytes.clone().await.map_err(Error::internal)??;
            Ok::<_, Error>(Piece { start: request.range.start, bytes })
        });
        Ok([futures::future::try_join_all(arrivals).await?, self.cached.clone()].concat())
    }
}

fn request(
    table: &Table,
    group: RowGroup,
    range: Range<u64>,
    chunks: Vec<(Range<u64>, Arc<Slot>)>,
    cache: Option<Arc<ColumnCache>>,
) -> Arc<Request> {
    let (store, file) = (table.store.clone(), table.parquet(group).clone());
    let (mut sender, receiver) = oneshot::channel();
    store.io.read_ahead.fetch_add((range.end - range.start) as usize, Relaxed);
    let request = Arc::new(Request { range: range.clone(), bytes: receiver.shared(), io: store.io.clone() });
    chunks.iter().for_each(|(_, slot)| *slot.request.lock() = Arc::downgrade(&request));
    let for_cache = cache.map(|cache| (cache, request.clone()));
    table.store.io.runtime.spawn(async move {
        let fetched = tokio::select! {
            fetched = fetch_range(&store, &file.object, range.clone()) => fetched,
            () = sender.closed() => return,
        };
        if let (Ok(bytes), Some((cache, _))) = (&fetched, &for_cache) {
            for (chunk, slot) in &chunks {
                let own = &bytes[(chunk.start - range.start) as usize..(chunk.end - range.start) as usize];
                if cache.make_room(own.len(), cache.touch(slot)) {
                    // A slice would keep its neighbours in memory, uncounted.
                    cache.fill_undecoded(slot, if chunks.len() == 1 { bytes.clone() } else { own.to_vec().into() });
                }
            }
        }
        if fetched.is_err() {
            chunks.iter().for_each(|(_, slot)| *slot.request.lock() = std::sync::Weak::new());
        }
        let _nobody_waits = sender.send(fetched);
    });
    request
}
