//! Standardising the columns of rows.

/// Brings each column of some rows to zero mean and unit variance: `(x - mean) * scale`.
pub struct Standardizer {
    pub mean: Vec<f32>,
    pub scale: Vec<f32>,
}

impl Standardizer {
    pub fn of<'a>(rows: impl Iterator<Item = &'a [f32]>, width: usize) -> Self {
        let mut count = 0.0;
        let mut sums = vec![[0.0; 2]; width];
        for row in rows {
            count += 1.0;
            for (value, [sum, squares]) in row.iter().map(|value| f64::from(*value)).zip(&mut sums)
            {
                *sum += value;
                *squares += value * value;
            }
        }
        let variances: Vec<f64> = sums
            .iter()
            .map(|[sum, squares]| (squares / count - (sum / count).powi(2)).max(0.0))
            .collect();
        // A column that hardly moved in these rows must not dominate when it moves in others.
        let floor = 0.01 * variances.iter().sum::<f64>() / width as f64 + 1e-20;
        Self {
            mean: sums.iter().map(|[sum, _]| (sum / count) as f32).collect(),
            scale: variances
                .iter()
                .map(|variance| (variance + floor).sqrt().recip() as f32)
                .collect(),
        }
    }

    pub fn apply(&self, row: &mut [f32]) {
        for ((value, mean), scale) in row.iter_mut().zip(&self.mean).zip(&self.scale) {
            *value = (*value - mean) * scale;
        }
    }
}
