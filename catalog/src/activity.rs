//! What the catalog shows of the server's sessions, which it cannot see by itself.

use std::net::SocketAddr;

use veer_expr::Result;
use veer_expr::temporal::Timestamptz;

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
