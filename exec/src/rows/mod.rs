//! Rows at rest, between the end of one stage and the start of the next.

mod collected;
mod key_table;
mod layout;
mod partition;
mod seen;
mod sort;
mod spill;

pub use collected::{Collector, ReservedRows, Rows, batch_bytes, compact_copy, concatenate};
pub use key_table::KeyTable;
pub use layout::Layout;
pub use partition::{CHUNK_ROWS, Divided, Partition, Partitioner, Shuffle, Sizing, bucket_order, flattened};
pub use seen::SeenRows;
pub use sort::{
    Buckets, RowSorter, SORT_BYTES_PER_ROW, SortColumn, SortKeys, Sorted, SortedFlow, Top, key_columns, order_of,
    sort_flow,
};
pub use spill::{Piece, Store, ranges, read_pieces};
