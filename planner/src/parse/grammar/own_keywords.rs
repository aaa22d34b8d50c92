//! Where a word that is a name to PostgreSQL is one of Veer's own keywords: only where PostgreSQL could not read on.

use sqlparser::tokenizer::Token;
use veer_expr::keywords::Category;

use crate::parse::parser::{Grammar, Parser};

#[rustfmt::skip]
const AFTER_ALIAS: &[&str] = &[
    "cross", "except", "fetch", "for", "full", "group", "having", "inner", "intersect", "join", "limit", "natural", "offset", "on",
    "order", "returning", "tablesample", "union", "using", "where", "window", "with",
];

impl Parser<'_> {
    /// Whether what comes after `distance` tokens can follow an item of FROM.
    pub fn follows_table(&self, distance: usize) -> bool {
        match (self.peek(distance), self.word(distance)) {
            (Token::Comma | Token::RParen | Token::SemiColon | Token::EOF, _) => true,
            (_, "left" | "right") => *self.peek(distance + 1) != Token::LParen,
            (_, word) => AFTER_ALIAS.contains(&word),
        }
    }

    pub fn is_identifier(&self, distance: usize) -> bool {
        matches!(self.category(distance), Some(Category::Unreserved | Category::ColumnName))
    }

    /// Whether the next word can be an alias, with or without columns.
    fn may_be_alias(&self) -> bool {
        if *self.peek(1) != Token::LParen {
            return self.follows_table(1);
        }
        // A column's definition.
        if self.is_identifier(2) && self.is_identifier(3) && !matches!(self.word(3), "between" | "at") {
            return true;
        }
        let mut distance = 2;
        while self.is_identifier(distance) && *self.peek(distance + 1) == Token::Comma {
            distance += 2;
        }
        self.is_identifier(distance) && *self.peek(distance + 1) == Token::RParen && self.follows_table(distance + 2)
    }

    /// Whether QUALIFY, PIVOT or UNPIVOT comes next, where an alias could.
    pub fn at_own_clause(&self) -> bool {
        matches!(self.word(0), "qualify" | "pivot" | "unpivot")
            && self.grammar == Grammar::Current
            && !self.may_be_alias()
    }

    pub fn at_asof_join(&self) -> bool {
        self.word(0) == "asof" && matches!(self.word(1), "join" | "inner" | "left" | "right" | "full")
    }

    /// Whether a query of Veer's own starts there, where an expression or a join could.
    pub fn has_own_query(&self, distance: usize) -> bool {
        let ends: fn(&Self, usize) -> bool = match self.word(distance) {
            "describe" | "summarize" => |this, end| *this.peek(end) == Token::RParen,
            "pivot" | "unpivot" => |this, end| this.word(end) == "on",
            _ => return false,
        };
        let mut end = distance + 2;
        while *self.peek(end) == Token::Period {
            end += 2;
        }
        match (self.peek(distance + 1), self.word(distance + 1)) {
            _ if self.grammar == Grammar::First => false,
            (_, "select" | "table") => true,
            (Token::LParen, _) => matches!(self.word(distance + 2), "select" | "with"),
            (Token::EscapedStringLiteral(_), _) => ends(self, end),
            (_, word) if word.starts_with("read_") && *self.peek(end) == Token::LParen => {
                matches!(self.peek(end + 1), Token::EscapedStringLiteral(_))
            }
            _ => self.is_identifier(distance + 1) && ends(self, end),
        }
    }

    /// Whether one starts here, where only a query could.
    pub fn at_own_statement(&self) -> bool {
        matches!(self.word(0), "describe" | "desc" | "summarize" | "pivot" | "unpivot")
    }
}
