//! PostgreSQL's classes of keywords.

use sqlparser::keywords::Keyword;

/// Whether an unquoted word cannot name a column or a table.
pub fn is_reserved(word: &str) -> bool {
    is_fully_reserved(word) || names_only_functions(word)
}

#[rustfmt::skip]
pub fn is_fully_reserved(word: &str) -> bool {
    matches!(word,
        "all" | "analyse" | "analyze" | "and" | "any" | "array" | "as" | "asc" | "asymmetric" | "both" | "case" | "cast"
        | "check" | "collate" | "column" | "constraint" | "create" | "current_catalog" | "current_date" | "current_role"
        | "current_time" | "current_timestamp" | "current_user" | "default" | "deferrable" | "desc" | "distinct" | "do"
        | "else" | "end" | "except" | "false" | "fetch" | "for" | "foreign" | "from" | "grant" | "group" | "having"
        | "in" | "initially" | "intersect" | "into" | "lateral" | "leading" | "limit" | "localtime" | "localtimestamp"
        | "not" | "null" | "offset" | "on" | "only" | "or" | "order" | "placing" | "primary" | "references"
        | "returning" | "select" | "session_user" | "some" | "symmetric" | "system_user" | "table" | "then" | "to"
        | "trailing" | "true" | "union" | "unique" | "user" | "using" | "variadic" | "when" | "where" | "window" | "with")
}

#[rustfmt::skip]
fn names_only_functions(word: &str) -> bool {
    matches!(word,
        "authorization" | "binary" | "collation" | "concurrently" | "cross" | "current_schema" | "freeze" | "full"
        | "ilike" | "inner" | "is" | "isnull" | "join" | "left" | "like" | "natural" | "notnull" | "outer" | "overlaps"
        | "right" | "similar" | "tablesample" | "verbose")
}

/// Whether a word needs AS before it to name a result column.
#[rustfmt::skip]
pub fn needs_as(word: &str) -> bool {
    matches!(word,
        "array" | "as" | "create" | "except" | "fetch" | "filter" | "for" | "from" | "grant" | "group" | "having"
        | "intersect" | "into" | "limit" | "offset" | "on" | "order" | "over" | "returning" | "to" | "union" | "where"
        | "window" | "with" | "within")
}

/// The keywords that sqlparser may see. It takes any other for a name, which keeps out other dialects' syntax.
#[rustfmt::skip]
pub fn is_clause_keyword(keyword: Keyword) -> bool {
    use Keyword::*;
    matches!(keyword,
        ALL | AND | AS | ASC | BERNOULLI | BETWEEN | BY | CROSS | CURRENT | DESC | DISTINCT | ELSE | END | EXCEPT | FILTER
        | FIRST | FOLLOWING | FROM | FULL | GROUP | GROUPS | HAVING | INNER | INTERSECT | JOIN | LAST | LATERAL | LEFT
        | LIMIT | MATERIALIZED | NATURAL | NOT | NULLS | OFFSET | ON | ONLY | ORDER | ORDINALITY | OUTER | OVER | PARTITION
        | PRECEDING | RANGE | RECURSIVE | REPEATABLE | RIGHT | ROW | ROWS | SELECT | SYSTEM | TABLESAMPLE | THEN
        | UNBOUNDED | UNION | USING | VALUES | WHEN | WHERE | WINDOW | WITH | WITHIN)
}
