//! The parts of a timestamp, in UTC or in the zone that a rule names.
//!
//! The library reads them in the zone that the timestamp was written in, and ignores the one that it is given.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use kube_cel::cel::extractors::Arguments;
use kube_cel::cel::{self, Context, ExecutionError, FunctionContext};

/// Stands between `string` and its argument.
pub const AS_TEXT: &str = "@timeAsText";

const PARTS: &str = "getFullYear getMonth getDayOfYear getDayOfMonth getDate getDayOfWeek getHours getMinutes \
                     getSeconds getMilliseconds";

pub fn add_to(functions: &mut Context<'_>) {
    PARTS.split_whitespace().for_each(|name| functions.add_function(name, part));
    functions.add_function(AS_TEXT, as_text);
}

fn part(call: &FunctionContext<'_, '_>, Arguments(arguments): Arguments) -> Result<i64, ExecutionError> {
    let found = match (&call.this, &arguments[..]) {
        (Some(cel::Value::Duration(span)), []) => match call.name {
            "getHours" => Some(span.num_hours()),
            "getMinutes" => Some(span.num_minutes()),
            "getSeconds" => Some(span.num_seconds()),
            "getMilliseconds" => Some(span.num_milliseconds()),
            _ => None,
        },
        (Some(time), []) => part_in(call.name, time, TimeZone::UTC),
        (Some(time), [cel::Value::String(zone)]) => time_zone(zone).and_then(|zone| part_in(call.name, time, zone)),
        _ => None,
    };
    found.ok_or_else(|| call.error("the time or its zone is not known here"))
}

fn part_in(name: &str, time: &cel::Value, zone: TimeZone) -> Option<i64> {
    let cel::Value::Timestamp(time) = time else { return None };
    let time = time.to_rfc3339().parse::<Timestamp>().ok()?.to_zoned(zone);
    Some(match name {
        "getFullYear" => time.year().into(),
        "getMonth" => i64::from(time.month()) - 1,
        "getDayOfYear" => i64::from(time.day_of_year()) - 1,
        "getDayOfMonth" => i64::from(time.day()) - 1,
        "getDate" => time.day().into(),
        "getDayOfWeek" => time.weekday().to_sunday_zero_offset().into(),
        "getHours" => time.hour().into(),
        "getMinutes" => time.minute().into(),
        "getSeconds" => time.second().into(),
        _ => time.millisecond().into(),
    })
}

/// `-08:00`, or a name in this machine's database of zones.
fn time_zone(name: &str) -> Option<TimeZone> {
    let Some((hours, minutes)) = name.split_once(':') else {
        // Go is strict about a name's case.
        return TimeZone::get(name).ok().filter(|zone| zone.iana_name() == Some(name));
    };
    let (hours, minutes) = (i32::from(hours.parse::<i8>().ok()?), i32::from(minutes.parse::<i8>().ok()?));
    let minutes = hours * 60 + if name.starts_with('-') { -minutes } else { minutes };
    Offset::from_seconds(minutes * 60).ok().map(TimeZone::fixed)
}

/// Go writes UTC as `Z`, a fraction without its last zeros, and a duration in seconds.
fn as_text(value: cel::Value) -> Result<cel::Value, ExecutionError> {
    Ok(match value {
        cel::Value::Timestamp(time) => {
            let fraction = format!(".{:09}", time.timestamp_subsec_nanos());
            let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
            let zone = time.format("%:z").to_string().replace("+00:00", "Z");
            format!("{}{fraction}{zone}", time.format("%Y-%m-%dT%H:%M:%S")).into()
        }
        cel::Value::Duration(span) => format!("{}s", span.as_seconds_f64()).into(),
        other => other,
    })
}
