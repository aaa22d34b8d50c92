//! The syntax that only Veer has. A text holds both spellings, as `⟦own¦standard⟧`.

use super::Generator;

/// The text in one of its spellings.
pub fn spelled(text: &str, is_own: bool) -> String {
    // For each open bracket, whether what comes next is wanted.
    let (mut spelled, mut wanted) = (String::new(), Vec::new());
    for character in text.chars() {
        match character {
            '⟦' => wanted.push(is_own),
            '¦' => *wanted.last_mut().unwrap() = !is_own,
            '⟧' => drop(wanted.pop()),
            _ => spelled.extend(wanted.iter().all(|&it| it).then_some(character)),
        }
    }
    spelled
}

impl Generator {
    /// A query over `sql`, with the same columns.
    pub(super) fn in_own_syntax(&mut self, sql: &str, width: usize) -> String {
        let names = Vec::from_iter((0..width).map(|number| format!("c{number}")));
        let (all, reversed) = (names.join(", "), Vec::from_iter(names.iter().rev().cloned()).join(", "));
        match self.choices.below(7) {
            0 => {
                let rank =
                    format!("{}() OVER (PARTITION BY c0 ORDER BY {all})", self.choices.pick(&["row_number", "rank"]));
                format!(
                    "SELECT {all} FROM ⟦¦(SELECT *, {rank} AS place FROM ⟧({sql}) q ⟦QUALIFY {rank}¦) ranked WHERE place⟧ <= 2"
                )
            }
            1 => format!(
                "SELECT {all} FROM (SELECT *, count(*) AS n FROM ({sql}) g GROUP BY ⟦ALL¦{all}⟧) counted WHERE n < 3"
            ),
            2 => format!("SELECT * FROM ({sql}) o ORDER BY ⟦ALL¦{all}⟧ LIMIT 3"),
            3 => format!(
                "SELECT ⟦* EXCLUDE (extra) REPLACE (c0 AS c0)¦{all}⟧ FROM (SELECT 1 AS extra, * FROM ({sql}) e) wider"
            ),
            4 => format!("SELECT * FROM ({sql}) a UNION ALL ⟦BY NAME SELECT {reversed}¦SELECT *⟧ FROM ({sql}) b"),
            5 => format!(
                "SELECT {all} FROM (SELECT ⟦*¦{all}, count(*) FILTER (WHERE has) AS yes⟧ FROM (SELECT *, c0 IS NOT NULL AS has FROM ({sql}) p) \
                 marked ⟦PIVOT (count(*) FOR has IN (true AS yes))¦GROUP BY {all}⟧) pivoted WHERE yes <> 2"
            ),
            _ => format!(
                "SELECT {all} FROM (SELECT *, 1 AS x, CASE WHEN c0 IS NULL THEN 2 END AS y FROM ({sql}) u) wide\
                 ⟦ UNPIVOT (n FOR label IN (x, y))¦, unnest(ARRAY[x, y]) n WHERE n IS NOT NULL⟧"
            ),
        }
    }
}
