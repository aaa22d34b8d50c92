//! Fixes what a view means when it is made, and gives it that meaning whenever it is read.
//!
//! A view is kept as text, and analyzed by each query. Its [`Binding`] shows that analysis only the relations and
//! columns that there were at first, and has it read literals under the settings of that time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use veer_expr::format::parse_zone;
use veer_expr::temporal::Timestamptz;
use veer_expr::{Environment, Field, Result, SqlType, bail};
use veer_planner::parse::{ViewDefinition, is_security_barrier};
use veer_planner::{Analyzed, Parameters, analyze};
use veer_storage::definitions::{Binding, Input};

use crate::access::Rights;
use crate::columns::renamed;
use crate::settings::{Setting, Settings};
use crate::source::View;
use crate::visible::Visible;

const BOUND_SETTINGS: [Setting; 4] = [Setting::TimeZone, Setting::DateStyle, Setting::IntervalStyle, Setting::AnsiMode];

pub(crate) fn bound_settings(settings: &Settings) -> BTreeMap<String, String> {
    BOUND_SETTINGS.map(|setting| (setting.definition().name.to_owned(), settings.get(setting).to_owned())).into()
}

pub struct NewView {
    pub view: View,
    pub fields: Vec<Field>,
    /// The OIDs of the relations that it reads.
    pub relations: Vec<u32>,
}

impl View {
    pub(crate) fn inputs(&self) -> &[Input] {
        self.binding.as_ref().map_or(&[], |binding| &binding.inputs)
    }

    pub(crate) fn input(&self, schema: &str, name: &str) -> Option<&Input> {
        let named = self.inputs().iter().find(|input| input.schema == schema && input.name == name);
        named.or_else(|| self.computed_path(name).filter(|_| schema.is_empty()))
    }

    /// An input of `read_parquet` is named by its argument, which each version prints in its own way. Only the strings
    /// and numbers in it stay the same.
    fn computed_path(&self, argument: &str) -> Option<&Input> {
        let mut paths: Vec<_> = self.inputs().iter().filter(|input| input.schema.is_empty()).collect();
        if paths.len() > 1 {
            paths.retain(|input| literals(&input.name) == literals(argument));
        }
        if let [only] = paths[..] { Some(only) } else { None }
    }
}

fn literals(expression: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for (position, piece) in expression.split('\'').enumerate() {
        if position % 2 == 1 {
            found.push(piece);
        } else {
            let words = piece.split(|c: char| !c.is_alphanumeric());
            found.extend(words.filter(|word| word.starts_with(|c: char| c.is_ascii_digit())));
        }
    }
    // A cast or a special form may be printed with its parts in another order.
    found.sort_unstable();
    found
}

impl Visible {
    pub fn new_view(&self, definition: &ViewDefinition) -> Result<NewView> {
        let ViewDefinition { columns: names, options, query, text } = definition;
        if query.parameter_count() > 0 {
            bail!(UNDEFINED_PARAMETER, "there is no parameter ${}", query.parameter_count());
        }
        if query.has_varying_columns() {
            bail!(FEATURE_NOT_SUPPORTED, "PIVOT in a view needs a list of values, with IN");
        }
        let analyzed = analyze(query, self, &self.environment(), Parameters::NONE)?;
        let fields = renamed(analyzed.columns, names.iter())?;
        let (settings, inputs) = (bound_settings(&self.settings), self.stored_inputs(analyzed.inputs));
        let view = View {
            text: text.to_owned(),
            query: query.clone(),
            columns: fields.iter().map(|field| field.name.clone()).collect(),
            search_path: self.lasting_path(),
            binding: Some(Binding { settings, made: self.env.now.0, inputs }),
            options: options.clone(),
            owner: None,
        };
        Ok(NewView { view, fields, relations: analyzed.relations })
    }

    fn stored_inputs(&self, inputs: Vec<veer_planner::Input>) -> Vec<Input> {
        let inputs = inputs.into_iter().map(|veer_planner::Input { schema, name, columns }| Input {
            schema: self.actual_schema(&schema),
            name,
            renamed: None,
            columns: columns.iter().map(|column| column.name().to_owned()).collect(),
        });
        BTreeSet::from_iter(inputs).into_iter().collect()
    }

    /// Other views may depend on the columns of `old`, so it can only gain more.
    pub fn check_replacement(&self, schema: &str, old: Arc<View>, new: &[Field]) -> Result<()> {
        // One whose table is gone still has its names.
        let fields = self.view_columns(&self.opened(schema, old.clone())?).unwrap_or_default();
        let names =
            if fields.is_empty() { old.columns.clone() } else { fields.iter().map(|it| it.name.clone()).collect() };
        if new.len() < names.len() {
            bail!(INVALID_TABLE_DEFINITION, "cannot drop columns from view");
        }
        for (position, (name, new)) in names.iter().zip(new).enumerate() {
            if *name != new.name {
                bail!(INVALID_TABLE_DEFINITION, "cannot change name of view column \"{name}\" to \"{}\"", new.name);
            }
            // Veer gives a computed number a precision, where PostgreSQL gives it none.
            let is_same =
                |old: &SqlType| *old == new.ty || [old, &new.ty].map(SqlType::oid) == [SqlType::Numeric.oid(); 2];
            if let Some(Field { ty, .. }) = fields.get(position).filter(|old| !is_same(&old.ty)) {
                bail!(
                    INVALID_TABLE_DEFINITION,
                    "cannot change data type of view column \"{name}\" from {ty} to {}",
                    new.ty
                );
            }
        }
        Ok(())
    }

    /// Analyzes it to describe it, and not to run it.
    pub(crate) fn described_view(&self, view: &veer_planner::View) -> Result<Analyzed> {
        let env = view.environment(&Visible { describes: true, ..self.clone() }.environment());
        analyze(&view.query, &*view.catalog, &env, Parameters::NONE)
    }

    pub(crate) fn view_columns(&self, view: &veer_planner::View) -> Result<Vec<Field>> {
        let mut fields = self.described_view(view)?.columns;
        fields.iter_mut().zip(&view.columns).for_each(|(field, name)| field.name.clone_from(name));
        Ok(fields)
    }

    pub(crate) fn opened(&self, schema: &str, mut view: Arc<View>) -> Result<veer_planner::View> {
        if view.binding.is_none() && !self.is_built_in(schema) {
            let binding = self.late_bindings.get(&view).or_else(|| self.bind_late(&view));
            view = Arc::new(View { binding, ..View::clone(&view) });
        }
        let definer = view.owner.as_ref().map(|owner| self.current_directory().map(|it| Rights::of(owner, &it).into()));
        let unlimited = !self.is_built_in(schema) && definer.is_none();
        Visible { unlimited, definer: definer.transpose()?, ..self.clone() }.within(view)
    }

    /// The view, which reads with these rights.
    pub(crate) fn within(self, view: Arc<View>) -> Result<veer_planner::View> {
        let within = Visible { view: Some(view.clone()), ..self };
        let origin = view.binding.as_ref().map(|binding| within.origin(binding).map(Arc::new)).transpose()?;
        let (query, columns) = (view.query.clone(), view.columns.clone());
        let is_security_barrier = is_security_barrier(&view.options);
        Ok(veer_planner::View { query, columns, catalog: Box::new(within), origin, is_security_barrier })
    }

    /// `None` if the view cannot be analyzed now. The query that reads it then meets the same error.
    fn bind_late(&self, view: &Arc<View>) -> Option<Binding> {
        // Views may read one another in a circle, which only a single analysis notices.
        if self.describes {
            return None;
        }
        let within = Visible { view: Some(view.clone()), unlimited: true, describes: true, ..self.clone() };
        let settings = bound_settings(&self.late_bindings.server_settings);
        let binding = Binding { settings, made: self.env.now.0, inputs: Vec::new() };
        let analyzed = analyze(&view.query, &within, &within.origin(&binding).ok()?, Parameters::NONE).ok()?;
        Some(self.late_bindings.insert(view, Binding { inputs: self.stored_inputs(analyzed.inputs), ..binding }))
    }

    fn origin(&self, binding: &Binding) -> Result<Environment> {
        let mut settings = Settings::default();
        binding.settings.iter().try_for_each(|(name, value)| settings.set(name, value))?;
        Ok(Environment {
            time_zone: parse_zone(settings.get(Setting::TimeZone))?,
            styles: settings.styles(),
            ansi_mode: settings.is_on(Setting::AnsiMode),
            now: Timestamptz(binding.made),
            host: Some(Arc::new(self.clone())),
            ..self.env.clone()
        })
    }

    /// Of a relation that a view's text names.
    pub(crate) fn current_name<'a>(&'a self, schema: &str, written: &'a str) -> &'a str {
        self.view.as_ref().and_then(|view| view.input(schema, written)).map_or(written, Input::current_name)
    }

    /// Within a view, no later relation may take the place of one that it reads.
    pub(crate) fn is_in_reach(&self, schema: &str, name: &str) -> bool {
        self.view.as_ref().is_none_or(|view| match view.binding {
            Some(_) => view.input(&self.actual_schema(schema), name).is_some(),
            None => !self.is_temporary_schema(schema),
        })
    }
}
