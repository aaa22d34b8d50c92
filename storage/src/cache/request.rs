//! Some bytes that are on their way from a bucket, or have come and wait to be read.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures::FutureExt;
use futures::future::Shared;
use tokio::sync::oneshot;
use veer_expr::{Error, Result};

use crate::file::Piece;
use crate::store::Io;

/// It counts towards the server's allowance for reading ahead. Dropping it closes the sender.
pub struct Request {
    range: Range<u64>,
    bytes: Shared<oneshot::Receiver<Result<Vec<Piece>>>>,
    io: Arc<Io>,
}

impl Request {
    pub fn new(range: Range<u64>, io: &Arc<Io>) -> (Request, oneshot::Sender<Result<Vec<Piece>>>) {
        let (sender, receiver) = oneshot::channel();
        io.read_ahead.fetch_add((range.end - range.start) as usize, Relaxed);
        (Request { range, bytes: receiver.shared(), io: io.clone() }, sender)
    }

    pub async fn pieces(&self) -> Result<Vec<Piece>> {
        self.bytes.clone().await.map_err(Error::internal)?
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        self.io.read_ahead.fetch_sub((self.range.end - self.range.start) as usize, Relaxed);
    }
}
