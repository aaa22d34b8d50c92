//! The tree of schemas, tables and columns. It is read from the system views, so it shows what SQL would.

use axum::Json;
use serde::Deserialize;
use serde_json::Value as JsonValue;
use veer_expr::{Result, SqlType, Value};
use veer_planner::parse::parse;

use super::api::Failure;
use super::visitor::Visitor;
use crate::session::{Formats, Outcome, Parameters, Session};

const SCHEMAS: &str = "SELECT nspname, quote_ident(nspname), '' FROM pg_catalog.pg_namespace
    WHERE nspname NOT IN ('pg_catalog', 'information_schema') AND has_schema_privilege(oid, 'usage')
    ORDER BY nspname = 'veer', nspname <> 'public', nspname";
const TABLES: &str = "SELECT table_name, quote_ident(table_name), CASE WHEN table_type = 'VIEW' THEN 'view' ELSE '' END
    FROM information_schema.tables WHERE table_schema = $1
    UNION ALL SELECT matviewname, quote_ident(matviewname), 'view' FROM pg_catalog.pg_matviews
    WHERE schemaname = $1 AND definition IS NOT NULL ORDER BY 1";
const COLUMNS: &str = "SELECT attname, quote_ident(attname), atttypid::regtype::text FROM pg_catalog.pg_attribute
    JOIN pg_catalog.pg_class c ON c.oid = attrelid JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE nspname = $1 AND relname = $2 ORDER BY attnum";

#[derive(Deserialize)]
pub struct Place {
    /// Nothing, a schema, or a schema and a table.
    path: Vec<String>,
}

/// Each of the things in a place has its name, that name in SQL, and its kind.
pub async fn browse(visitor: Visitor, Json(Place { path }): Json<Place>) -> Result<Json<Vec<JsonValue>>, Failure> {
    let sql = [SCHEMAS, TABLES, COLUMNS][path.len().min(2)];
    let mut session = visitor.browser.lock().await;
    // An earlier request may have been dropped in the middle.
    session.commit_implicit()?;
    let timeout = session.statement_timeout();
    let rows = tokio::select! {
        rows = rows_of(&mut session, sql, path.iter().take(2).map(|name| (Value::text(name), SqlType::Text)).collect()) => rows,
        error = timeout => Err(error),
    };
    session.commit_implicit()?;
    Ok(Json(rows?))
}

async fn rows_of(session: &mut Session, sql: &str, parameters: Parameters) -> Result<Vec<JsonValue>> {
    let (bound, mut all) = (session.bind(&parse(sql)?[0], parameters).await?, Vec::new());
    if let Outcome::Rows(mut rows) = session.start(bound, Formats::default()).await? {
        while let Some(chunk) = rows.next(usize::MAX).await? {
            all.extend(chunk.texts().map(JsonValue::from));
        }
    }
    Ok(all)
}
