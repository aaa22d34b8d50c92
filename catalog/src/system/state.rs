//! The system views of the session and the server.

use veer_expr::temporal::Zone;
use veer_expr::{Interval, Value};

use super::facts::SystemRelation;
use super::rows::{Cell, Row};
use crate::activity::ActivityView;
use crate::row;
use crate::settings::{ALL, Setting, TUNINGS, Tuning};
use crate::visible::Visible;

impl Visible {
    pub(super) fn activity_rows(&self, view: ActivityView) -> Vec<Row> {
        self.activity.rows(view, self.rights().is_admin)
    }

    pub(super) fn session_rows(&self, relation: &str) -> Vec<Row> {
        match relation {
            "pg_settings" => {
                let own = ALL.iter().map(|&setting| self.setting_row(setting));
                own.chain(TUNINGS.iter().map(|tuning| self.tuning_row(tuning))).collect()
            }
            "pg_stat_activity" => self.activity_rows(ActivityView::Sessions),
            "pg_stat_ssl" => self.activity_rows(ActivityView::Encryption),
            "pg_prepared_statements" => self.activity_rows(ActivityView::PreparedStatements),
            "pg_stat_statements" => self.activity_rows(ActivityView::StatementTotals),
            "pg_cursors" => self.activity_rows(ActivityView::Cursors),
            "pg_timezone_names" => {
                let now = self.env.now;
                let zones = Zone::all().map(|zone| {
                    let offset = Value::Interval(Interval::from_micros(i64::from(zone.offset_at(now)) * 1_000_000));
                    row!(name: zone.name(), abbrev: zone.abbreviation_at(now), utc_offset: offset, is_dst: zone.is_summer_at(now))
                });
                zones.collect()
            }
            _ => Vec::new(),
        }
    }

    /// The rows of `pg_settings`, as an array of records.
    pub(super) fn all_settings(&self) -> Value {
        let fields = SystemRelation::named("pg_catalog", "pg_settings").map_or(Vec::new(), SystemRelation::fields);
        let record = |row: Row| {
            let value = |name: &str| row.iter().find(|(own, _)| *own == name).map(|(_, value)| value.clone()).cell();
            Value::Record(fields.iter().map(|field| value(&field.name)).collect())
        };
        self.session_rows("pg_settings").into_iter().map(record).collect::<Vec<_>>().cell()
    }

    fn tuning_row(&self, tuning: &Tuning) -> Row {
        let (value, default) = (self.settings.tuned(tuning), self.defaults.tuned(tuning));
        let filled = |text: &'static str| (!text.is_empty()).then_some(text);
        row! {
            name: tuning.name, setting: tuning.in_base_unit(value), unit: filled(tuning.unit), short_desc: Tuning::DESCRIPTION,
            category: "No Effect", context: tuning.context, vartype: tuning.type_name, source: if value == default { "default" } else { "session" },
            min_val: filled(tuning.least), max_val: filled(tuning.greatest), enumvals: Some(tuning.choices.clone()).filter(|it| !it.is_empty()),
            boot_val: tuning.in_base_unit(&tuning.default), reset_val: tuning.in_base_unit(default),
            sourceline: Value::Null, pending_restart: false,
        }
    }

    fn setting_row(&self, setting: Setting) -> Row {
        let (definition, value) = (setting.definition(), self.settings.get(setting));
        let kind = &definition.kind;
        row! {
            name: definition.name, setting: kind.in_base_unit(value), unit: kind.unit(), short_desc: definition.description,
            category: if definition.name.starts_with("veer.") { "Veer" } else { "Client Connection Defaults" },
            context: if kind.is_fixed() { "internal" } else if setting.is_for_admins() { "superuser" } else { "user" }, vartype: kind.type_name(),
            source: if value == self.defaults.get(setting) { "default" } else { "session" }, enumvals: kind.choices(),
            boot_val: kind.in_base_unit(definition.default), reset_val: kind.in_base_unit(self.defaults.get(setting)),
            sourceline: Value::Null, pending_restart: false,
        }
    }
}
