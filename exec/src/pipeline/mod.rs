//! Morsel-driven pipelines: a source of morsels, the transforms that each batch is pushed through, and a sink.
//!
//! Take `SELECT region, sum(price) FROM orders JOIN customers USING (id) WHERE price > 5 GROUP BY region`.
//!
//! 1. The scan of `orders` gives a [`Flow`] of one pipeline, whose source hands out a row group at a time.
//! 2. The join has by then *drained* the flow of `customers` into a table. It adds its prober to the pipeline, as a
//!    transform, and computes nothing yet.
//! 3. The aggregate drains the pipeline. Each worker that joins in is a *driver*, with a prober and a sink of its own.
//!    Drivers share only the source, and take morsels from it until it is empty.
//! 4. The aggregate merges the drivers' sinks, and gives a new flow of its groups.
//!
//! With a RIGHT JOIN, step 2 would add a second pipeline, of the unmatched customers, that waits for the first.

mod ahead;
mod driver;
mod errors;
mod expressions;
mod flow;
mod parts;
pub mod slices;
mod tally;

pub use expressions::{evaluated, filtered, key_filtered, positions};
pub use flow::Flow;
pub use parts::{Morsel, Sink, Source, Transform, deferred, in_batches, in_batches_holding, lazy};
