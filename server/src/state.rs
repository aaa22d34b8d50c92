//! What all connections share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use veer_exec::Engine;

use crate::accounts::Accounts;
use crate::activity::Sessions;

pub struct Server {
    pub engine: Engine,
    pub sessions: Sessions,
    pub accounts: Arc<Accounts>,
    pub is_draining: AtomicBool,
}
