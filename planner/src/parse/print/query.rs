//! Prints queries and their clauses.

use std::fmt::{self, Display, Formatter, from_fn};

use super::pieces::{clause, commas, optional, when};
use crate::parse::ast::{
    Alias, Aliased, BodyKind, Clauses, Cte, Distinct, EditedWildcard, FromItem, GroupingElement, Hint, HintArgument,
    Join, JoinConstraint, JoinKind, NamedWindow, Sample, Select, SelectItem, SetOperation, Source, Traversal,
    TraversalKind, Version,
};

impl Display for Clauses {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(with) = &self.with {
            write!(f, "WITH {}{} ", when(with.recursive, "RECURSIVE "), commas(&with.queries))?;
        }
        write!(f, "{}{}", self.body, clause(" ORDER BY ", &self.order, ""))?;
        match &self.limit {
            Some(count) if self.with_ties => write!(f, " FETCH FIRST ({count}) ROWS WITH TIES")?,
            Some(count) => write!(f, " LIMIT {count}")?,
            None => {}
        }
        optional(" OFFSET ", self.offset.as_ref()).fmt(f)
    }
}

impl Display for Cte {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{} AS ", self.name, clause(" (", &self.columns, ")"))?;
        write!(f, "{}({})", when(self.materialized, "MATERIALIZED "), self.query)?;
        for Traversal { kind, keys, added } in &self.traversals {
            let columns = format!("{} SET {}", commas(keys), added[0]);
            match kind {
                TraversalKind::DepthFirst => write!(f, " SEARCH DEPTH FIRST BY {columns}")?,
                TraversalKind::BreadthFirst => write!(f, " SEARCH BREADTH FIRST BY {columns}")?,
                TraversalKind::Cycle([closing, other]) => {
                    write!(f, " CYCLE {columns} TO {closing} DEFAULT {other} USING {}", added[1])?;
                }
            }
        }
        Ok(())
    }
}

impl Display for BodyKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            BodyKind::Select(select) => select.fmt(f),
            BodyKind::Values(rows) => {
                write!(f, "VALUES {}", commas(rows.iter().map(|row| clause("(", row.get(), ")"))))
            }
            BodyKind::SetOperation(SetOperation { left, operator, all, by_name, right }) => {
                write!(f, "{left} {}{}{} {right}", operator.keyword(), when(*all, " ALL"), when(*by_name, " BY NAME"))
            }
            BodyKind::Parenthesized(query) => write!(f, "({query})"),
            BodyKind::Describe(query) => write!(f, "DESCRIBE {query}"),
            BodyKind::Summarize(query) => write!(f, "SUMMARIZE {query}"),
            BodyKind::Change(change) => change.fmt(f),
        }
    }
}

impl Display for Select {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "SELECT{}", clause(" /*+ ", &self.hints, " */"))?;
        match &self.distinct {
            Some(Distinct::Rows) => f.write_str(" DISTINCT")?,
            Some(Distinct::On(keys)) => write!(f, " DISTINCT ON ({})", commas(keys))?,
            None => {}
        }
        clause(" ", &self.items, "").fmt(f)?;
        clause(" FROM ", &self.from, "").fmt(f)?;
        optional(" WHERE ", self.condition.as_ref()).fmt(f)?;
        if let Some(group_by) = &self.group_by {
            write!(f, " GROUP BY {}{}", when(group_by.distinct, "DISTINCT "), commas(&group_by.elements))?;
            f.write_str(when(group_by.elements.is_empty(), "ALL"))?;
        }
        optional(" HAVING ", self.having.as_ref()).fmt(f)?;
        clause(" WINDOW ", &self.windows, "").fmt(f)?;
        // A lone name in parentheses would be an alias's column.
        self.qualify.iter().try_for_each(|condition| write!(f, " QUALIFY (({condition}))"))
    }
}

impl Display for Hint {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, clause("(", &self.args, ")"))
    }
}

impl Display for HintArgument {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            HintArgument::Name(name) => name.fmt(f),
            HintArgument::Number(text) | HintArgument::Other(text) => f.write_str(text),
        }
    }
}

impl Display for SelectItem {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            SelectItem::Wildcard(_) => f.write_str("*"),
            SelectItem::EditedWildcard(wildcard) => wildcard.fmt(f),
            SelectItem::Expr(expr, alias) => write!(f, "{expr}{}", optional(" AS ", alias.as_ref())),
        }
    }
}

impl Display for EditedWildcard {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let replaced: Vec<_> = self.replaced.iter().map(|(expr, name)| format!("{expr} AS {name}")).collect();
        let renamed: Vec<_> = self.renamed.iter().map(|(old, new)| format!("{old} AS {new}")).collect();
        write!(f, "{}*{}", clause("", self.table.as_slice(), "."), clause(" EXCLUDE (", &self.excluded, ")"))?;
        write!(f, "{}{}", clause(" REPLACE (", &replaced, ")"), clause(" RENAME (", &renamed, ")"))
    }
}

impl Display for GroupingElement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            GroupingElement::Empty => f.write_str("()"),
            GroupingElement::Keys(keys) => keys.fmt(f),
            GroupingElement::Rollup(parts) => write!(f, "ROLLUP ({})", commas(parts)),
            GroupingElement::Cube(parts) => write!(f, "CUBE ({})", commas(parts)),
            GroupingElement::Sets(elements) => write!(f, "GROUPING SETS ({})", commas(elements)),
        }
    }
}

impl Display for NamedWindow {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} AS {}", self.name, self.window)
    }
}

pub fn join_side(item: &FromItem) -> impl Display {
    from_fn(move |f| match item.get() {
        Aliased { source: Source::Joined { .. }, alias: None } => write!(f, "({item})"),
        _ => item.fmt(f),
    })
}

impl Display for Version {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Version::Named(version) => write!(f, "VERSION AS OF {version}"),
            Version::Timestamp(time) => write!(f, "TIMESTAMP AS OF {time}"),
        }
    }
}

impl Display for Aliased {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let may_be_asof = self.alias.as_ref().is_some_and(|alias| alias.may_be_asof);
        let alias = optional(if may_be_asof { " " } else { " AS " }, self.alias.as_ref());
        match &self.source {
            Source::Pivot(pivot) => write!(f, "{pivot}{alias}"),
            Source::Unpivot(unpivot) => write!(f, "{unpivot}{alias}"),
            Source::Table { name, version, sample } => {
                write!(f, "{name}{}{alias}{}", optional(" ", version.as_ref()), optional(" ", sample.as_ref()))
            }
            Source::Functions { calls, with_ordinality } => {
                match &calls[..] {
                    [only] => only.fmt(f)?,
                    _ => write!(f, "ROWS FROM ({})", commas(calls))?,
                }
                write!(f, "{}{alias}", when(*with_ordinality, " WITH ORDINALITY"))
            }
            Source::Subquery { lateral, query } => write!(f, "{}({query}){alias}", when(*lateral, "LATERAL ")),
            Source::JsonTable(table) => write!(f, "{table}{alias}"),
            Source::Joined { first, joins } => {
                write!(f, "{}{}", when(self.alias.is_some(), "("), join_side(first))?;
                for join in joins {
                    write!(f, " {join}")?;
                }
                write!(f, "{}{alias}", when(self.alias.is_some(), ")"))
            }
        }
    }
}

impl Display for Alias {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let columns: Vec<_> =
            self.columns.iter().map(|(name, ty)| format!("{name}{}", optional(" ", ty.as_ref()))).collect();
        write!(f, "{}{}", self.name, clause(" (", &columns, ")"))
    }
}

impl Display for Sample {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let seed = clause(" REPEATABLE (", self.seed.as_slice(), ")");
        write!(f, "TABLESAMPLE {} ({}){seed}", self.method, commas(&self.args))
    }
}

impl Display for Join {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let right = join_side(&self.right);
        let kind = match self.kind {
            JoinKind::Inner => "JOIN",
            JoinKind::Left => "LEFT JOIN",
            JoinKind::Right => "RIGHT JOIN",
            JoinKind::Full => "FULL JOIN",
        };
        f.write_str(when(self.is_asof, "ASOF "))?;
        match &self.constraint {
            JoinConstraint::Cross => write!(f, "CROSS JOIN {right}"),
            JoinConstraint::Natural => write!(f, "NATURAL {kind} {right}"),
            JoinConstraint::On(condition) => write!(f, "{kind} {right} ON {condition}"),
            JoinConstraint::Using { columns, alias } => {
                write!(f, "{kind} {right} USING ({}){}", commas(columns), optional(" AS ", alias.as_ref()))
            }
        }
    }
}
