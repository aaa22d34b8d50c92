//! The relations and functions of `pg_catalog`, `information_schema` and `veer`.

mod acl;
mod constraints;
pub mod facts;
mod functions;
mod operators;
mod privileges;
mod procedures;
mod relations;
mod roles;
pub mod rows;
mod state;
mod stored_tables;
mod user_functions;
pub mod veer_schema;
mod view_text;
