//! The files that a plan's scans read after pruning.

use std::collections::HashMap;

use veer_expr::{Expr, Result};
use veer_planner::Plan;
use veer_planner::plan::Node;
use veer_storage::{ScanRequest, ScannedFile, scanned_files};

use crate::Cluster;
use crate::obstacle::{Obstacle, Translated};

pub struct Survey {
    /// By the address of the scan.
    files: HashMap<usize, Vec<ScannedFile>>,
    cluster: Cluster,
    pub bytes: u64,
    pub rows: u64,
}

impl Survey {
    /// It serves for as long as `plan` lives.
    pub fn of(plan: &Plan, cluster: &Cluster) -> Result<Survey> {
        let mut survey = Survey { files: HashMap::new(), cluster: cluster.clone(), bytes: 0, rows: 0 };
        let mut scans: Vec<(&Plan, &[Expr])> = Vec::new();
        plan.walk(&mut |plan| match plan.node() {
            Node::Filter { condition, input } if !condition.is_volatile() => scans.push((input, condition.conjuncts())),
            _ => scans.push((plan, &[])),
        });
        // A scan comes first with its filter, and then without.
        for (plan, filters) in scans {
            let Node::Scan(scan) = plan.node() else { continue };
            let Some(table) = veer_exec::scannable(&scan.table).files() else { continue };
            // Spark would infer other types.
            if table.is_text() {
                continue;
            }
            if !survey.files.contains_key(&plan.address()) {
                let request =
                    ScanRequest { columns: scan.columns.clone(), filters: filters.to_vec(), ..Default::default() };
                let files = cluster.runtime.block_on(scanned_files(table, request))?;
                survey.bytes += files.iter().map(|file| file.bytes).sum::<u64>();
                survey.rows += files.iter().map(|file| file.rows).sum::<u64>();
                survey.files.insert(plan.address(), files);
            }
        }
        Ok(survey)
    }

    /// `None` unless `plan` is a scan of files.
    pub fn files(&self, plan: &Plan) -> Option<&[ScannedFile]> {
        self.files.get(&plan.address()).map(Vec::as_slice)
    }

    /// Where Spark finds the file.
    pub fn path(&self, file: &ScannedFile) -> Translated<String> {
        let name = file.address.rsplit('/').next().unwrap_or_default();
        // Spark skips such files without a word, and Hadoop takes a colon for the end of a scheme.
        let is_skipped = name.starts_with(['_', '.']) || name.ends_with("._COPYING_") || name.contains(':');
        // Spark would match other files, of other tables too.
        let is_pattern = |path: &String| path.contains(['*', '?', '[', ']', '{', '}', '\\']);
        let path = self.cluster.path(&file.address).filter(|path| !is_skipped && !is_pattern(path));
        path.ok_or_else(|| Obstacle(format!("a scan of the file \"{}\"", file.address)))
    }
}
