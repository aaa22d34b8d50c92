//! Sort keys, windows and frames.

use veer_expr::{Error, Result, error};

use crate::parse::ast::{Expr, ExprKind, Frame, FrameBound, FrameExclusion, FrameUnits, Node, OrderKey, Window};
use crate::parse::parser::Parser;

impl Parser<'_> {
    /// Empty unless ORDER BY comes next.
    pub fn order_by(&mut self) -> Result<Vec<OrderKey>> {
        self.list_after("order by", Self::order_key)
    }

    pub fn order_by_all(&mut self) -> Result<OrderKey> {
        self.expect("order by")?;
        let all = Node::new(ExprKind::All, self.span());
        self.expect("all")?;
        self.direction(all)
    }

    pub fn order_key(&mut self) -> Result<OrderKey> {
        let expr = self.expression()?;
        self.direction(expr)
    }

    fn direction(&mut self, expr: Expr) -> Result<OrderKey> {
        let keyword = self.span();
        let descending = match self.after("using", Self::operator)?.map(|operator| operator.symbol).as_deref() {
            None => self.eat_any(&["asc", "desc"]) == Some("desc"),
            Some(symbol @ ("<" | ">")) => symbol == ">",
            Some(symbol @ ("~<~" | "~>~")) => {
                return Err(Error::unsupported(format_args!("ORDER BY with USING {symbol}")).at(keyword.start));
            }
            Some(symbol) => {
                let error = error!(WRONG_OBJECT_TYPE, "operator {symbol} is not a valid ordering operator");
                return Err(error.at(keyword.start));
            }
        };
        let nulls_first = self.eat_meaning(&[("nulls first", true), ("nulls last", false)]).unwrap_or(descending);
        Ok(OrderKey { expr, descending, nulls_first })
    }

    pub fn window(&mut self) -> Result<Node<Window>> {
        let start = self.span();
        let window = self.parenthesized(|this| {
            let has_base = this.at_identifier() && !matches!(this.word(0), "partition" | "rows" | "range" | "groups");
            Ok(Window {
                base: if has_base { Some(this.identifier()?) } else { None },
                partition: this.list_after("partition by", Self::expression)?,
                order: this.order_by()?,
                frame: this.frame()?,
            })
        })?;
        Ok(self.node(start, window))
    }

    fn frame(&mut self) -> Result<Option<Frame>> {
        let units = [("rows", FrameUnits::Rows), ("range", FrameUnits::Range), ("groups", FrameUnits::Groups)];
        let Some(units) = self.eat_meaning(&units) else { return Ok(None) };
        let has_end = self.eat("between");
        let start = self.frame_bound()?;
        let mut end = FrameBound::CurrentRow;
        if has_end {
            self.expect("and")?;
            end = self.frame_bound()?;
        }
        let exclusion = self.after("exclude", Self::frame_exclusion)?.unwrap_or(FrameExclusion::NoOthers);
        Ok(Some(Frame { units, start, end, exclusion }))
    }

    fn frame_bound(&mut self) -> Result<FrameBound> {
        if self.eat("current row") {
            return Ok(FrameBound::CurrentRow);
        }
        let is_unbounded = matches!(self.word(1), "preceding" | "following") && self.eat("unbounded");
        let offset = if is_unbounded { None } else { Some(self.expression()?) };
        if self.eat("preceding") {
            return Ok(FrameBound::Preceding(offset));
        }
        self.expect("following")?;
        Ok(FrameBound::Following(offset))
    }

    fn frame_exclusion(&mut self) -> Result<FrameExclusion> {
        let exclusions = [
            ("no others", FrameExclusion::NoOthers),
            ("current row", FrameExclusion::CurrentRow),
            ("group", FrameExclusion::Group),
            ("ties", FrameExclusion::Ties),
        ];
        self.eat_meaning(&exclusions).ok_or_else(|| self.unexpected())
    }
}
