//! Prints PIVOT and UNPIVOT.

use std::fmt::{self, Display, Formatter, from_fn};

use super::expression::operand;
use super::pieces::{clause, commas, optional, when};
use super::query::join_side;
use crate::parse::ast::{Labelled, Pivot, PivotKey, SelectItem, Unpivot};

impl Display for Pivot {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} PIVOT ({} FOR {}", join_side(&self.input), commas(&self.aggregates), commas(&self.keys))?;
        write!(f, "{})", clause(" GROUP BY ", &self.group_by, ""))
    }
}

impl Display for PivotKey {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", operand(&self.key), clause(" IN (", &self.values, ")"))
    }
}

impl Display for Labelled {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.expr, optional(" AS ", self.label.as_ref()))
    }
}

impl Display for Unpivot {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let columns = self.columns.iter().map(|item| {
            from_fn(move |f| if let SelectItem::Expr(..) = item { item.fmt(f) } else { write!(f, "COLUMNS({item})") })
        });
        write!(f, "{} UNPIVOT {}", join_side(&self.input), when(self.includes_nulls, "INCLUDE NULLS "))?;
        write!(f, "(({}) FOR {} IN ({}))", commas(&self.values), self.name, commas(columns))
    }
}
