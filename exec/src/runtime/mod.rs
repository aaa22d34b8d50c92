//! The worker threads and the memory budget, which all queries share.

mod admission;
mod memory;
mod pool;
mod ready;
mod reservation;
mod spill_file;
mod usage;
mod workers;

pub use admission::{Admission, Turn};
pub use memory::{MemoryPool, MemoryUse};
pub use pool::{Account, Pool, Task, yield_now};
pub use reservation::{Buffers, Holder, Need, Owner, Reservation};
pub use spill_file::SpillFile;
pub use usage::{Caps, Release, Tenant, Usage, Wait};
pub use workers::{Workers, charge};
