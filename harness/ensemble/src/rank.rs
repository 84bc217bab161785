//! Ranks of one member's scores across many recordings.

use chorus_core::Score;
use rayon::prelude::*;

use crate::align::Regridded;

/// Classes gathered in one pass: a cache line of each row.
const BLOCK: usize = 16;

/// Replaces each score by its rank within its class, among the covered windows of all `views`, over
/// their number. Equal scores share their mean rank, as in `scipy.stats.rankdata`. Zeros stay
/// zeros: a rank would name a class that the member did not.
pub(crate) fn to_quantiles(views: &mut [Regridded<'_, Score>]) {
    let mut rows: Vec<&mut [Score]> = Vec::new();
    for Regridded { scores, uncovered } in views {
        let covered = scores
            .to_mut()
            .rows_mut()
            .enumerate()
            .filter(|(row, _)| uncovered.binary_search(row).is_err());
        rows.extend(covered.map(|(_, row)| row));
    }
    let classes = rows.first().map_or(0, |row| row.len());
    let mut blocks: Vec<Vec<&mut [Score]>> =
        (0..classes.div_ceil(BLOCK)).map(|_| Vec::with_capacity(rows.len())).collect();
    for row in rows {
        blocks.iter_mut().zip(row.chunks_mut(BLOCK)).for_each(|(block, part)| block.push(part));
    }
    blocks.into_par_iter().for_each(rank_block);
}

fn rank_block(mut rows: Vec<&mut [Score]>) {
    let (count, width) = (rows.len(), rows[0].len());
    let mut columns = vec![Score::ZERO; count * width];
    for (index, row) in rows.iter().enumerate() {
        row.iter().enumerate().for_each(|(class, score)| columns[class * count + index] = *score);
    }
    let mut keys = Vec::with_capacity(count);
    for column in columns.chunks_exact_mut(count) {
        keys.clear();
        let key = |(score, row): (&Score, u64)| u64::from(score.order()) << 32 | row;
        keys.extend(column.iter().zip(0..).map(key));
        keys.sort_unstable();
        let mut below = 0;
        for ties in keys.chunk_by(|a, b| a >> 32 == b >> 32) {
            let quantile = (2 * below + ties.len() + 1) as f64 / (2 * count) as f64;
            let quantile = if ties[0] >> 32 == 0 { Score::ZERO } else { Score::new(quantile) };
            ties.iter().for_each(|key| column[*key as u32 as usize] = quantile);
            below += ties.len();
        }
    }
    for (index, row) in rows.iter_mut().enumerate() {
        row.iter_mut()
            .enumerate()
            .for_each(|(class, score)| *score = columns[class * count + index]);
    }
}
