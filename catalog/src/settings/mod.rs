//! The settings. One table of them serves SET, SHOW, start-up parameters and the configuration file.

mod caps;
mod changes;
mod kind;
mod planning;
mod table;
mod tuning;
mod values;

pub use changes::{SettingChange, SettingChanges};
pub use table::{ALL, Setting};
pub use tuning::{TUNINGS, Tuning};
pub use values::Settings;
