//! Asking a busy server again.

use std::thread;
use std::time::{Duration, SystemTime};

use ureq::Body;
use ureq::http::{Response, header};

use crate::text;

/// Too many requests, and the failures of a server or a gateway that usually pass.
const BUSY: [u16; 6] = [408, 429, 500, 502, 503, 504];
const RETRIES: u32 = 5;
/// A longer wait would look like a hang.
const MAX_WAIT: Duration = Duration::from_secs(120);

/// Repeats `call` while the server is busy. Returns the last response, whatever its status.
pub(crate) fn while_busy(
    mut call: impl FnMut() -> Result<Response<Body>, ureq::Error>,
) -> Result<Response<Body>, ureq::Error> {
    for retry in 0..RETRIES {
        let response = call()?;
        let wait = wait_before(retry, text(&response, header::RETRY_AFTER), SystemTime::now());
        if !BUSY.contains(&response.status().as_u16()) || wait > MAX_WAIT {
            return Ok(response);
        }
        drop(response);
        thread::sleep(wait);
    }
    call()
}

/// What `Retry-After` asks for, as seconds or as a date; or else a second, doubled at each retry.
fn wait_before(retry: u32, retry_after: Option<&str>, now: SystemTime) -> Duration {
    let asked = retry_after.map(str::trim).and_then(|value| {
        let until_date =
            || Some(httpdate::parse_http_date(value).ok()?.duration_since(now).unwrap_or_default());
        value.parse().ok().map(Duration::from_secs).or_else(until_date)
    });
    asked.unwrap_or(Duration::from_secs(1 << retry))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_is_the_servers_or_else_doubles() {
        // 1994-11-06 08:49:07 UTC.
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(784_111_747);
        let seconds = |retry, header| wait_before(retry, header, now).as_secs();
        assert_eq!(seconds(3, Some("17")), 17);
        assert_eq!(seconds(3, Some("Sun, 06 Nov 1994 08:49:37 GMT")), 30);
        assert_eq!(seconds(3, Some("Sun, 06 Nov 1994 08:00:00 GMT")), 0);
        assert_eq!([seconds(0, None), seconds(3, None), seconds(1, Some("soon"))], [1, 8, 2]);
    }
}
