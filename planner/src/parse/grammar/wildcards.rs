//! What may follow `*`: EXCLUDE, REPLACE and RENAME.

use sqlparser::tokenizer::Token;
use veer_expr::Result;

use crate::parse::ast::{EditedWildcard, Ident, Name, SelectItem, Span};
use crate::parse::parser::Parser;

impl Parser<'_> {
    /// `table.* exclude` alone has an alias, and EXCEPT may start a set operation.
    pub fn at_wildcard_edit(&self) -> bool {
        match self.word(0) {
            "exclude" | "replace" | "rename" => !self.ends_select_item(1),
            "except" => {
                let is_column = matches!(self.peek(2), Token::Word(_))
                    && matches!(self.peek(3), Token::Comma | Token::RParen | Token::Period);
                *self.peek(1) == Token::LParen && is_column && self.word(2) != "select"
            }
            _ => false,
        }
    }

    /// After the `*`, which began at `start`.
    pub fn wildcard(&mut self, start: Span, table: Option<Name>) -> Result<SelectItem> {
        if !self.at_wildcard_edit() {
            return Ok(SelectItem::Wildcard(start));
        }
        let is_excluding = self.eat_any(&["exclude", "except"]).is_some();
        let wildcard = EditedWildcard {
            table,
            excluded: if is_excluding { self.one_or_several(Self::qualified_name)? } else { Vec::new() },
            replaced: self.edits("replace", Self::expression)?,
            renamed: self.edits("rename", Self::qualified_name)?,
        };
        Ok(SelectItem::EditedWildcard(self.node(start, wildcard)))
    }

    /// Several need parentheses.
    pub fn one_or_several<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.at(&Token::LParen) { self.parenthesized_list(item) } else { Ok(vec![item(self)?]) }
    }

    fn edits<T>(&mut self, keyword: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<(T, Ident)>> {
        let edit = |this: &mut Self| {
            let item = item(this)?;
            this.expect("as")?;
            Ok((item, this.label()?))
        };
        Ok(self.after(keyword, |this| this.one_or_several(edit))?.unwrap_or_default())
    }
}
