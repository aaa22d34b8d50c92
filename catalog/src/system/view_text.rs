//! A view's query as `pg_get_viewdef` gives it: as it was written, but with names that mean the same to whoever asks.

use std::ops::Range;
use std::sync::Arc;

use veer_expr::Result;
use veer_expr::functions::quote_identifier;
use veer_planner::parse::RelationKind;
use veer_planner::{Analyzed, Expansion, Mention};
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
        let dotted = |parts: &Vec<String>| Vec::from_iter(parts.iter().map(|part| quote_identifier(part))).join(".");
        let mut edits = Vec::new();
        for Expansion { span, columns } in &analyzed.expansions {
            // In `SELECT*FROM`, names need the spaces.
            let list = Vec::from_iter(columns.iter().map(dotted)).join(", ");
            edits.extend(byte_range(&view.text, span).map(|range| (range, format!(" {list} "))));
        }
        edits.extend(analyzed.mentions.iter().filter_map(|mention| self.requalified(view, mention)));
        edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
        edits.dedup_by_key(|(range, _)| range.start);
        let mut text = view.text.clone();
        edits.into_iter().for_each(|(range, written)| text.replace_range(range, &written));
        if view.columns.iter().zip(&analyzed.columns).all(|(name, field)| *name == field.name) {
            return text;
        }
        let names = Vec::from_iter(view.columns.iter().map(|name| quote_identifier(name))).join(", ");
        format!("SELECT * FROM ({text}) named ({names})")
    }

    fn is_found_as_written(&self, input: &Input) -> bool {
        let listed = self.listing().ok().and_then(|it| it.entry(self.relation_oid(&input.schema, &input.name)));
        let is_on_path =
            listed.map_or_else(|| self.outermost().path().contains(&input.schema), |entry| entry.is_on_path);
        input.schema.is_empty() || input.renamed.is_none() && is_on_path
    }

    /// What must stand in the text for the name, unless it is right as it is.
    fn requalified(&self, view: &View, mention: &Mention) -> Option<(Range<usize>, String)> {
        let Mention { span, schema, name, is_qualifier } = mention;
        let input = view.input(schema, name);
        if input.map_or_else(|| self.outermost().path().contains(schema), |it| self.is_found_as_written(it)) {
            return None;
        }
        let (range, current) = (byte_range(&view.text, span)?, input.map_or(&name[..], Input::current_name));
        let mut written = format!("{}.{}", quote_identifier(schema), quote_identifier(current));
        // TABLE takes no alias, and needs none.
        if current != name
            && *is_qualifier
            && !view.text[..range.start].trim_end().to_ascii_lowercase().ends_with("table")
        {
            written += &format!(" AS {}", quote_identifier(name));
        }
        Some((range, written))
    }
}

/// `span` is in characters, counted from 1.
fn byte_range(text: &str, span: &Range<usize>) -> Option<Range<usize>> {
    let offset = |position: usize| {
        text.char_indices().map(|(offset, _)| offset).chain([text.len()]).nth(position.checked_sub(1)?)
    };
    Some(offset(span.start)?..offset(span.end)?)
}
