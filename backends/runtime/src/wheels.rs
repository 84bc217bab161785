//! The wheels that hold the engines.

use std::ops::RangeInclusive;

/// A Python wheel with an engine's C library in it.
#[derive(Debug)]
pub struct Wheel {
    /// The backend that needs it.
    pub backend: &'static str,
    /// The engine, as its makers write it.
    pub engine: &'static str,
    /// The version that is installed into the cache.
    pub pinned: &'static str,
    /// The environment variable that names the library's file.
    pub variable: &'static str,
    /// The distributions that hold the library, spelt as in `.dist-info`; the first is installed.
    pub(crate) distributions: &'static [&'static str],
    /// The major and minor versions whose C interface the adapter supports.
    pub(crate) supported: RangeInclusive<(u32, u32)>,
    /// The library's folder within the wheel.
    pub(crate) folder: &'static str,
    /// The library's name without the platform's prefix, suffix and version.
    pub(crate) library: &'static str,
}

impl Wheel {
    /// pip's line for the pinned version, with the hash of its file for each platform. Without a
    /// hash, pip refuses to install.
    pub(crate) fn requirement(&self) -> String {
        let pin = format!("{}=={}", self.distributions[0].replace('_', "-"), self.pinned);
        let lines =
            include_str!("../wheels.txt").lines().map(|line| line.trim_matches([' ', '\\']));
        let hashes = lines.skip_while(|line| *line != pin).skip(1);
        let hashes = Vec::from_iter(hashes.take_while(|line| line.starts_with("--hash=")));
        format!("{pin} {}\n", hashes.join(" "))
    }
}

pub static ONNX_RUNTIME: Wheel = Wheel {
    backend: "ort",
    engine: "ONNX Runtime",
    pinned: "1.32.0",
    variable: "BENCH_ORT_LIBRARY",
    distributions: &["onnxruntime", "onnxruntime_gpu"],
    supported: (1, 22)..=(1, u32::MAX),
    folder: "onnxruntime/capi",
    library: "onnxruntime",
};

pub static OPENVINO: Wheel = Wheel {
    backend: "openvino",
    engine: "OpenVINO",
    pinned: "2026.5.1",
    variable: "BENCH_OPENVINO_LIBRARY",
    distributions: &["openvino"],
    supported: (2026, 0)..=(2026, u32::MAX),
    folder: "openvino/libs",
    library: "openvino_c",
};

pub static LITERT: Wheel = Wheel {
    backend: "litert",
    engine: "LiteRT",
    pinned: "2.4.1",
    variable: "BENCH_LITERT_LIBRARY",
    distributions: &["ai_edge_litert"],
    // Its functions change their arguments between minor versions.
    supported: (2, 4)..=(2, 4),
    folder: "ai_edge_litert",
    library: "LiteRt",
};

pub static WHEELS: [&Wheel; 3] = [&ONNX_RUNTIME, &OPENVINO, &LITERT];
