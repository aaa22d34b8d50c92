//! What a server says to a query.

use veer_expr::SqlType;

use crate::support::{Client, Reply};

#[derive(Default)]
pub struct Answer {
    pub columns: Vec<(String, u32)>,
    pub rows: Vec<Vec<String>>,
    pub notices: Vec<String>,
    /// The SQLSTATE and the message.
    pub error: Option<(String, String)>,
}

/// The rows in sorted order, or the error's SQLSTATE.
pub type Outcome = Result<Vec<Vec<String>>, String>;

impl Answer {
    /// That of the last statement of `sql`.
    pub fn to(sql: &str, client: &mut Client) -> Answer {
        client.send_query(sql);
        let mut answer = Answer::default();
        for reply in client.replies() {
            match reply {
                Reply::Columns(columns) => (answer.columns, answer.rows) = (columns, Vec::new()),
                Reply::Row(row) => answer.rows.push(row),
                Reply::Report { severity, state, message, .. } if severity == "ERROR" => {
                    answer.error = Some((state, message))
                }
                Reply::Report { message, .. } => answer.notices.push(message),
                Reply::Other(text) if text.starts_with("Ready ") => return answer,
                Reply::Other(_) => {}
            }
        }
        panic!("the connection was lost in: {sql}")
    }

    pub fn outcome(&self) -> Outcome {
        let mut rows = self.rows.clone();
        rows.sort();
        self.error.as_ref().map_or(Ok(rows), |(state, _)| Err(state.clone()))
    }

    /// The notices, the rows and the error.
    pub fn lines(&self) -> Vec<String> {
        let notices = self.notices.iter().map(|notice| format!("notice: {notice}"));
        let rows: Vec<_> = self.rows.iter().map(|row| row.join("\t")).collect();
        let error = self.error.iter().map(|(state, message)| format!("error {state}: {message}"));
        notices.chain(rows).chain(error).collect()
    }

    pub fn describe_columns(&self) -> String {
        let columns = self.columns.iter().map(|(name, oid)| match SqlType::from_oid(*oid) {
            Some(ty) => format!("\"{name}\" {}{}", ty.catalog_name(), if ty.element().is_some() { "[]" } else { "" }),
            None if *oid == 2249 => format!("\"{name}\" record"),
            None if *oid == 2287 => format!("\"{name}\" record[]"),
            None => format!("\"{name}\" oid{oid}"),
        });
        columns.collect::<Vec<_>>().join(", ")
    }
}
