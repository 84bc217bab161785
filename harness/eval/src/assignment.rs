//! The assignment problem, solved by shortest augmenting paths (the Hungarian method).

/// For each row of `merits`, a column of its own, chosen so that the sum of merits is the highest.
///
/// # Panics
/// If there are more rows than columns.
pub(crate) fn best_assignment(merits: &[Vec<f64>]) -> Vec<usize> {
    let columns = merits.first().map_or(0, Vec::len);
    assert!(merits.len() <= columns, "each row needs a column");
    let (mut row_price, mut column_price) = (vec![0.0; merits.len()], vec![0.0; columns]);
    let mut owner: Vec<Option<usize>> = vec![None; columns];
    for new_row in 0..merits.len() {
        // For each column, the cheapest way to it so far, and the column before it on that way.
        let mut slack = vec![f64::INFINITY; columns];
        let mut previous: Vec<Option<usize>> = vec![None; columns];
        let mut is_reached = vec![false; columns];
        let (mut row, mut column) = (new_row, None);
        loop {
            let (mut nearest, mut step) = (0, f64::INFINITY);
            for next in (0..columns).filter(|next| !is_reached[*next]) {
                let cost = -merits[row][next] - row_price[row] - column_price[next];
                if cost < slack[next] {
                    (slack[next], previous[next]) = (cost, column);
                }
                // Of equally near columns a free one ends the search, which keeps ties quick.
                if slack[next] < step || (slack[next] == step && owner[next].is_none()) {
                    (nearest, step) = (next, slack[next]);
                }
            }
            row_price[new_row] += step;
            for other in 0..columns {
                match owner[other].filter(|_| is_reached[other]) {
                    Some(owner) => {
                        row_price[owner] += step;
                        column_price[other] -= step;
                    }
                    None => slack[other] -= step,
                }
            }
            is_reached[nearest] = true;
            column = Some(nearest);
            match owner[nearest] {
                Some(displaced) => row = displaced,
                None => break,
            }
        }
        while let Some(taken) = column {
            column = previous[taken];
            owner[taken] = column.map_or(Some(new_row), |before| owner[before]);
        }
    }
    let mut chosen = vec![0; merits.len()];
    for (column, row) in owner.into_iter().enumerate() {
        if let Some(row) = row {
            chosen[row] = column;
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::best_assignment;

    fn best_by_trying_all(merits: &[Vec<f64>], taken: &[usize]) -> f64 {
        let Some((row, rest)) = merits.split_first() else { return 0.0 };
        let free = (0..row.len()).filter(|column| !taken.contains(column));
        free.map(|column| row[column] + best_by_trying_all(rest, &[taken, &[column]].concat()))
            .fold(f64::MIN, f64::max)
    }

    #[test]
    fn no_other_assignment_has_a_higher_sum() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        for _ in 0..200 {
            let rows = rng.random_range(1..=5);
            let columns = rng.random_range(rows..=6);
            let mut row = |_| (0..columns).map(|_| f64::from(rng.random_range(-3..4))).collect();
            let merits: Vec<Vec<f64>> = (0..rows).map(&mut row).collect();
            let chosen = best_assignment(&merits);
            assert!((1..rows).all(|row| !chosen[..row].contains(&chosen[row])), "{merits:?}");
            let sum: f64 = merits.iter().zip(chosen).map(|(row, column)| row[column]).sum();
            assert_eq!(sum, best_by_trying_all(&merits, &[]), "{merits:?}");
        }
    }
}
