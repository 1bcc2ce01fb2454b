//! Totals for each step of a period, in UTC, with quiet steps as zeros.

use std::collections::BTreeMap;

use chrono::{Datelike, Months, TimeDelta, Utc};
use hookhaul_shared::keywords;
use hookhaul_shared::model::{Counts, Span, Time};
use hookhaul_shared::store::WHOLE_APP;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::access::OpenApp;
use crate::analytics::{AnalyticsFilter, Totals};
use crate::rollups;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{Moment, period};

const MOST_POINTS: usize = 2000;

keywords! {
    #[derive(Default)]
    Interval {
        Minute = "minute",
        Hour = "hour",
        #[default]
        Day = "day",
        Week = "week",
        Month = "month",
    }
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Step {
    /// A day by default. Without `start_date` the series goes back an hour, a day, 30 days, 12 weeks or a year.
    pub interval: Option<Interval>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Timeseries {
    /// Oldest first.
    pub data: Vec<Point>,
    pub interval: Interval,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Point {
    #[schema(value_type = String, format = DateTime)]
    pub timestamp: Time,
    #[serde(flatten)]
    pub totals: Totals,
}

impl Interval {
    fn span(self) -> Span {
        match self {
            Self::Minute => Span::Minute,
            Self::Hour => Span::Hour,
            Self::Day | Self::Week | Self::Month => Span::Day,
        }
    }

    fn usual_period(self) -> TimeDelta {
        match self {
            Self::Minute => TimeDelta::hours(1),
            Self::Hour => TimeDelta::days(1),
            Self::Day => TimeDelta::days(30),
            Self::Week => TimeDelta::weeks(12),
            Self::Month => TimeDelta::days(365),
        }
    }

    /// A week starts on Monday.
    fn floor(self, time: Time) -> Time {
        let days_in = match self {
            Self::Week => time.weekday().num_days_from_monday(),
            Self::Month => time.day0(),
            _ => 0,
        };
        self.span().floor(time) - TimeDelta::days(days_in.into())
    }

    fn after(self, time: Time) -> Time {
        match self {
            Self::Week => time + TimeDelta::weeks(1),
            Self::Month => time + Months::new(1),
            _ => time + self.span().length(),
        }
    }
}

pub async fn timeseries(app: &OpenApp, filter: &AnalyticsFilter, step: &Step) -> Result<Timeseries> {
    let interval = step.interval.unwrap_or_default();
    let end = filter
        .end_date
        .map_or_else(|| Utc::now().max(filter.start_date.map_or(Time::UNIX_EPOCH, |start| start.0)), |end| end.0);
    let start = filter.start_date.unwrap_or_else(|| Moment(interval.floor(end - interval.usual_period())));
    let (start, end) = period(Some(start), Some(Moment(end)), "end_date")?;

    let steps = std::iter::successors(Some(interval.floor(start)), |time| Some(interval.after(*time)));
    let mut points: BTreeMap<Time, Counts> =
        steps.take_while(|time| *time < end).take(MOST_POINTS + 1).map(|time| (time, Counts::default())).collect();
    if points.len() > MOST_POINTS {
        return Err(Error::invalid(
            "interval",
            format!("gives more than {MOST_POINTS} points; choose a longer interval or a shorter period"),
        ));
    }
    for rollup in rollups::read(app, &[filter.endpoint_id.unwrap_or(WHOLE_APP)], (start, end), interval.span()).await? {
        points.entry(interval.floor(rollup.starts_at)).or_default().add(&rollup.counts.0);
    }
    Ok(Timeseries {
        data: points.iter().map(|(time, counts)| Point { timestamp: *time, totals: counts.into() }).collect(),
        interval,
    })
}
