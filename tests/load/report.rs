//! The figures, as a table that grows while they come and as JSON at the end.

use serde::Serialize;

/// A bound on a figure or, if it has a base, on their ratio.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Serialize)]
struct Row {
    measure: String,
    value: f64,
    base: Option<f64>,
    ratio: Option<f64>,
    target: Option<Target>,
    met: Option<bool>,
}

#[derive(Serialize)]
pub struct Report {
    rows: Vec<Row>,
}

impl Report {
    pub fn new() -> Self {
        print(["Measure", "byleave", "Against", "Ratio", "Target", ""].map(String::from));
        Self { rows: Vec::new() }
    }

    pub fn figure(&mut self, measure: &str, value: f64, target: impl Into<Option<Target>>) {
        self.add(measure, value, None, target.into());
    }

    pub fn ratio(
        &mut self,
        measure: &str,
        value: f64,
        base: f64,
        target: impl Into<Option<Target>>,
    ) {
        self.add(measure, value, Some(base), target.into());
    }

    pub fn json(&self) -> String {
        serde_json::to_string(self).unwrap()
    }

    fn add(&mut self, measure: &str, value: f64, base: Option<f64>, target: Option<Target>) {
        let ratio = base.map(|base| value / base);
        let (bound, met) = match target {
            Some(Target::AtLeast(least)) => {
                (format!(">= {least:.2}"), Some(ratio.unwrap_or(value) >= least))
            }
            Some(Target::AtMost(most)) => {
                (format!("<= {most:.2}"), Some(ratio.unwrap_or(value) <= most))
            }
            None => (String::new(), None),
        };
        let number =
            |value: Option<f64>| value.map(|value| format!("{value:.2}")).unwrap_or_default();
        let mark = met.map_or("", |met| if met { "met" } else { "MISSED" });
        print([
            measure.into(),
            number(Some(value)),
            number(base),
            number(ratio),
            bound,
            mark.into(),
        ]);
        self.rows.push(Row { measure: measure.into(), value, base, ratio, target, met });
    }
}

fn print([measure, value, base, ratio, target, mark]: [String; 6]) {
    println!("{measure:<58} {value:>10} {base:>10} {ratio:>6} {target:>10} {mark}");
}
