//! The three parts of a pipeline: a source of morsels, transforms and a sink.

use std::collections::VecDeque;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use veer_expr::{Batch, Result, batch_rows};

use crate::runtime::Reservation;

/// A run of batches for one driver. Its work is done as it is read.
pub type Morsel = Box<dyn Iterator<Item = Result<Batch>> + Send>;

pub trait Source: Send + Sync {
    fn next_morsel(&self) -> BoxFuture<'_, Result<Option<Morsel>>>;
}

impl Source for Mutex<VecDeque<Morsel>> {
    fn next_morsel(&self) -> BoxFuture<'_, Result<Option<Morsel>>> {
        std::future::ready(Ok(self.lock().pop_front())).boxed()
    }
}

/// A morsel that is made when its first rows are wanted.
pub fn lazy(make: impl FnOnce() -> Result<Morsel> + Send + 'static) -> Morsel {
    let failed = |error| Box::new(std::iter::once(Err(error))) as Morsel;
    Box::new(std::iter::once_with(make).flat_map(move |outcome| outcome.unwrap_or_else(failed)))
}

/// A morsel whose rows are all computed when the first is wanted.
pub fn deferred(compute: impl FnOnce() -> Result<Batch> + Send + 'static) -> Morsel {
    lazy(|| compute().map(in_batches))
}

pub fn in_batches(all: Batch) -> Morsel {
    let rows = batch_rows(all.columns.len());
    Box::new((0..all.rows).step_by(rows).map(move |start| Ok(all.slice(start..all.rows.min(start + rows)))))
}

/// Keeps `memory` reserved until the rows have been read.
pub fn in_batches_holding(all: Batch, memory: Reservation) -> Morsel {
    Box::new(in_batches(all).inspect(move |_| _ = &memory))
}

/// A streaming operator. One input batch may give any number of batches, which may be empty.
pub trait Transform: Send {
    /// Takes a batch that has rows, and gives the first result.
    fn start(&mut self, batch: Batch) -> Result<Batch>;

    /// The next result of the last input, if there is one.
    fn resume(&mut self) -> Result<Option<Batch>> {
        Ok(None)
    }
}

impl<F: FnMut(Batch) -> Result<Batch> + Send> Transform for F {
    fn start(&mut self, batch: Batch) -> Result<Batch> {
        self(batch)
    }
}

pub trait Sink: Send + 'static {
    /// Takes a batch that has rows.
    fn push(&mut self, batch: Batch) -> Result<()>;

    /// Called after each push, so that a sink can wait for its reader.
    fn hand_on(&mut self) -> impl Future<Output = Result<()>> + Send {
        std::future::ready(Ok(()))
    }

    /// Called once, after the last push.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
