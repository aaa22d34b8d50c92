//! Aggregate functions and their running state.

mod accumulator;
mod buffered;
mod count;
mod extreme;
mod function;
mod mean;
mod numeric_sum;
mod percentile;
mod percentile_scan;
mod seen;
mod selection;
mod spread;
mod sum;

pub use accumulator::{Accumulator, Groups};
pub use buffered::buffered;
pub use count::count;
pub use extreme::{any_value, max, min};
pub use function::{AggregateFunction, AggregateProperties, Combine, Percentile, Statistic};
pub use mean::mean;
pub use percentile::{percentile_of_numbers, percentiles};
pub use percentile_scan::PercentileScan;
pub use spread::spread;
pub use sum::{sum, sum_as};
