//! A view's query as `pg_get_viewdef` gives it: as it was written, but with names that mean the same to whoever asks.

use std::sync::Arc;

use veer_expr::Result;
use veer_expr::functions::quote_identifier;
use veer_planner::Mention;
use veer_planner::parse::RelationKind;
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
        let mut text = view.text.clone();
        if !self.is_built_in(schema) && !view.inputs().iter().all(|input| self.is_found_as_written(input)) {
            // One whose table is gone still has its text.
            for mention in self.mentions_in(schema, &view).unwrap_or_default() {
                self.requalify(&mut text, &view, &mention);
            }
        }
        Ok(Some(format!(" {text};")))
    }

    fn is_found_as_written(&self, input: &Input) -> bool {
        let listed = self.listing().ok().and_then(|it| it.entry(self.relation_oid(&input.schema, &input.name)));
        let is_on_path =
            listed.map_or_else(|| self.outermost().path().contains(&input.schema), |entry| entry.is_on_path);
        input.schema.is_empty() || input.renamed.is_none() && is_on_path
    }

    /// From the last to the first.
    fn mentions_in(&self, schema: &str, view: &Arc<View>) -> Result<Vec<Mention>> {
        let catalog = Visible { describes: true, ..self.outermost() };
        let mut mentions = catalog.described_view(&catalog.opened(schema, view.clone())?)?.mentions;
        mentions.sort_by_key(|mention| std::cmp::Reverse(mention.span.start));
        mentions.dedup_by_key(|mention| mention.span.start);
        Ok(mentions)
    }

    fn requalify(&self, text: &mut String, view: &View, Mention { span, schema, name, is_qualifier }: &Mention) {
        let input = view.input(schema, name);
        let is_found =
            input.map_or_else(|| self.outermost().path().contains(schema), |it| self.is_found_as_written(it));
        let offset = |position: usize| {
            text.char_indices().map(|(offset, _)| offset).chain([text.len()]).nth(position.checked_sub(1)?)
        };
        let (false, Some(start), Some(end)) = (is_found, offset(span.start), offset(span.end)) else { return };
        let current = input.map_or(&name[..], Input::current_name);
        let mut written = format!("{}.{}", quote_identifier(schema), quote_identifier(current));
        // TABLE takes no alias, and needs none.
        if current != name && *is_qualifier && !text[..start].trim_end().to_ascii_lowercase().ends_with("table") {
            written += &format!(" AS {}", quote_identifier(name));
        }
        text.replace_range(start..end, &written);
    }
}
