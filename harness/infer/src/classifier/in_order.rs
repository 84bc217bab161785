//! Parallel work whose results are handed on in order, without waiting for all of it.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use chorus_core::Result;
use rayon::prelude::*;

/// Does `work` on each of `items`, and gives `receive` the results in their order: at the end, and
/// before that whenever it has waited for longer than `patience`.
pub(super) fn map_in_order<Item: Sync, T: Send>(
    items: &[Item],
    patience: Duration,
    work: impl Fn(&Item) -> Result<T> + Sync,
    receive: impl FnMut(Vec<T>) -> Result<()> + Send,
) -> Result<()> {
    let (next, finished) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));
    let receiver = Mutex::new(Receiver { receive, next: 0, served: Some(Instant::now()) });
    items.par_iter().with_max_len(1).try_for_each(|_| {
        // Left to themselves, the threads would start all over the list.
        let place = next.fetch_add(1, Ordering::Relaxed);
        let result = work(&items[place])?;
        finished.lock().expect("nothing panics under this lock").insert(place, result);
        // No worker waits for the receiver, which may itself be waiting for the workers.
        match receiver.try_lock() {
            Ok(mut receiver) if receiver.served.is_some_and(|then| then.elapsed() >= patience) => {
                receiver.serve(&finished)
            }
            _ => Ok(()),
        }
    })?;
    receiver.into_inner().expect("no worker panicked").serve(&finished)
}

struct Receiver<F> {
    receive: F,
    /// The place of the first result that it has not had.
    next: usize,
    /// `None` once it has failed.
    served: Option<Instant>,
}

impl<F> Receiver<F> {
    fn serve<T>(&mut self, finished: &Mutex<BTreeMap<usize, T>>) -> Result<()>
    where
        F: FnMut(Vec<T>) -> Result<()>,
    {
        let mut finished = finished.lock().expect("nothing panics under this lock");
        let ready: Vec<T> = (self.next..).map_while(|place| finished.remove(&place)).collect();
        drop(finished);
        if !ready.is_empty() {
            self.next += ready.len();
            self.served = None;
            (self.receive)(ready)?;
            self.served = Some(Instant::now());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deliveries(threads: usize, patience: Duration) -> Vec<Vec<usize>> {
        let (items, mut deliveries) = (Vec::from_iter(0..200), Vec::new());
        let receive = |ready: Vec<usize>| {
            deliveries.push(ready.into_par_iter().collect());
            Ok(())
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| map_in_order(&items, patience, |item| Ok(*item), receive)).unwrap();
        deliveries
    }

    #[test]
    fn results_come_in_order_early_or_at_the_end() {
        assert_eq!(deliveries(1, Duration::ZERO).len(), 200);
        assert_eq!(deliveries(4, Duration::ZERO).concat(), Vec::from_iter(0..200));
        assert_eq!(deliveries(4, Duration::MAX), [Vec::from_iter(0..200)]);
    }
}
