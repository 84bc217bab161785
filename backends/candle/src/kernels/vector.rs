//! The few vector instructions that the kernels need, for each instruction set.

/// An instruction set that this processor has. Only [`Isa::available`] makes one.
#[derive(Debug, Clone, Copy)]
pub struct Isa(Kind);

#[derive(Debug, Clone, Copy)]
enum Kind {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    Portable,
}

impl Isa {
    /// The fastest comes first.
    pub fn available() -> impl Iterator<Item = Self> {
        let kinds = [
            #[cfg(target_arch = "x86_64")]
            (Kind::Avx512, is_x86_feature_detected!("avx512f")),
            #[cfg(target_arch = "x86_64")]
            (Kind::Avx2, is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")),
            (Kind::Portable, true),
        ];
        kinds.into_iter().filter_map(|(kind, present)| present.then_some(Self(kind)))
    }

    pub fn best() -> Self {
        Self::available().next().unwrap_or(Self(Kind::Portable))
    }

    /// # Safety
    /// That of `kernel`.
    pub unsafe fn run(self, kernel: impl Vectorised) {
        // SAFETY: an `Isa` names only instructions that the processor has.
        unsafe {
            match self.0 {
                #[cfg(target_arch = "x86_64")]
                Kind::Avx512 => x86::with_avx512(kernel),
                #[cfg(target_arch = "x86_64")]
                Kind::Avx2 => x86::with_avx2(kernel),
                Kind::Portable => kernel.run::<[f32; 4]>(),
            }
        }
    }

    pub fn lanes(self) -> usize {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => std::arch::x86_64::__m512::LANES,
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => std::arch::x86_64::__m256::LANES,
            Kind::Portable => <[f32; 4]>::LANES,
        }
    }
}

/// Work that is written once for all instruction sets. `run` must be inlined, so that it is compiled
/// for each of them.
pub trait Vectorised {
    unsafe fn run<V: Vector>(self);
}

/// A register of `f32` lanes.
///
/// Every method needs a processor with the type's instruction set, and its pointer must be valid
/// for the lanes that it reads or writes. `count` is from 1 to `LANES`.
pub trait Vector: Copy {
    const LANES: usize;

    unsafe fn splat(value: f32) -> Self;
    unsafe fn load(from: *const f32) -> Self;
    unsafe fn load_first(from: *const f32, count: usize) -> Self;
    unsafe fn store_first(self, to: *mut f32, count: usize);
    /// `self + a * b`.
    unsafe fn add_product(self, a: Self, b: Self) -> Self;
    /// Gives `other` if either is NaN, as does `min`.
    unsafe fn max(self, other: Self) -> Self;
    unsafe fn min(self, other: Self) -> Self;
    /// A hint, which takes any address.
    #[inline(always)]
    unsafe fn prefetch(_address: *const f32) {}
}

/// Each body is one expression, under the trait's contract.
macro_rules! methods {
    ($(fn $name:ident($($parameters:tt)*) $(-> $output:ty)? { $body:expr })*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        unsafe fn $name($($parameters)*) $(-> $output)? {
            // SAFETY: the caller upholds the contract of `Vector`.
            unsafe { $body }
        }
    )*};
}

/// Compiles to NEON or SSE2.
impl Vector for [f32; 4] {
    const LANES: usize = 4;

    methods! {
        fn splat(value: f32) -> Self { [value; 4] }
        fn load(from: *const f32) -> Self { from.cast::<Self>().read() }
        fn load_first(from: *const f32, count: usize) -> Self { std::array::from_fn(|i| if i < count { *from.add(i) } else { 0.0 }) }
        fn store_first(self, to: *mut f32, count: usize) { if count == 4 { to.cast::<Self>().write(self) } else { to.copy_from(self.as_ptr(), count) } }
        fn add_product(self, a: Self, b: Self) -> Self { std::array::from_fn(|i| if cfg!(target_arch = "aarch64") { a[i].mul_add(b[i], self[i]) } else { a[i] * b[i] + self[i] }) }
        fn max(self, other: Self) -> Self { std::array::from_fn(|i| if self[i] > other[i] { self[i] } else { other[i] }) }
        fn min(self, other: Self) -> Self { std::array::from_fn(|i| if self[i] < other[i] { self[i] } else { other[i] }) }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Vector, Vectorised};

    #[target_feature(enable = "avx512f")]
    pub unsafe fn with_avx512(kernel: impl Vectorised) {
        // SAFETY: as for `Isa::run`.
        unsafe { kernel.run::<__m512>() }
    }

    #[target_feature(enable = "avx2,fma")]
    pub unsafe fn with_avx2(kernel: impl Vectorised) {
        // SAFETY: as for `Isa::run`.
        unsafe { kernel.run::<__m256>() }
    }

    impl Vector for __m512 {
        const LANES: usize = 16;

        methods! {
            fn splat(value: f32) -> Self { _mm512_set1_ps(value) }
            fn load(from: *const f32) -> Self { _mm512_loadu_ps(from) }
            fn load_first(from: *const f32, count: usize) -> Self { _mm512_maskz_loadu_ps(u16::MAX >> (16 - count), from) }
            fn store_first(self, to: *mut f32, count: usize) { _mm512_mask_storeu_ps(to, u16::MAX >> (16 - count), self) }
            fn add_product(self, a: Self, b: Self) -> Self { _mm512_fmadd_ps(a, b, self) }
            fn max(self, other: Self) -> Self { _mm512_max_ps(self, other) }
            fn min(self, other: Self) -> Self { _mm512_min_ps(self, other) }
            fn prefetch(address: *const f32) { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
        }
    }

    #[target_feature(enable = "avx2")]
    fn first_lanes(count: usize) -> __m256i {
        _mm256_cmpgt_epi32(
            _mm256_set1_epi32(count as i32),
            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
        )
    }

    impl Vector for __m256 {
        const LANES: usize = 8;

        methods! {
            fn splat(value: f32) -> Self { _mm256_set1_ps(value) }
            fn load(from: *const f32) -> Self { _mm256_loadu_ps(from) }
            fn load_first(from: *const f32, count: usize) -> Self { _mm256_maskload_ps(from, first_lanes(count)) }
            fn store_first(self, to: *mut f32, count: usize) { if count == 8 { _mm256_storeu_ps(to, self) } else { _mm256_maskstore_ps(to, first_lanes(count), self) } }
            fn add_product(self, a: Self, b: Self) -> Self { _mm256_fmadd_ps(a, b, self) }
            fn max(self, other: Self) -> Self { _mm256_max_ps(self, other) }
            fn min(self, other: Self) -> Self { _mm256_min_ps(self, other) }
            fn prefetch(address: *const f32) { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
        }
    }
}
