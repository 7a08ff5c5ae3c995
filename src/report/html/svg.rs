//! Plots as inline SVG. Places are percentages of the plot, so that it fits any width while its text
//! keeps its size.

use std::fmt::{self, Display, Write};

/// Text that cannot be taken for markup.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(c)),
            _ => f.write_char(c),
        })
    }
}

/// What an axis measures.
#[derive(Clone, Copy)]
pub enum Unit {
    Bytes,
    Things,
    Times,
}

/// An axis from zero to a round number.
pub struct Axis {
    step: f64,
    steps: u32,
    /// What a tick is divided by, and what follows it.
    scale: (f64, &'static str),
}

impl Axis {
    pub fn to(most: f64, unit: Unit) -> Self {
        let (base, names): (f64, &[&str]) = match unit {
            Unit::Bytes => (1024.0, &[" B", " KiB", " MiB", " GiB", " TiB", " PiB"]),
            Unit::Things => (1000.0, &["", "k", "M", "B", "T"]),
            Unit::Times => (1000.0, &["×"]),
        };
        let power = (most.log(base) as usize).min(names.len() - 1);
        let divisor = base.powi(power as i32);
        let least = (most / 5.0).max(1.0) / divisor;
        let decade = 10f64.powf(least.log10().floor());
        let step = divisor * decade * [1.0, 2.0, 5.0].into_iter().find(|step| step * decade >= least).unwrap_or(10.0);
        Self { step, steps: (most / step).ceil().max(1.0) as u32, scale: (divisor, names[power]) }
    }

    /// From 0 to 1.
    pub fn place(&self, value: f64) -> f64 {
        value / (self.step * f64::from(self.steps))
    }

    pub fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        (0..=self.steps).map(|tick| {
            let value = self.step * f64::from(tick);
            let shown = (value / self.scale.0 * 100.0).round() / 100.0;
            (self.place(value), format!("{shown}{}", if tick == 0 { "" } else { self.scale.1 }))
        })
    }
}

/// A drawing. `x` runs from 0 at the left to 1 at the right, and `y` from 0 at the bottom to 1 at the top.
#[derive(Default)]
pub struct Plot(String);

impl Plot {
    /// With grid lines and labels for `y`, labels at `x`, and a caption below.
    pub fn with_axes(x: impl Iterator<Item = (f64, String)>, y: &Axis, caption: &str) -> Self {
        let mut plot = Self::default();
        for (at, label) in y.ticks() {
            plot.line([0.0, at], [1.0, at], "");
            plot.text([0.0, at], [-8, 4], "end", "", &label);
        }
        x.for_each(|(at, label)| plot.text([at, 0.0], [0, 18], "middle", "", &label));
        plot.text([0.5, 0.0], [0, 37], "middle", "", caption);
        plot
    }

    pub fn line(&mut self, from: [f64; 2], to: [f64; 2], class: &str) {
        let ([x1, y1], [x2, y2]) = (percentages(from), percentages(to));
        self.0 += &format!(r#"<line class="{class}" x1="{x1:.2}%" y1="{y1:.2}%" x2="{x2:.2}%" y2="{y2:.2}%"/>"#);
    }

    /// `shift` is in pixels, right and down.
    pub fn text(&mut self, at: [f64; 2], [dx, dy]: [i32; 2], anchor: &str, class: &str, text: &str) {
        let ([x, y], text) = (percentages(at), Escaped(text));
        self.0 += &format!(
            r#"<text class="{class}" x="{x:.2}%" y="{y:.2}%" dx="{dx}" dy="{dy}" text-anchor="{anchor}">{text}</text>"#
        );
    }

    /// `title` shows under the pointer.
    pub fn rect(&mut self, [left, right]: [f64; 2], [bottom, top]: [f64; 2], class: &str, title: &str) {
        let ([x, y], width, height) = (percentages([left, top]), 100.0 * (right - left), 100.0 * (top - bottom));
        self.0 += &format!(
            r#"<rect class="{class}" x="{x:.3}%" y="{y:.2}%" width="{width:.3}%" height="{height:.2}%"><title>{}</title></rect>"#,
            Escaped(title)
        );
    }

    pub fn dot(&mut self, at: [f64; 2], class: &str, title: &str) {
        let ([x, y], title) = (percentages(at), Escaped(title));
        self.0 +=
            &format!(r#"<circle class="{class}" cx="{x:.2}%" cy="{y:.2}%" r="5"><title>{title}</title></circle>"#);
    }

    /// `element` is `polyline` or `polygon`. They take no percentages, so they get a stretched frame.
    pub fn path(&mut self, element: &str, points: impl Iterator<Item = [f64; 2]>) {
        let points: String = points.map(percentages).map(|[x, y]| format!("{x:.2},{y:.2} ")).collect();
        self.0 +=
            &format!(r#"<svg viewBox="0 0 100 100" preserveAspectRatio="none"><{element} points="{points}"/></svg>"#);
    }

    /// A dashed line across the plot, with a label.
    pub fn limit(&mut self, y: f64, label: &str) {
        self.line([0.0, y], [1.0, y], "limit");
        self.text([0.0, y], [6, -6], "start", "limit", label);
    }

    /// `frame` is the class that leaves room around the plot for its labels.
    pub fn finish(self, frame: &str, height: usize, description: &str) -> String {
        let description = Escaped(description);
        format!(
            r#"<div class="{frame}"><svg height="{height}" role="img" aria-label="{description}">{}</svg></div>"#,
            self.0
        )
    }
}

fn percentages([x, y]: [f64; 2]) -> [f64; 2] {
    [100.0 * x, 100.0 * (1.0 - y)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_end_on_round_numbers_in_one_unit() {
        let labels = |most, unit| Axis::to(most, unit).ticks().map(|(_, label)| label).collect::<Vec<_>>().join("|");
        assert_eq!(labels(3e9, Unit::Bytes), "0|1 GiB|2 GiB|3 GiB");
        assert_eq!(labels(1.3e6, Unit::Things), "0|0.5M|1M|1.5M");
        assert_eq!(labels(0.0, Unit::Things), "0|1");
    }
}
