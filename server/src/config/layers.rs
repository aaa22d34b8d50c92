//! Merges the options: flags override `VEER_*` variables, which override the file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command};
use config::{Config as Layer, ConfigError, Environment, File, FileFormat, Source, ValueKind};
use veer_catalog::settings::Settings;
use veer_expr::{Error, Result, error};

use super::options::Options;

const DEFAULT_FILE: &str = "conf/veer.toml";
/// The variables that give an entry of one of the file's tables.
const TABLE_PREFIXES: [&str; 4] = ["VEER_STORE__", "VEER_MOUNTS__", "VEER_ICEBERG__", "VEER_SETTINGS__"];

/// The flags that are no option themselves.
#[derive(Args, Clone)]
pub struct Sources {
    /// The default of a session setting; may be repeated
    #[arg(long, global = true, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// A TOML file [default: conf/veer.toml, if it exists]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Sources {
    pub fn flags() -> Vec<clap::Arg> {
        Sources::augment_args(Command::default()).get_arguments().cloned().collect()
    }
}

pub struct Merged {
    pub options: Options,
    pub settings: Settings,
    pub unknown_variables: Vec<String>,
}

/// A flag for each option, which may stand before or after the subcommand.
pub fn flags() -> Vec<clap::Arg> {
    Options::augment_args(Command::default()).get_arguments().map(|flag| flag.clone().global(true)).collect()
}

/// `matches` are those of a command with [`flags`].
pub fn merge(matches: &ArgMatches, sources: Sources, mut variables: HashMap<String, String>) -> Result<Merged> {
    let named = sources.config.or(variables.remove("VEER_CONFIG").map(PathBuf::from));
    let unknown_variables = take_unknown(&mut variables);
    let defaults = defaults()?;
    let mut settings = Settings::default();

    let mut file = Layer::default();
    if let Some(path) = named.as_deref().or(Some(Path::new(DEFAULT_FILE)).filter(|path| path.exists())) {
        let place = format!("\"{}\"", path.display());
        let text = std::fs::read_to_string(path).map_err(|cause| invalid(&place, &cause))?;
        let source = File::from_str(&text, FileFormat::Toml);
        file = checked(source, &defaults, &mut settings).map_err(|cause| invalid(&place, &cause))?;
    }
    let source = Environment::with_prefix("VEER").prefix_separator("_").separator("__").source(Some(variables));
    let variables = checked(source, &defaults, &mut settings).map_err(|cause| invalid("a VEER_ variable", &cause))?;
    for assignment in &sources.set {
        let (name, value) = assignment.split_once('=').ok_or_else(|| invalid("--set", &"expected NAME=VALUE"))?;
        settings.configure(name, value).map_err(|cause| invalid("--set", &cause))?;
    }

    let given = of_flags(matches, ValueSource::CommandLine)?;
    let options = options_of([defaults, file, variables, given]).map_err(|cause| invalid("the flags", &cause))?;
    Ok(Merged { options, settings, unknown_variables })
}

fn take_unknown(variables: &mut HashMap<String, String>) -> Vec<String> {
    let known: Vec<_> = flags().iter().map(|flag| format!("VEER_{}", flag.get_id().as_str().to_uppercase())).collect();
    let is_known = |name: &String| known.contains(name) || TABLE_PREFIXES.iter().any(|start| name.starts_with(start));
    let mut unknown: Vec<_> = variables.extract_if(|name, _| !is_known(name)).map(|(name, _)| name).collect();
    unknown.sort();
    unknown
}

/// The values that come from `source`.
fn of_flags(matches: &ArgMatches, source: ValueSource) -> Result<Layer> {
    let mut layer = Layer::builder();
    for flag in flags() {
        let name = flag.get_id().as_str();
        if let Some(value) = matches.get_raw(name).into_iter().flatten().next()
            && matches.value_source(name) == Some(source)
        {
            layer = layer.set_override(name, &*value.to_string_lossy()).map_err(Error::internal)?;
        }
    }
    layer.build().map_err(Error::internal)
}

/// Later layers override earlier ones.
fn options_of<const N: usize>(layers: [Layer; N]) -> Result<Options, ConfigError> {
    layers.into_iter().fold(Layer::builder(), |merged, layer| merged.add_source(layer)).build()?.try_deserialize()
}

/// Reads one layer on its own, so that an error can name it. Its settings are applied at once, since two layers may
/// spell a setting's name differently.
fn checked(
    source: impl Source + Send + Sync + 'static,
    defaults: &Layer,
    settings: &mut Settings,
) -> Result<Layer, Box<dyn std::error::Error>> {
    let layer = Layer::builder().add_source(source).build()?;
    // A dotted name such as `veer.adaptive` arrives as nested tables.
    let mut pending = Vec::from_iter(options_of([defaults.clone(), layer.clone()])?.settings);
    while let Some((name, value)) = pending.pop() {
        match value.kind {
            ValueKind::Table(table) => {
                pending.extend(table.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)))
            }
            _ => settings.configure(&name, &value.into_string().map_err(|cause| format!("{cause} for {name}"))?)?,
        }
    }
    Ok(layer)
}

fn defaults() -> Result<Layer> {
    let without_flags = Command::default().args(flags()).get_matches_from(["veer"]);
    of_flags(&without_flags, ValueSource::DefaultValue)
}

/// On one line, and without a misplaced value, which may be a secret. TOML's errors draw the faulty line under their first.
fn invalid(place: &str, cause: &dyn std::fmt::Display) -> Error {
    let mut cause = cause.to_string();
    if let Some((start, end)) = cause.find("invalid type: ").zip(cause.rfind(", expected ")).filter(|(a, b)| a < b) {
        cause.replace_range(start..end, "invalid type");
    }
    let lines: Vec<_> = cause.lines().filter(|line| !line.is_empty() && !line.contains(" |")).collect();
    error!(INVALID_PARAMETER_VALUE, "invalid configuration in {place}: {}", lines.join(": "))
}
