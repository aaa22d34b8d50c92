//! A view's query as `pg_get_viewdef` gives it: as it was written, but with names that mean the same to whoever asks.

use std::ops::Range;
use std::sync::Arc;

use veer_expr::Result;
use veer_expr::functions::quote_identifier;
use veer_planner::parse::RelationKind;
use veer_planner::{Analyzed, Mention};
use veer_storage::definitions::{Input, Name};

use crate::source::{Definition, Entry, View};
use crate::stored::stored_view;
use crate::visible::Visible;

impl Visible {
    pub(super) fn view_text(&self, Entry { schema, listed, .. }: &Entry) -> Result<Option<String>> {
        let view = match listed.kind {
            RelationKind::View if let Some(Definition::View(view)) = self.outermost().open(schema, &listed.name)? => {
                view
            }
            RelationKind::MaterializedView if self.outermost().may_open(schema, &listed.name) => {
                stored_view(&self.directory().stored, &Name::of_relation(schema, &listed.name))?.into()
            }
            _ => return Ok(None),
        };
        // One whose table is gone still has its text.
        let analyzed = if self.is_built_in(schema) { None } else { self.analyzed(schema, &view).ok() };
        let text = analyzed.map_or_else(|| view.text.clone(), |analyzed| self.restated(&view, &analyzed));
        Ok(Some(format!(" {text};")))
    }

    fn analyzed(&self, schema: &str, view: &Arc<View>) -> Result<Analyzed> {
        let catalog = Visible { describes: true, ..self.outermost() };
        catalog.described_view(&catalog.opened(schema, view.clone())?)
    }

    fn restated(&self, view: &View, analyzed: &Analyzed) -> String {
        let mut edits = Vec::from_iter(analyzed.mentions.iter().filter_map(|mention| self.requalified(view, mention)));
        edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
        edits.dedup_by_key(|(range, _)| range.start);
        let mut text = view.text.clone();
        edits.into_iter().for_each(|(range, written)| text.replace_range(range, &written));
        if view.columns.iter().zip(&analyzed.columns).all(|(name, field)| *name == field.name) {
            return text;
        }
        format!("SELECT * FROM ({text}) named ({})", name_list(&view.columns))
    }

    fn is_found_as_written(&self, input: &Input) -> bool {
        let listed = self.listing().ok().and_then(|it| it.entry(self.relation_oid(&input.schema, &input.name)));
        let is_on_path =
            listed.map_or_else(|| self.outermost().path().contains(&input.schema), |entry| entry.is_on_path);
        input.schema.is_empty() || input.renamed.is_none() && is_on_path
    }

    /// What must stand in the text for the name, unless it is right as it is.
    fn requalified(&self, view: &View, mention: &Mention) -> Option<(Range<usize>, String)> {
        let Mention { span, schema, name, is_qualifier, known_columns } = mention;
        let input = view.input(schema, name);
        let is_found =
            input.map_or_else(|| self.outermost().path().contains(schema), |it| self.is_found_as_written(it));
        if is_found && known_columns.is_none() {
            return None;
        }
        let (range, current) = (byte_range(&view.text, span)?, input.map_or(&name[..], Input::current_name));
        let qualified = format!("{}.{}", quote_identifier(schema), quote_identifier(current));
        let start = start_of_keyword(&view.text[..range.start], "only").unwrap_or(range.start);
        // TABLE takes no alias, and needs none.
        let table = start_of_keyword(&view.text[..start], "table");
        let needs_alias = *is_qualifier && table.is_none() && (current != name || known_columns.is_some());
        let alias = if needs_alias { format!(" AS {}", quote_identifier(name)) } else { String::new() };
        // Later columns must stay out of `*`, of NATURAL JOIN and of the reach of bare names.
        Some(match (known_columns.as_deref().map(name_list), table) {
            (None, _) => (range, qualified + &alias),
            (Some(columns), Some(table)) => (table..range.end, format!("SELECT {columns} FROM {qualified}")),
            (Some(columns), None) => (start..range.end, format!("(SELECT {columns} FROM {qualified}){alias}")),
        })
    }
}

fn name_list(names: &[String]) -> String {
    Vec::from_iter(names.iter().map(|name| quote_identifier(name))).join(", ")
}

/// If it is the last word of `text`.
fn start_of_keyword(text: &str, keyword: &str) -> Option<usize> {
    let start = text.trim_end().trim_end_matches(|next: char| next.is_alphanumeric() || next == '_').len();
    text[start..].trim_end().eq_ignore_ascii_case(keyword).then_some(start)
}

/// `span` is in characters, counted from 1.
fn byte_range(text: &str, span: &Range<usize>) -> Option<Range<usize>> {
    let offset = |position: usize| {
        text.char_indices().map(|(offset, _)| offset).chain([text.len()]).nth(position.checked_sub(1)?)
    };
    Some(offset(span.start)?..offset(span.end)?)
}
