//! A linear support-vector machine over sparse vectors, trained by dual coordinate descent
//! (Hsieh et al., ICML 2008). Rust's machine-learning crates want dense matrices, which text does not fit.

use super::space::Vector;

/// How much a misjudged case costs against a large weight.
const COST: f32 = 4.0;
const PASSES: usize = 40;
/// The value of the constant feature. Kept small, so that the prior alone decides little.
const BIAS: f32 = 0.3;

pub struct Linear {
    weights: Vec<f32>,
    bias: f32,
}

impl Linear {
    pub fn train(dimensions: usize, examples: &[(&Vector, bool)]) -> Self {
        let mut model = Self { weights: vec![0.0; dimensions], bias: 0.0 };
        let mut duals = vec![0.0_f32; examples.len()];
        let slack = 0.5 / COST;
        for _ in 0..PASSES {
            let mut largest: f32 = 0.0;
            for ((vector, is_positive), dual) in examples.iter().zip(&mut duals) {
                let sign = if *is_positive { 1.0 } else { -1.0 };
                let curvature = vector.iter().map(|(_, value)| value * value).sum::<f32>() + BIAS * BIAS + slack;
                let step = (-(sign * model.margin(vector) - 1.0 + slack * *dual) / curvature).max(-*dual);
                *dual += step;
                model.bias += step * sign * BIAS;
                for (dimension, value) in *vector {
                    model.weights.get_mut(*dimension).into_iter().for_each(|weight| *weight += step * sign * value);
                }
                largest = largest.max(step.abs());
            }
            if largest < 0.01 {
                break;
            }
        }
        model
    }

    /// Above 0 for the positive side. About 1 for a case like those that it was trained on.
    pub fn margin(&self, vector: &Vector) -> f32 {
        vector.iter().filter_map(|(dimension, value)| Some(self.weights.get(*dimension)? * value)).sum::<f32>()
            + self.bias * BIAS
    }
}
