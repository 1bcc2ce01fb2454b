//! Charts as SVG. Across, everything is a percentage, so they fit any width and their text keeps its size.

use hookhaul_shared::model::{Span, Time};
use maud::{Markup, html};

use super::parts::Tone;

const TOP: f64 = 20.0;
const BOTTOM: f64 = 160.0;

pub struct Series {
    pub name: &'static str,
    pub tone: Tone,
    /// One for each step; none where nothing happened.
    pub values: Vec<Option<f64>>,
}

pub struct Chart<'a> {
    pub title: &'a str,
    /// When each step starts.
    pub steps: &'a [Time],
    pub span: Span,
    pub series: Vec<Series>,
    pub words: fn(f64) -> String,
}

impl Chart<'_> {
    pub fn stacked_bars(&self) -> Markup {
        let sum = |series: &[Series], step: usize| series.iter().filter_map(|one| one.values[step]).sum::<f64>();
        let top = round_top((0..self.steps.len()).map(|step| sum(&self.series, step)));
        let bars = html! {
            @for (place, series) in self.series.iter().enumerate() {
                g.(series.tone.class()) {
                    @for (step, value) in series.points().filter(|(_, value)| *value > 0.0) {
                        rect x=(self.across(step as f64 + 0.15)) width=(self.across(0.7))
                            y=(down(sum(&self.series[..=place], step), top)) height=(format!("{:.1}", (BOTTOM - TOP) * value / top)) {}
                    }
                }
            }
        };
        self.figure(top, bars)
    }

    pub fn lines(&self) -> Markup {
        self.lines_up_to(round_top(self.series.iter().flat_map(Series::points).map(|(_, value)| value)))
    }

    pub fn lines_up_to(&self, top: f64) -> Markup {
        let middle = |step: usize| self.across(step as f64 + 0.5);
        let lines = html! {
            @for series in &self.series {
                g.(series.tone.class()) {
                    @for (step, value) in series.points() {
                        circle cx=(middle(step)) cy=(down(value, top)) r="2" {}
                        @if let Some(Some(next)) = series.values.get(step + 1) {
                            line x1=(middle(step)) y1=(down(value, top)) x2=(middle(step + 1)) y2=(down(*next, top)) {}
                        }
                    }
                }
            }
        };
        self.figure(top, lines)
    }

    fn across(&self, steps: f64) -> String {
        format!("{:.2}%", 100.0 * steps / self.steps.len() as f64)
    }

    fn figure(&self, top: f64, marks: Markup) -> Markup {
        let last = self.steps.len().saturating_sub(1);
        // A day's figures are those of a day in UTC, so the script leaves its name alone.
        let (style, format) = match self.span {
            Span::Minute => (Some("minute"), "%R"),
            Span::Hour => (Some("hour"), "%a %R"),
            Span::Day => (None, "%b %-d"),
        };
        html! {
            section.card.chart {
                .heading {
                    h2 { (self.title) }
                    @if self.series.len() > 1 {
                        ul.legend { @for series in &self.series { li.(series.tone.class()) { (series.name) } } }
                    }
                }
                .plot { svg role="img" aria-label=(format!("{}, over time", self.title)) width="100%" height="184" {
                    @for value in [0.0, top / 2.0, top] {
                        line.grid x1="0" x2="100%" y1=(down(value, top)) y2=(down(value, top)) {}
                        text x="-8" y=(down(value, top)) dy="4" text-anchor="end" { ((self.words)(value)) }
                    }
                    (marks)
                    @for (step, x, anchor) in [(0, "0", "start"), (last / 2, "50%", "middle"), (last, "100%", "end")] {
                        @if let Some(at) = self.steps.get(step) {
                            text x=(x) y="180" text-anchor=(anchor) datetime=(at.to_rfc3339()) data-as=[style] { (at.format(format)) }
                        }
                    }
                    @for (step, at) in self.steps.iter().enumerate() {
                        rect.step x=(self.across(step as f64)) width=(self.across(1.0)) y=(TOP) height=(BOTTOM - TOP) {
                            title datetime=(at.to_rfc3339()) data-as=[style] {
                                (at.format(format))
                                @for series in &self.series {
                                    @if let Some(value) = series.values[step] { "\n" (series.name) ": " ((self.words)(value)) }
                                }
                            }
                        }
                    }
                } }
            }
        }
    }
}

impl Series {
    fn points(&self) -> impl Iterator<Item = (usize, f64)> {
        self.values.iter().enumerate().filter_map(|(step, value)| Some((step, (*value)?)))
    }
}

fn down(value: f64, top: f64) -> String {
    format!("{:.1}", BOTTOM - (BOTTOM - TOP) * value / top)
}

/// The least round number above the values whose half is whole too.
fn round_top(values: impl Iterator<Item = f64>) -> f64 {
    let highest = values.fold(2.0, f64::max);
    let power = 10f64.powf(highest.log10().floor());
    [1.0, 2.0, 4.0, 6.0, 8.0, 10.0]
        .map(|factor| factor * power)
        .into_iter()
        .find(|top| *top >= highest)
        .unwrap_or(highest)
}
