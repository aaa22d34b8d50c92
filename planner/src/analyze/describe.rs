//! DESCRIBE and SUMMARIZE, with the columns that DuckDB gives them.

use veer_expr::cast::{CastContext, Scales, cast};
use veer_expr::functions::{self, quote_identifier};
use veer_expr::{Array, Attribute, Category, Error, Expr, Result, SortOrder, SqlType, Structure, Value, with_stack};

use super::Analyzer;
use crate::Plan;
use crate::parse::ast;
use crate::plan::{AggregateCall, SortKey};

const DESCRIBED: [&str; 6] = ["column_name", "column_type", "null", "key", "default", "extra"];
const SUMMARIZED: [&str; 12] = [
    "column_name",
    "column_type",
    "min",
    "max",
    "approx_unique",
    "avg",
    "std",
    "q25",
    "q50",
    "q75",
    "count",
    "null_percentage",
];

fn text(text: &str) -> Expr {
    Expr::literal(Value::text(text), SqlType::Text)
}

fn shown(structure: &Structure) -> String {
    with_stack(|| match structure {
        Structure::Scalar(ty) => ty.to_string(),
        Structure::Struct(fields) => {
            let fields = fields.iter().map(|(name, field)| format!("{} {}", quote_identifier(name), shown(field)));
            format!("struct({})", fields.collect::<Vec<_>>().join(", "))
        }
        Structure::List(item) => format!("{}[]", shown(item)),
        Structure::Map(value) => format!("map(text, {})", shown(value)),
        Structure::Opaque => "jsonb".to_owned(),
    })
}

impl<'a> Analyzer<'a> {
    pub fn describe(&mut self, query: &'a ast::Query) -> Result<Plan> {
        let plan = self.query(query, Scales::Kept)?.plan;
        let row = |(column, origin): (&Attribute, _)| {
            let null = text(if self.catalog.refuses_null(origin) { "NO" } else { "YES" });
            [vec![text(column.name()), self.type_of(column, &plan), null], vec![Expr::null(SqlType::Text); 3]].concat()
        };
        let rows = plan.columns().iter().zip(self.origins_of(&plan)).map(row).collect();
        Ok(Plan::values(DESCRIBED.map(|name| Attribute::new(name, SqlType::Text)).into(), rows))
    }

    fn type_of(&self, column: &Attribute, plan: &Plan) -> Expr {
        match self.structure_of(&column.into(), &[plan]).as_deref() {
            None | Some(Structure::Opaque) => text(&column.ty().to_string()),
            Some(structure) => text(&format!("jsonb: {}", shown(structure))),
        }
    }

    /// One aggregate over all the columns, whose one row is then turned on its side.
    pub fn summarize(&mut self, query: &'a ast::Query) -> Result<Plan> {
        let plan = self.query(query, Scales::Kept)?.plan;
        if plan.columns().is_empty() {
            return Err(Error::unsupported("SUMMARIZE of a query without columns"));
        }
        let mut calls = vec![AggregateCall::new(veer_expr::aggregate::count(), Vec::new()).named()];
        let mut columns = SUMMARIZED.map(|name| (name, Vec::new()));
        for column in plan.columns() {
            let row =
                [vec![text(column.name()), self.type_of(column, &plan)], self.figures(column.into(), &mut calls)?]
                    .concat();
            columns.iter_mut().zip(row).for_each(|((_, items), item)| items.push(item));
        }
        let (rows, outputs) = self.as_rows(plan.aggregate(Vec::new(), calls), columns.into())?;
        Ok(rows.project(outputs))
    }

    /// From `min` on. The first of the `calls` counts the rows.
    fn figures(&self, column: Expr, calls: &mut Vec<(Attribute, AggregateCall)>) -> Result<Vec<Expr>> {
        let rows = Expr::from(&calls[0].0);
        let mut aggregate = |name: &str, args: Vec<Expr>| -> Result<Expr> {
            let (function, args) = functions::aggregate(name, args, self.env)?;
            let order = args.get(1).map(|value| SortKey { expr: value.clone(), order: SortOrder::default() });
            calls.push(
                AggregateCall { order: order.into_iter().collect(), ..AggregateCall::new(function, args) }.named(),
            );
            Ok((&calls[calls.len() - 1].0).into())
        };
        let converted = |value: Expr, ty: SqlType| cast(value, &ty, CastContext::Explicit, self.env);
        let as_text = |value: Result<Expr>| converted(value?, SqlType::Text);
        let ty = column.ty();
        let is_number =
            ty.is_integer() || matches!(ty.unmodified(), SqlType::Numeric | SqlType::Float4 | SqlType::Float8);
        let mut figures = vec![Expr::null(SqlType::Text); 8];

        if *ty == SqlType::Bool {
            (figures[0], figures[1]) = (
                as_text(aggregate("bool_and", vec![column.clone()]))?,
                as_text(aggregate("bool_or", vec![column.clone()]))?,
            );
        } else if let Ok(least) = aggregate("min", vec![column.clone()]) {
            (figures[0], figures[1]) = (as_text(Ok(least))?, as_text(aggregate("max", vec![column.clone()]))?);
        }
        figures[2] = aggregate("approx_count_distinct", vec![column.clone()])?;
        if is_number {
            let float = converted(column.clone(), SqlType::Float8)?;
            (figures[3], figures[4]) =
                (as_text(aggregate("avg", vec![float.clone()]))?, as_text(aggregate("stddev_samp", vec![float]))?);
        }
        if is_number || ty.category() == Category::DateTime {
            let fractions = Array::list([0.25, 0.5, 0.75].map(Value::Float).into());
            let quartiles = aggregate(
                "percentile_disc",
                vec![Expr::literal(fractions.into(), SqlType::array(SqlType::Float8)), column.clone()],
            )?;
            for number in 1..=3 {
                let subscript = Expr::literal(Value::int(number as i32), SqlType::Int4);
                figures[4 + number] = as_text(self.function("array_element", vec![quartiles.clone(), subscript]))?;
            }
        }
        let nulls = self.function("-", vec![rows.clone(), aggregate("count", vec![column.clone()])?])?;
        let hundredfold = self.function("*", vec![converted(nulls, SqlType::Numeric)?, Expr::int8(100)])?;
        let share =
            self.function("/", vec![hundredfold, self.function("nullif", vec![rows.clone(), Expr::int8(0)])?])?;
        figures.extend([rows, converted(share, SqlType::Decimal { precision: 9, scale: 2 })?]);
        Ok(figures)
    }
}
