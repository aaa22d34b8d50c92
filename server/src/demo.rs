//! Generates the TPC-H lake that `veer demo` serves.

use std::fs::File;
use std::path::Path;

use arrow_array::RecordBatchReader;
use indicatif::{ProgressBar, ProgressStyle};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use tpchgen::generators::*;
use tpchgen_arrow::*;
use veer_expr::{Error, Result, bail, error};

pub const EXAMPLE_QUERY: &str = "    SELECT n_name, count(*) AS orders, sum(o_totalprice) AS revenue
    FROM orders JOIN customer ON c_custkey = o_custkey JOIN nation ON n_nationkey = c_nationkey
    GROUP BY n_name ORDER BY revenue DESC LIMIT 5;";

/// About the rows of all the tables at scale factor 1.
const ROWS_PER_SCALE: f64 = 8_661_245.0;
const ROW_GROUP_ROWS: usize = 1 << 17;

pub async fn generate(folder: &Path, scale: f64) -> Result<()> {
    if !(0.01..=100.0).contains(&scale) {
        bail!(INVALID_PARAMETER_VALUE, "--scale must be between 0.01 and 100, not {scale}");
    }
    let style = ProgressStyle::with_template("Generating TPC-H {bar:40} {percent}%").map_err(Error::internal)?;
    let progress = ProgressBar::new((scale * ROWS_PER_SCALE) as u64).with_style(style);
    progress.tick();
    type Generate = fn(f64) -> Box<dyn RecordBatchReader>;
    let tables: [(&str, Generate); 8] = [
        ("lineitem", |scale| Box::new(LineItemArrow::new(LineItemGenerator::new(scale, 1, 1)))),
        ("orders", |scale| Box::new(OrderArrow::new(OrderGenerator::new(scale, 1, 1)))),
        ("partsupp", |scale| Box::new(PartSuppArrow::new(PartSuppGenerator::new(scale, 1, 1)))),
        ("part", |scale| Box::new(PartArrow::new(PartGenerator::new(scale, 1, 1)))),
        ("customer", |scale| Box::new(CustomerArrow::new(CustomerGenerator::new(scale, 1, 1)))),
        ("supplier", |scale| Box::new(SupplierArrow::new(SupplierGenerator::new(scale, 1, 1)))),
        ("nation", |scale| Box::new(NationArrow::new(NationGenerator::new(scale, 1, 1)))),
        ("region", |scale| Box::new(RegionArrow::new(RegionGenerator::new(scale, 1, 1)))),
    ];
    let tasks = tables.map(|(name, batches)| {
        let (path, progress) = (folder.join(format!("{name}.parquet")), progress.clone());
        tokio::task::spawn_blocking(move || {
            let written = write(&path, batches(scale), &progress);
            written.map_err(|cause| error!(IO_ERROR, "could not write \"{}\": {cause}", path.display()))
        })
    });
    for task in tasks {
        task.await.map_err(Error::internal)??;
    }
    progress.finish_and_clear();
    Ok(())
}

fn write(path: &Path, batches: Box<dyn RecordBatchReader>, progress: &ProgressBar) -> parquet::errors::Result<()> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS));
    let mut writer = ArrowWriter::try_new(File::create(path)?, batches.schema(), Some(properties.build()))?;
    for batch in batches {
        let batch = batch?;
        writer.write(&batch)?;
        progress.inc(batch.num_rows() as u64);
    }
    writer.close().map(drop)
}
