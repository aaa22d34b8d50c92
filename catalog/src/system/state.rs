//! The system views of the session and the server.

use veer_expr::temporal::Zone;
use veer_expr::{Interval, Value};

use super::rows::Row;
use crate::activity::ActivityView;
use crate::row;
use crate::settings::{ALL, Setting};
use crate::visible::Visible;

impl Visible {
    pub(super) fn activity_rows(&self, view: ActivityView) -> Vec<Row> {
        self.activity.rows(view, self.rights().is_admin)
    }

    pub(super) fn session_rows(&self, relation: &str) -> Vec<Row> {
        match relation {
            "pg_settings" => ALL.iter().map(|&setting| self.setting_row(setting)).collect(),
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

    fn setting_row(&self, setting: Setting) -> Row {
        let (definition, value) = (setting.definition(), self.settings.get(setting));
        let kind = &definition.kind;
        row! {
            name: definition.name, setting: kind.in_base_unit(value), unit: kind.unit(), short_desc: definition.description,
            category: if definition.name.starts_with("veer.") { "Veer" } else { "Client Connection Defaults" },
            context: if kind.is_fixed() { "internal" } else if setting.is_for_admins() { "superuser" } else { "user" }, vartype: kind.type_name(),
            source: if value == self.defaults.get(setting) { "default" } else { "session" }, enumvals: kind.choices(),
            boot_val: kind.in_base_unit(definition.default), reset_val: kind.in_base_unit(self.defaults.get(setting)),
            sourceline: Value::Null,
        }
    }
}
