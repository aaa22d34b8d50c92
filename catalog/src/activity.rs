//! What the catalog shows of the server's sessions, which it cannot see by itself.

use std::net::SocketAddr;
use std::sync::Arc;

use veer_expr::temporal::Timestamptz;
use veer_expr::{Result, bail};

use crate::system::rows::Row;

/// As the user of one session may see them.
pub trait Activity: Send + Sync {
    /// An admin sees those of all users.
    fn rows(&self, view: ActivityView, is_admin: bool) -> Vec<Row>;

    /// The client's end of this session's connection, and the server's.
    fn addresses(&self) -> Option<(SocketAddr, SocketAddr)>;

    fn server_start(&self) -> Timestamptz;

    /// Whether there is such a session.
    fn signal(&self, process_id: i32, signal: Signal, is_admin: bool) -> Result<bool>;

    /// A configuration that is bad is logged, and changes nothing.
    fn reload_configuration(&self);

    fn reset_statement_totals(&self);
}

#[derive(Clone, Copy)]
pub enum ActivityView {
    /// `pg_stat_activity`.
    Sessions,
    /// `pg_stat_ssl`.
    Encryption,
    /// `pg_prepared_statements`.
    PreparedStatements,
    /// `pg_cursors`.
    Cursors,
    /// `veer.queries`.
    Queries,
    /// `pg_stat_statements`.
    StatementTotals,
}

#[derive(Clone, Copy)]
pub enum Signal {
    Cancel,
    Terminate,
}

/// A session that runs another user's query. That user gets nothing of what its login alone may see or do.
pub(crate) struct Lent(pub Arc<dyn Activity>);

impl Activity for Lent {
    fn rows(&self, view: ActivityView, is_admin: bool) -> Vec<Row> {
        if is_admin { self.0.rows(view, is_admin) } else { Vec::new() }
    }

    fn addresses(&self) -> Option<(SocketAddr, SocketAddr)> {
        None
    }

    fn server_start(&self) -> Timestamptz {
        self.0.server_start()
    }

    fn signal(&self, process_id: i32, signal: Signal, is_admin: bool) -> Result<bool> {
        if !is_admin {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied to signal a session during another user's refresh");
        }
        self.0.signal(process_id, signal, is_admin)
    }

    fn reload_configuration(&self) {
        self.0.reload_configuration();
    }

    fn reset_statement_totals(&self) {
        self.0.reset_statement_totals();
    }
}
