//! One test in a process of its own, because it changes the environment.

use std::env;

#[test]
fn elementwise_operators_get_no_threads_of_their_own_and_the_environment_is_restored() {
    // SAFETY: the only other thread is waiting for this test.
    unsafe { env::set_var("CANDLE_NUM_THREADS", "3") };
    let before: Vec<_> = env::vars_os().collect();
    // SAFETY: as above.
    unsafe { chorus_candle::configure_threads() };
    assert_eq!(candle_core::utils::barrier_pool().n_workers(), 0);
    assert!(env::vars_os().eq(before));
}
