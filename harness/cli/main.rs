//! The `bench` binary.

use std::process::ExitCode;

// Workers allocate and free buffers of megabytes, which the system allocator hands back to the kernel each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // SAFETY: no other thread has started.
    unsafe { chorus::configure_engines() };
    chorus::cli::run(std::env::args_os(), chorus::Program::current()).into()
}
