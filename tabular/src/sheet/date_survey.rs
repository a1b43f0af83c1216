//! Works out the order of day, month and year in a whole column.

use std::fmt::Write;

use super::dates::{DateOrder, WrittenDate, is_iso, latest_year};
use crate::number_survey::Sample;

/// What has been seen of one column's dates.
pub(super) struct DateSurvey {
    pub count: usize,
    latest_year: i16,
    /// In the order of [`DateOrder::ALL`].
    orders: [OrderTally; 3],
    may_start_with_year: bool,
    /// The first field that is not the same date under every order.
    doubtful: Option<Sample>,
}

#[derive(Default)]
struct OrderTally {
    /// The first date that cannot be read in this order.
    misfit: Option<Sample>,
    /// The earliest and the latest.
    years: Option<(i16, i16)>,
}

/// How to read a column's dates.
pub(super) struct DateFormat {
    order: DateOrder,
    latest_year: i16,
}

impl DateSurvey {
    pub fn new(column_name: &str) -> Self {
        Self {
            count: 0,
            latest_year: latest_year(column_name),
            orders: Default::default(),
            may_start_with_year: false,
            doubtful: None,
        }
    }

    /// Notes the field if it is a date, and says whether it is.
    pub fn add(&mut self, field: &str, line: usize) -> bool {
        if is_iso(field) {
            self.count += 1;
            return true;
        }
        let Some(written) = WrittenDate::read(field) else {
            return false;
        };
        let dates = DateOrder::ALL.map(|order| written.date(order, self.latest_year));
        let Some(first) = dates.iter().flatten().next() else {
            return false;
        };
        let sample = || Sample {
            line,
            field: field.to_owned(),
        };
        self.count += 1;
        if written.may_start_with_year() {
            self.may_start_with_year = true;
        }
        let in_question = &dates[..if written.may_start_with_year() { 3 } else { 2 }];
        if in_question.iter().flatten().any(|date| date != first) {
            self.doubtful.get_or_insert_with(sample);
        }
        for (tally, date) in self.orders.iter_mut().zip(dates) {
            let Some(year) = date.map(|iso| iso.date.year()) else {
                tally.misfit.get_or_insert_with(sample);
                continue;
            };
            let (earliest, latest) = tally.years.unwrap_or((year, year));
            tally.years = Some((earliest.min(year), latest.max(year)));
        }
        true
    }

    /// The order, if the column can be read in only one.
    pub fn evident_order(&self) -> Option<DateOrder> {
        match self.likely_orders()[..] {
            [order] => Some(order),
            _ => None,
        }
    }

    /// The error is a field, and what is wrong with it. `known` comes from a setting or the other columns.
    pub fn settle(&self, known: Option<DateOrder>) -> Result<DateFormat, (Sample, String)> {
        let format = |order| DateFormat {
            order,
            latest_year: self.latest_year,
        };
        if let Some(order) = known.filter(|order| self.orders[*order as usize].misfit.is_none()) {
            return Ok(format(order));
        }
        match (&self.likely_orders()[..], &self.doubtful) {
            ([order], _) | ([order, ..], None) => Ok(format(*order)),
            ([], _) => {
                let misfits = self.orders[..2]
                    .iter()
                    .filter_map(|tally| tally.misfit.clone());
                let sample = misfits
                    .max_by_key(|sample| sample.line)
                    .expect("no order fits");
                Err((
                    sample,
                    "has its day and month in another order than the rows above; correct it".into(),
                ))
            }
            (orders, Some(doubtful)) => {
                let read = |order: &DateOrder| {
                    Some(
                        format(*order)
                            .iso(&doubtful.field, &mut String::new())?
                            .to_owned(),
                    )
                };
                let mut readings: Vec<String> = orders.iter().filter_map(read).collect();
                readings.dedup();
                let problem = format!(
                    r#"may be {}; set `dates` to "dmy", "mdy" or "ymd""#,
                    readings.join(" or ")
                );
                Err((doubtful.clone(), problem))
            }
        }
    }

    fn likely_orders(&self) -> Vec<DateOrder> {
        let mut orders = Vec::from(DateOrder::ALL);
        orders.retain(|order| self.orders[*order as usize].misfit.is_none());
        if !self.may_start_with_year {
            // The year comes first only where no other order fits.
            if orders.len() > 1 {
                orders.retain(|order| *order != DateOrder::Ymd);
            }
            return orders;
        }
        // Days that are taken for years spread over decades.
        let spread = |order: &DateOrder| {
            self.orders[*order as usize]
                .years
                .map_or(0, |(from, to)| to - from)
        };
        let least = orders.iter().map(spread).min().unwrap_or(0);
        orders.retain(|order| spread(order) <= least + 2);
        orders
    }
}

impl DateFormat {
    /// The field in ISO 8601, which may be written to `scratch`.
    pub fn iso<'a>(&self, field: &'a str, scratch: &'a mut String) -> Option<&'a str> {
        if is_iso(field) {
            return Some(field);
        }
        let written = WrittenDate::read(field)?;
        scratch.clear();
        write!(
            scratch,
            "{}{}",
            written.date(self.order, self.latest_year)?,
            written.time()
        )
        .ok()?;
        Some(scratch)
    }
}

pub(super) fn is_date(field: &str) -> bool {
    DateSurvey::new("").add(field, 0)
}
