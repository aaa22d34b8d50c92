//! Fetches column chunks from a bucket, on tokio, so that no worker waits for the network.
//!
//! Neighbouring chunks share a request. A request is noted at the slots of its chunks for as long as someone holds it,
//! so whoever wants one of them meanwhile joins it. That is all there is to reading ahead: ask early, and hold on.

use std::ops::Range;
use std::sync::{Arc, Weak};

use tokio_util::task::AbortOnDropHandle;
use veer_expr::Result;

use crate::cache::{ColumnCache, Request, Slot};
use crate::data_file::{DataFile, Footer};
use crate::file::{Cached, Piece};

/// A smaller gap between two chunks costs less than a request.
const WIDEST_GAP: u64 = 128 << 10;
/// Beyond this, two requests at once are quicker than one.
const LONGEST_MERGED: u64 = 8 << 20;

/// Some columns of a row group, at hand or on their way.
#[derive(Default)]
pub struct Fetch {
    cached: Vec<Piece>,
    /// Dropping the last handle of one cancels it, unless its bytes are meant for the cache.
    requests: Vec<Arc<Request>>,
    /// Brings back a footer that has left the cache, and holds it.
    footer: Option<AbortOnDropHandle<Result<Arc<Footer>>>>,
}

impl Fetch {
    /// Without any request for rows. False if none is needed either.
    fn without_rows(file: &Arc<DataFile>, wants_rows: bool) -> (Fetch, bool) {
        let mut fetch = Fetch::default();
        if file.store.bucket().is_none() || !wants_rows {
            return (fetch, false);
        }
        if let Some(bytes) = file.whole() {
            fetch.cached.push(Piece { start: 0, bytes });
            return (fetch, false);
        }
        if file.footer_at_hand().is_none() {
            let own = file.clone();
            fetch.footer = Some(AbortOnDropHandle::new(file.store.io.runtime.spawn(async move { own.footer().await })));
        }
        (fetch, true)
    }

    /// Some pages. They are neither shared nor cached.
    pub fn of_ranges(file: &Arc<DataFile>, ranges: Vec<Range<u64>>) -> Fetch {
        let (mut fetch, needs_requests) = Fetch::without_rows(file, !ranges.is_empty());
        for range in merged(ranges).into_iter().filter(|_| needs_requests) {
            fetch.requests.push(request(file.clone(), range.clone(), vec![(range, Arc::default())], None));
        }
        fetch
    }

    /// `stored` are columns of the file.
    pub fn start(file: &Arc<DataFile>, group: usize, stored: &[usize], cache: Option<&Arc<ColumnCache>>) -> Fetch {
        let (mut fetch, needs_requests) = Fetch::without_rows(file, !stored.is_empty());
        if !needs_requests {
            return fetch;
        }
        let mut missing = Vec::new();
        for &column in stored {
            let (slot, range) = (file.cached.undecoded(group, column), file.fetched_range(group, column));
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
            while let Some(next) = missing.next_if(|(next, _)| is_near(&range, next)) {
                range.end = range.end.max(next.0.end);
                chunks.push(next);
            }
            fetch.requests.push(request(file.clone(), range, chunks, cache.cloned()));
        }
        fetch.requests.dedup_by(|a, b| Arc::ptr_eq(a, b));
        fetch
    }

    pub async fn pieces(&self) -> Result<Vec<Piece>> {
        let arrivals = self.requests.iter().map(|request| request.pieces());
        Ok([futures::future::try_join_all(arrivals).await?.concat(), self.cached.clone()].concat())
    }
}

fn is_near(range: &Range<u64>, next: &Range<u64>) -> bool {
    next.start <= range.end + WIDEST_GAP && next.end - range.start <= LONGEST_MERGED
}

/// One for each request.
pub fn merged(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, range| {
        let joins = is_near(range, next);
        if joins {
            range.end = range.end.max(next.end);
        }
        joins
    });
    ranges
}

fn request(
    file: Arc<DataFile>,
    range: Range<u64>,
    chunks: Vec<(Range<u64>, Arc<Slot>)>,
    cache: Option<Arc<ColumnCache>>,
) -> Arc<Request> {
    let (request, mut sender) = Request::new(range, &file.store.io);
    let request = Arc::new(request);
    for (_, slot) in &chunks {
        *slot.request.lock() = Arc::downgrade(&request);
    }
    let for_cache = cache.map(|cache| (cache, request.clone()));
    file.store.io.runtime.clone().spawn(async move {
        let ranges = chunks.iter().map(|(range, _)| range.clone()).collect();
        let bytes = async {
            if for_cache.is_some() { through_disk(&file, ranges).await } else { at_once(&file, ranges).await }
        };
        let fetched = tokio::select! {
            fetched = bytes => fetched,
            () = sender.closed() => return,
        };
        if let (Ok(pieces), Some((cache, _))) = (&fetched, &for_cache) {
            for (Piece { bytes, .. }, (_, slot)) in pieces.iter().zip(&chunks) {
                if cache.make_room(bytes.len(), cache.touch(slot)) {
                    // A slice would keep its neighbours in memory, uncounted.
                    cache.fill_undecoded(slot, if chunks.len() == 1 { bytes.clone() } else { bytes.to_vec().into() });
                }
            }
        }
        if fetched.is_err() {
            for (_, slot) in &chunks {
                *slot.request.lock() = Weak::new();
            }
        }
        let _nobody_waits = sender.send(fetched);
    });
    request
}

/// A piece for each of `ranges`, from one request.
async fn at_once(file: &DataFile, ranges: Vec<Range<u64>>) -> Result<Vec<Piece>> {
    let Some(all) = ranges.iter().cloned().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) else {
        return Ok(Vec::new());
    };
    let bytes = file.fetch(all.clone()).await?;
    let own = |range: &Range<u64>| bytes.slice((range.start - all.start) as usize..(range.end - all.start) as usize);
    Ok(ranges.iter().map(|range| Piece { start: range.start, bytes: own(range) }).collect())
}

/// The same, but the request is only for what the disk cache lacks. That keeps each chunk on its own, since the next
/// query may want it with other neighbours.
async fn through_disk(file: &DataFile, ranges: Vec<Range<u64>>) -> Result<Vec<Piece>> {
    let (mut pieces, mut missing) = (Vec::new(), Vec::new());
    for range in ranges {
        let bytes = Cached::Range(range.clone()).get(&file.store, &file.object).await;
        missing.extend(bytes.is_none().then(|| range.clone()));
        pieces.push(bytes.map(|bytes| Piece { start: range.start, bytes }));
    }
    let fetched = at_once(file, missing).await?;
    for piece in &fetched {
        Cached::Range(piece.start..piece.end()).put(&file.store, &file.object, &piece.bytes);
    }
    let mut fetched = fetched.into_iter();
    Ok(pieces.into_iter().filter_map(|piece| piece.or_else(|| fetched.next())).collect())
}
