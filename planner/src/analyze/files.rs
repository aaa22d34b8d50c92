//! `read_parquet`, which is a table and not a function, since its columns depend on its argument.

use veer_expr::{Error, Evaluator, Result, SqlType, bail};

use super::calls::needless_definitions;
use super::query::named_columns;
use super::scope::Range;
use super::{Analyzer, awaiting};
use crate::parse::ast::{self, Alias, Argument};
use crate::{Body, Found, Plan};

const NAME: &str = "read_parquet";

pub fn is_read_parquet(call: &ast::Call) -> bool {
    matches!(&call.name[..], [only] if only.value == NAME)
}

impl<'a> Analyzer<'a> {
    pub fn read_parquet(
        &mut self,
        call: &'a ast::Call,
        with_ordinality: bool,
        alias: Option<&Alias>,
    ) -> Result<(Plan, Range)> {
        let ([Argument { is_variadic: false, name: None, value: path }], false) = (&call.args[..], with_ordinality)
        else {
            return Err(Error::unsupported("read_parquet with anything but one path"));
        };
        self.written_call(call)?.refuse_aggregate_syntax()?;
        if alias.iter().flat_map(|alias| &alias.columns).any(|(_, ty)| ty.is_some()) {
            return Err(needless_definitions());
        }
        // A stored view remembers the files' columns under this name.
        let name = path.to_string();
        let path = self.row_independent(path, NAME)?;
        let path = self.assigned(path, &SqlType::Text, NAME)?;
        if self.reads_unbound_parameter(&path) {
            return Err(awaiting(NAME));
        } else if !path.is_constant() {
            return Err(Error::unsupported("read_parquet of a path that is not a constant"));
        }
        let path = Evaluator::constant(&path)?;
        let Some(path) = path.as_text() else {
            bail!(NULL_VALUE_NOT_ALLOWED, "the path of read_parquet must not be NULL");
        };
        self.has_hidden_input |= self.catalog.are_files_hidden(path);
        let body = Body::Table(self.catalog.files(path)?);
        let found = Found { schema: String::new(), name, oid: 0, body, restriction: None };
        let plan = self.read_relation(&found, alias.map_or(NAME, |alias| &alias.name.value))?;
        plan.columns().iter().for_each(|column| _ = self.origins.remove(column));
        Ok((plan.clone(), Range::new(Some(NAME.to_owned()), named_columns(&plan))))
    }
}
