//! `*` with EXCLUDE, REPLACE and RENAME.

use veer_expr::{AttributeSet, Expr, Result, error};

use super::Analyzer;
use crate::parse::ast::{EditedWildcard, Ident};

impl<'a> Analyzer<'a> {
    pub fn edited_wildcard(&mut self, wildcard: &'a EditedWildcard) -> Result<Vec<(String, Expr)>> {
        let EditedWildcard { table, excluded, replaced, renamed } = wildcard;
        let table = table.as_deref().unwrap_or_default();
        let (mut omitted, mut edited) = (AttributeSet::new(), AttributeSet::new());
        for name in excluded {
            omitted.extend(self.columns_named(table, name, "EXCLUDE", &mut edited)?);
        }
        let mut edits = Vec::new();
        for (written, name) in replaced {
            let columns = self.columns_named(table, std::slice::from_ref(name), "REPLACE", &mut edited)?;
            edits.push((columns, None, Some(self.expr(written)?)));
        }
        for (old, new) in renamed {
            edits.push((self.columns_named(table, old, "RENAME", &mut edited)?, Some(&new.value), None));
        }
        let edit = |(name, expr): (String, Expr)| {
            let Some((_, new_name, new_expr)) = edits.iter().find(|(columns, ..)| expr.reads_any(columns)) else {
                return (name, expr);
            };
            (new_name.cloned().unwrap_or(name), new_expr.clone().unwrap_or(expr))
        };
        Ok(self.expand_but(table, &omitted)?.into_iter().map(edit).collect())
    }

    /// All those of `table.*` that `name` may mean. None may be among the `edited` ones, to which they are added.
    fn columns_named(
        &mut self,
        table: &[Ident],
        name: &[Ident],
        list: &str,
        edited: &mut AttributeSet,
    ) -> Result<AttributeSet> {
        let (Ident { value, is_quoted, span }, qualifier) = name.split_last().expect("a name has a part");
        let [all, named] = [table, if qualifier.is_empty() { table } else { qualifier }].map(|it| self.ranges_of(it));
        let [all, named] =
            [all?, named?].map(|(_, ranges)| ranges.into_iter().flat_map(|range| range.columns).collect::<Vec<_>>());
        let spelled = self.spelling(value, *is_quoted, named.iter());
        let found =
            named.iter().filter(|(own, column)| own == spelled && all.iter().any(|(_, listed)| listed == column));
        let found: AttributeSet = found.map(|(_, column)| column.clone()).collect();
        if found.is_empty() {
            return Err(error!(UNDEFINED_COLUMN, "column \"{value}\" in the {list} list does not exist").at(span.start));
        } else if !found.is_disjoint(edited) {
            return Err(error!(DUPLICATE_COLUMN, "column \"{value}\" is listed more than once after *").at(span.start));
        }
        edited.extend(found.iter().cloned());
        Ok(found)
    }
}
