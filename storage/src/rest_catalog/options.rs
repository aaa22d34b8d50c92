//! How a catalog is configured.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CatalogOptions {
    /// Without `/v1`.
    pub uri: String,
    pub warehouse: Option<String>,
    /// For a server that needs one in its paths and doesn't say so.
    pub prefix: Option<String>,
    /// Put before the name of each of its schemas.
    pub schema_prefix: String,

    pub token: Option<String>,
    /// OAuth2's client, as `id:secret`.
    pub credential: Option<String>,
    pub oauth2_server_uri: Option<String>,
    pub scope: Option<String>,
    /// The AWS service that requests are signed for, such as `glue`.
    pub signing_name: Option<String>,
    pub signing_region: Option<String>,

    /// The URLs and folders in which its tables may lie.
    pub storage: Vec<String>,
    pub store: BTreeMap<String, String>,
}
