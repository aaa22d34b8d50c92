//! The grammar of queries. Each file adds its rules to the parser as methods, which call one another as the clauses nest.

mod calls;
mod changes;
mod from;
mod hints;
mod json;
mod json_query;
mod operands;
mod operators;
mod own_keywords;
mod pivot;
mod query;
mod select;
mod types;
mod wildcards;
mod windows;
