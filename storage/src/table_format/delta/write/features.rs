//! What a table asks of its writers, and whether Veer can do that.

use serde_json::Value as Json;
use veer_expr::{Error, Result};

use crate::table_format::delta::actions::{Metadata, Protocol};

/// From this version on, a table lists its features.
const LISTING_WRITER: u32 = 7;
const LISTING_READER: u32 = 3;
/// Each with the writer's version that implies it. Most ask nothing until a table makes use of them.
const LEGACY: [(&str, u32); 7] = [
    ("appendOnly", 2),
    ("invariants", 2),
    ("checkConstraints", 3),
    ("changeDataFeed", 4),
    ("generatedColumns", 4),
    ("columnMapping", 5),
    ("identityColumns", 6),
];
const LOCAL_TIMESTAMPS: &str = "timestampNtz";
/// Veer can commit to a table with these, but leaves its checkpoints to others.
#[rustfmt::skip]
const TOLERATED: [&str; 9] = [
    "deletionVectors", "domainMetadata", "inCommitTimestamp", "typeWidening", "typeWidening-preview", "v2Checkpoint",
    "vacuumProtocolCheck", "variantType", "variantType-preview",
];
/// How a column's notes start, and the feature that each is part of.
const COLUMN_RULES: [(&str, &str); 4] = [
    ("delta.invariants", "invariants"),
    ("delta.generationExpression", "generatedColumns"),
    ("delta.identity.", "identityColumns"),
    ("CURRENT_DEFAULT", "allowColumnDefaults"),
];

fn lacking(feature: &str) -> Error {
    Error::unsupported(format!("writing a Delta table with the feature \"{feature}\""))
}

fn is_plain(feature: &str) -> bool {
    feature == LOCAL_TIMESTAMPS || LEGACY.iter().any(|(legacy, _)| *legacy == feature)
}

fn rule_within(schema: &Json) -> Option<&'static str> {
    let notes = schema["metadata"].as_object().into_iter().flat_map(|notes| notes.keys());
    let own = notes.filter_map(|note| COLUMN_RULES.iter().find(|(start, _)| note.starts_with(start))).next();
    let parts = ["type", "elementType", "keyType", "valueType"].into_iter().filter_map(|part| schema.get(part));
    let mut parts = parts.chain(schema["fields"].as_array().into_iter().flatten());
    own.map(|(_, feature)| *feature).or_else(|| parts.find_map(rule_within))
}

pub fn check_can_write(protocol: &Protocol, metadata: &Metadata, schema: &Json) -> Result<()> {
    if let Some(version) = protocol.min_writer_version.filter(|&version| version > LISTING_WRITER) {
        return Err(Error::unsupported(format!("Delta's writer version {version}")));
    }
    let mut listed = protocol.writer_features.iter().flatten().map(String::as_str);
    let mut properties = metadata.configuration.iter().flat_map(|all| all.keys());
    let feature = listed
        .find(|feature| !is_plain(feature) && !TOLERATED.contains(feature))
        .or(properties.any(|name| name.starts_with("delta.constraints.")).then_some("checkConstraints"))
        .or(metadata.enables("delta.enableInCommitTimestamps").then_some("inCommitTimestamp"))
        .or_else(|| rule_within(schema));
    feature.map_or(Ok(()), |feature| Err(lacking(feature)))
}

/// A reader of changes would take the other rows of a rewritten file for deleted and inserted.
pub fn check_can_delete(metadata: &Metadata, rewrites_files: bool) -> Result<()> {
    if metadata.enables("delta.appendOnly") {
        veer_expr::bail!(
            OBJECT_NOT_IN_PREREQUISITE_STATE,
            "the table has the property delta.appendOnly, so its rows stay"
        );
    } else if rewrites_files && metadata.enables("delta.enableChangeDataFeed") {
        return Err(Error::unsupported("changing or deleting some rows of a table with a change data feed"));
    }
    Ok(())
}

pub fn can_write_checkpoint(protocol: &Protocol) -> bool {
    protocol.writer_features.iter().flatten().all(|feature| is_plain(feature))
}

/// The one that most engines read.
pub fn first_protocol() -> Protocol {
    Protocol { min_reader_version: 1, min_writer_version: Some(2), reader_features: None, writer_features: None }
}

/// The least that also allows `timestamp` without a zone. `None` if this one does.
pub fn with_local_timestamps(protocol: &Protocol) -> Option<Protocol> {
    let implied = LEGACY.iter().filter(|(_, since)| Some(*since) <= protocol.min_writer_version);
    let mut writer = protocol.writer_features.clone().unwrap_or_else(|| implied.map(|it| it.0.to_owned()).collect());
    let mapping = protocol.allows_column_mapping().then(|| "columnMapping".to_owned());
    let mut reader = protocol.reader_features.clone().unwrap_or_else(|| mapping.into_iter().collect());
    if reader.iter().any(|feature| feature == LOCAL_TIMESTAMPS) {
        return None;
    }
    writer.push(LOCAL_TIMESTAMPS.to_owned());
    reader.push(LOCAL_TIMESTAMPS.to_owned());
    Some(Protocol {
        min_reader_version: LISTING_READER,
        min_writer_version: Some(LISTING_WRITER),
        reader_features: Some(reader),
        writer_features: Some(writer),
    })
}
