//! Reads a delete file of paths and positions.

use foldhash::HashMap;
use roaring::RoaringBitmap;
use veer_expr::{Batch, Result, SqlType};

use super::manifest::{DELETED_PATH_ID, ListedFile};
use crate::error::corrupt;
use crate::types::declared::{DeclaredField, DeclaredType};

const DELETED_POSITION_ID: i32 = 2_147_483_545;

/// By the recorded paths of data files.
pub type Positions = HashMap<String, RoaringBitmap>;

pub async fn read_positions(file: &ListedFile) -> Result<Positions> {
    let field = |name, id, ty| DeclaredField { id: Some(id), ..DeclaredField::named(name, DeclaredType::Scalar(ty)) };
    let fields =
        vec![field("file_path", DELETED_PATH_ID, SqlType::Text), field("pos", DELETED_POSITION_ID, SqlType::Int8)];
    let mut all = Positions::default();
    let batches = file.open_deletes(fields).await?.map_batches(positions_of).await?;
    for (path, positions) in batches.into_iter().flatten() {
        *all.entry(path).or_default() |= positions;
    }
    Ok(all)
}

/// The rows are sorted by path, so a batch has few runs of one.
fn positions_of(batch: &Batch) -> Result<Vec<(String, RoaringBitmap)>> {
    let mut runs: Vec<(String, RoaringBitmap)> = Vec::new();
    for row in 0..batch.rows {
        let (path, position) = (batch.columns[0].get(row), batch.columns[1].get(row));
        let position = position.as_int().and_then(|position| u32::try_from(position).ok());
        let (path, position) = path.as_text().zip(position).ok_or_else(|| corrupt("a row names no row of a file"))?;
        match runs.last_mut() {
            Some((last, positions)) if last == path => drop(positions.insert(position)),
            _ => runs.push((path.to_owned(), RoaringBitmap::from([position]))),
        }
    }
    Ok(runs)
}
