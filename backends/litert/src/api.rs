//! The part of LiteRT's C interface that Chorus calls, as version 2.4 declares it.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use chorus_core::signature::refused;
use chorus_core::{Error, Result};
use chorus_runtime::LITERT;
use libloading::Library;

pub type Handle = *mut c_void;
pub type Status = c_int;

/// `LiteRtHwAccelerators`.
pub const CPU: c_int = 1;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Layout {
    /// The rank is in the low seven bits. MSVC gives the next bit field a word of its own.
    bits: [u32; if cfg!(target_env = "msvc") { 2 } else { 1 }],
    dimensions: [i32; 8],
    strides: [u32; 8],
}

impl Layout {
    pub fn shape(&self) -> impl Iterator<Item = usize> + Clone {
        self.dimensions
            .iter()
            .take(self.bits[0] as usize & 0x7f)
            .map(|&length| length.max(0) as usize)
    }
}

#[repr(C)]
#[derive(Default)]
pub struct RankedTensorType {
    element: c_int,
    pub layout: Layout,
}

/// A `LiteRtEnvOption` that holds an integer.
#[repr(C)]
pub struct EnvironmentOption {
    tag: c_int,
    value: IntegerAny,
}

#[repr(C)]
struct IntegerAny {
    kind: c_int,
    value: i64,
}

macro_rules! functions {
    ($($field:ident = $symbol:literal ($($argument:ty),*) $(-> $result:ty)?;)+) => {
        pub struct Api {
            $(pub $field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)+
            pub environment: Handle,
            _library: Library,
        }

        impl Api {
            fn bind(library: Library) -> std::result::Result<Self, libloading::Error> {
                // SAFETY: the types are those of the headers for the version that `LITERT` accepts.
                unsafe {
                    Ok(Self {
                        $($field: *library.get(concat!("LiteRt", $symbol))?,)+
                        environment: ptr::null_mut(),
                        _library: library,
                    })
                }
            }
        }
    };
}

functions! {
    create_environment = "CreateEnvironment" (c_int, *const EnvironmentOption, *mut Handle) -> Status;
    create_model = "CreateModelFromBuffer" (Handle, *const u8, usize, *mut Handle) -> Status;
    destroy_model = "DestroyModel" (Handle);
    signature = "GetModelSignature" (Handle, usize, *mut Handle) -> Status;
    input_tensor = "GetSignatureInputTensorByIndex" (Handle, usize, *mut Handle) -> Status;
    output_tensor = "GetSignatureOutputTensorByIndex" (Handle, usize, *mut Handle) -> Status;
    tensor_type = "GetRankedTensorType" (Handle, *mut RankedTensorType) -> Status;
    create_options = "CreateOptions" (*mut Handle) -> Status;
    destroy_options = "DestroyOptions" (Handle);
    set_accelerators = "SetOptionsHardwareAccelerators" (Handle, c_int) -> Status;
    create_opaque_options = "CreateOpaqueOptions" (*const c_char, *mut c_char, unsafe extern "C" fn(*mut c_char), *mut Handle) -> Status;
    add_opaque_options = "AddOpaqueOptions" (Handle, Handle) -> Status;
    compile = "CreateCompiledModel" (Handle, Handle, Handle, *mut Handle) -> Status;
    destroy_compiled = "DestroyCompiledModel" (Handle);
    errors = "CompiledModelGetErrorMessages" (Handle, *mut *mut c_char) -> Status;
    resize_input = "CompiledModelResizeInputTensorNonStrict" (Handle, usize, usize, *const c_int, usize) -> Status;
    input_layout = "GetCompiledModelInputTensorLayout" (Handle, usize, usize, *mut Layout) -> Status;
    output_layouts = "GetCompiledModelOutputTensorLayouts" (Handle, usize, usize, *mut Layout, bool) -> Status;
    run = "RunCompiledModel" (Handle, usize, usize, *const Handle, usize, *const Handle) -> Status;
    wrap_memory = "CreateTensorBufferFromHostMemory" (*const RankedTensorType, *mut u8, usize, Option<unsafe extern "C" fn(*mut u8)>, *mut Handle) -> Status;
    destroy_buffer = "DestroyTensorBuffer" (Handle);
}

// SAFETY: the environment is not changed after it is made, and compiled models may share one.
unsafe impl Send for Api {}
// SAFETY: as above.
unsafe impl Sync for Api {}

impl Api {
    pub fn get() -> Result<&'static Self> {
        static API: OnceLock<Result<Api>> = OnceLock::new();
        let found = LITERT.find()?;
        let load = || {
            // SAFETY: the library's initialisers have no preconditions.
            let library = unsafe { Library::new(&found.path) };
            let mut api = library.and_then(Self::bind).map_err(|cause| {
                LITERT.unloadable(&found, std::error::Error::source(&cause).unwrap_or(&cause))
            })?;
            let option =
                |tag, value| EnvironmentOption { tag, value: IntegerAny { kind: 2, value } };
            // Register only the CPU accelerator (tag 24), and log nothing (tag 25).
            let options = [option(24, CPU.into()), option(25, 4)];
            // SAFETY: the count is that of the array, and the last argument is a place for a handle.
            let status =
                unsafe { (api.create_environment)(2, options.as_ptr(), &mut api.environment) };
            check(status, "starting")?;
            Ok(api)
        };
        API.get_or_init(load).as_ref().map_err(Error::clone)
    }
}

pub fn check(status: Status, action: &str) -> Result<()> {
    if status == 0 {
        Ok(())
    } else {
        Err(refused(LITERT.engine, format!("{action} failed with status {status}")))
    }
}

/// The value that a C function writes through its last argument.
pub fn out_param<T: Default>(action: &str, call: impl FnOnce(*mut T) -> Status) -> Result<T> {
    let mut value = T::default();
    check(call(&mut value), action).map(|()| value)
}

/// A handle with the function that destroys it.
pub struct Owned(pub Handle, unsafe extern "C" fn(Handle));

impl Owned {
    pub fn new(
        destroy: unsafe extern "C" fn(Handle),
        action: &str,
        create: impl FnOnce(*mut Handle) -> Status,
    ) -> Result<Self> {
        Ok(Self(out_param(action, create)?, destroy))
    }
}

// SAFETY: LiteRT's objects are not tied to the thread that made them.
unsafe impl Send for Owned {}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and nothing else destroys it.
        unsafe { (self.1)(self.0) }
    }
}
