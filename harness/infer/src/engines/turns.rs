//! Sharing the sessions of a model that is seldom run.
//!
//! Some engines compile the network again for each session, which takes as long as dozens of calls.
//! Workers wait for each other instead, until the waiting has cost as much as one more session would.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// The backends whose sessions share nothing. The others' cost next to no time.
const COMPILE_EACH_SESSION: [&str; 2] = ["litert", "openvino"];

pub(super) struct Turns {
    /// About the time that a further session takes to open.
    opening: Duration,
    sessions: Mutex<Sessions>,
    freed: Condvar,
}

struct Sessions {
    open: usize,
    busy: usize,
    /// Since the last one was opened.
    waited: Duration,
}

/// The right to use a session until this is dropped.
pub(super) struct Turn<'a>(&'a Turns);

impl Turns {
    /// `None` where waiting would save nothing. Loading took `loading`, and left one session.
    pub fn new(backend: &str, loading: Duration) -> Option<Self> {
        COMPILE_EACH_SESSION.contains(&backend).then(|| Self {
            // The other half went on reading the network and trying it.
            opening: loading / 2,
            sessions: Mutex::new(Sessions { open: 1, busy: 0, waited: Duration::ZERO }),
            freed: Condvar::new(),
        })
    }

    /// Notes that so many sessions were open at once, and so are kept ready.
    pub fn have_opened(&self, count: usize) {
        let mut sessions = self.lock();
        sessions.open = sessions.open.max(count);
    }

    pub fn take(&self) -> Turn<'_> {
        let mut sessions = self.lock();
        while sessions.busy == sessions.open {
            let Some(patience) = self.opening.checked_sub(sessions.waited) else {
                sessions.open += 1;
                sessions.waited = Duration::ZERO;
                break;
            };
            let started = Instant::now();
            (sessions, _) =
                self.freed.wait_timeout(sessions, patience).unwrap_or_else(PoisonError::into_inner);
            sessions.waited += started.elapsed();
        }
        sessions.busy += 1;
        Turn(self)
    }

    fn lock(&self) -> MutexGuard<'_, Sessions> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.lock().busy -= 1;
        self.0.freed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workers_share_one_session_while_that_is_cheaper() {
        let turns = Turns::new("openvino", Duration::from_hours(24)).unwrap();
        let work = || {
            for _ in 0..200 {
                let _turn = turns.take();
                std::thread::yield_now();
                assert_eq!(turns.lock().busy, 1);
            }
        };
        std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(work)));
        assert_eq!(turns.lock().open, 1);
    }

    #[test]
    fn a_session_that_never_comes_free_is_not_waited_for() {
        let turns = Turns::new("openvino", Duration::from_millis(2)).unwrap();
        let _held = [turns.take(), turns.take()];
        assert_eq!(turns.lock().open, 2);
    }
}
