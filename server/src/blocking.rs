//! Work that must not hold up other connections or a cancel request: planning, listing files, parsing long texts.

use veer_expr::interrupt::Interrupt;
use veer_expr::{Error, Result};

struct RaiseOnDrop(Option<Interrupt>);

impl Drop for RaiseOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(Interrupt::raise);
    }
}

/// Dropping the future interrupts the work.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let interrupt = Interrupt::default();
    let mut unless_it_ends = RaiseOnDrop(Some(interrupt.clone()));
    let outcome = tokio::task::spawn_blocking(move || interrupt.run(work)?).await;
    unless_it_ends.0.take();
    outcome.map_err(Error::internal)?
}
