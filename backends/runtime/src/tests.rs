use std::env::consts::DLL_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

use crate::find::SearchPaths;
use crate::{ONNX_RUNTIME, Source, WHEELS};

fn unpack(packages: &Path, distribution: &str) -> PathBuf {
    let folder = packages.join("onnxruntime/capi");
    fs::create_dir_all(&folder).unwrap();
    fs::create_dir_all(packages.join(format!("{distribution}.dist-info"))).unwrap();
    fs::write(folder.join(format!("libonnxruntime_providers_shared{DLL_SUFFIX}")), "").unwrap();
    let library = folder.join(format!("libonnxruntime{DLL_SUFFIX}.1"));
    fs::write(&library, "").unwrap();
    library
}

fn paths(root: &Path) -> SearchPaths {
    let (python, cached) = (root.join("python"), root.join("runtimes/wheel"));
    let user_base = Some(root.join("home/.local"));
    SearchPaths {
        explicit: None,
        python_prefix: Some(root.join("venv")),
        python,
        user_base,
        cached,
    }
}

fn found(paths: &SearchPaths) -> Option<(Source, String)> {
    ONNX_RUNTIME.find_in(paths).unwrap().map(|library| (library.source, library.version))
}

#[test]
fn an_explicit_path_comes_before_python_and_python_before_the_cache() {
    let root = tempfile::tempdir().unwrap();
    let mut paths = paths(root.path());
    assert_eq!(found(&paths), None);
    let cached = unpack(&paths.cached, "onnxruntime-1.32.0");
    assert_eq!(found(&paths), Some((Source::Cache, "1.32.0".into())));
    assert_eq!(ONNX_RUNTIME.find_in(&paths).unwrap().unwrap().path, cached);
    unpack(&root.path().join("venv/lib/python3.12/site-packages"), "onnxruntime_gpu-1.24.1");
    assert_eq!(found(&paths), Some((Source::Python, "1.24.1".into())));
    paths.explicit = Some(unpack(&root.path().join("other"), "onnxruntime-1.30.0"));
    assert_eq!(found(&paths), Some((Source::Variable("BENCH_ORT_LIBRARY"), "1.30.0".into())));
}

#[test]
fn each_system_s_folder_of_packages_is_found_in_python_s_own_order() {
    let root = tempfile::tempdir().unwrap();
    let paths = SearchPaths { python_prefix: Some(root.path().join("usr")), ..paths(root.path()) };
    fs::create_dir_all(root.path().join("usr/lib/python3.12")).unwrap();
    // This belongs to another Python.
    unpack(&root.path().join("home/.local/lib/python3.9/site-packages"), "onnxruntime-1.22.0");
    assert_eq!(found(&paths), None);
    let last_to_first = [
        "usr/lib/python3/dist-packages",
        "usr/lib64/python3.12/site-packages",
        "usr/local/lib/python3.12/dist-packages",
        "home/Library/Python/3.12/lib/python/site-packages",
        "home/.local/lib/python3.12/site-packages",
    ];
    for (folder, minor) in last_to_first.into_iter().zip(23..) {
        unpack(&root.path().join(folder), &format!("onnxruntime-1.{minor}.0"));
        assert_eq!(found(&paths), Some((Source::Python, format!("1.{minor}.0"))), "{folder}");
    }
}

#[test]
fn a_virtual_environment_sees_the_system_s_packages_only_if_it_says_so() {
    let root = tempfile::tempdir().unwrap();
    let paths = paths(root.path());
    unpack(&root.path().join("usr/lib/python3/dist-packages"), "onnxruntime-1.23.0");
    ["usr/bin", "venv"].iter().for_each(|name| fs::create_dir_all(root.path().join(name)).unwrap());
    for (includes, expected) in [(false, None), (true, Some((Source::Python, "1.23.0".into())))] {
        let home = root.path().join("usr/bin");
        let settings =
            format!("home = {}\ninclude-system-site-packages = {includes}\n", home.display());
        fs::write(root.path().join("venv/pyvenv.cfg"), settings).unwrap();
        assert_eq!(found(&paths), expected);
    }
}

#[test]
fn each_pinned_version_has_hashes_of_its_own() {
    let requirements = WHEELS.map(|wheel| wheel.requirement());
    let counts = requirements.each_ref().map(|line| line.matches(" --hash=sha256:").count());
    assert!(counts.iter().all(|count| *count > 0), "{requirements:?}");
    assert_eq!(
        counts.iter().sum::<usize>(),
        include_str!("../wheels.txt").matches("--hash=").count()
    );
}

#[test]
fn a_version_that_is_too_old_is_passed_over_unless_the_user_names_it() {
    let root = tempfile::tempdir().unwrap();
    let mut paths = paths(root.path());
    let old = unpack(&root.path().join("venv/lib/python3.9/site-packages"), "onnxruntime-1.9.0");
    assert_eq!(found(&paths), None);
    paths.explicit = Some(old);
    assert!(ONNX_RUNTIME.find_in(&paths).unwrap_err().message().contains("1.9.0"));
}

#[test]
fn a_library_outside_a_wheel_is_known_by_its_content_and_a_missing_one_is_an_error() {
    let root = tempfile::tempdir().unwrap();
    let own = root.path().join("own.so");
    let paths = SearchPaths { explicit: Some(own.clone()), ..paths(root.path()) };
    unpack(&paths.cached, "onnxruntime-1.32.0");
    assert!(ONNX_RUNTIME.find_in(&paths).unwrap_err().message().starts_with("BENCH_ORT_LIBRARY: "));
    fs::write(&own, "one").unwrap();
    let first = found(&paths);
    fs::write(&own, "two").unwrap();
    assert_ne!(found(&paths), first);
}

/// The first `length` bytes of an ELF file whose one segment ends at byte 5,000.
fn elf(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    bytes[..6].copy_from_slice(b"\x7fELF\x02\x01");
    for (at, number) in [(32, 64u16), (54, 56), (56, 1), (64 + 8, 1000), (64 + 32, 4000)] {
        bytes[at..at + 2].copy_from_slice(&number.to_le_bytes());
    }
    bytes
}

#[test]
fn a_library_that_is_cut_short_is_named_wherever_it_is() {
    let root = tempfile::tempdir().unwrap();
    let mut paths = paths(root.path());
    let failure = |paths: &SearchPaths| ONNX_RUNTIME.find_in(paths).unwrap_err().to_string();
    let in_python =
        unpack(&root.path().join("venv/lib/python3.12/site-packages"), "onnxruntime-1.30.0");
    let neighbour = in_python.with_file_name(format!("libplugin{DLL_SUFFIX}"));
    fs::write(&neighbour, elf(5000)).unwrap();
    assert_eq!(found(&paths), Some((Source::Python, "1.30.0".into())));
    fs::write(&neighbour, elf(4999)).unwrap();
    assert!(
        failure(&paths).contains("libplugin") && failure(&paths).contains("runtime install ort")
    );

    let cached = unpack(&paths.cached, "onnxruntime-1.32.0");
    let record = format!("onnxruntime/capi/libonnxruntime{DLL_SUFFIX}.1,sha256=x,5\r\n");
    fs::write(paths.cached.join("onnxruntime-1.32.0.dist-info/RECORD"), record).unwrap();
    assert!(failure(&paths).contains("libonnxruntime"));
    fs::write(cached, "whole").unwrap();
    assert_eq!(found(&paths), Some((Source::Cache, "1.32.0".into())));

    fs::write(root.path().join("own.so"), elf(200)).unwrap();
    paths.explicit = Some(root.path().join("own.so"));
    assert!(failure(&paths).contains("cut short") && failure(&paths).contains("BENCH_ORT_LIBRARY"));
}

/// One test, because a script cannot be started while another thread's child holds it open.
#[cfg(unix)]
#[test]
fn installing_explains_its_failures_leaves_nothing_behind_and_downloads_once() {
    use std::os::unix::fs::PermissionsExt;

    let root = tempfile::tempdir().unwrap();
    let paths = paths(root.path());
    let python = |script: &str| {
        let find_target = r#"while [ "$1" != --target ]; do shift; done; cd "$(dirname "$0")""#;
        fs::write(&paths.python, format!("#!/bin/sh\n{find_target}\n{script}\n")).unwrap();
        fs::set_permissions(&paths.python, fs::Permissions::from_mode(0o755)).unwrap();
    };
    let failure = || ONNX_RUNTIME.install_in(&paths).unwrap_err().to_string();
    unpack(&root.path().join("index"), "onnxruntime-1.32.0");

    assert!(failure().contains("needs Python 3"));
    python("echo 'python3: No module named pip' >&2; exit 1");
    assert!(failure().contains("ensurepip"));
    python(
        "echo 'ERROR: THESE PACKAGES DO NOT MATCH THE HASHES FROM THE REQUIREMENTS FILE.' >&2; exit 1",
    );
    assert!(failure().contains("not the one its makers published"));
    python(r#"cp -R index "$2"; echo 'No space left on device' >&2; exit 1"#);
    assert!(failure().contains("No space left"));
    assert!(!root.path().join("runtimes").exists());

    python(r#"echo "$3" "$(cat "$5")" >> calls; sleep 0.1; cp -R index "$2""#);
    fs::create_dir_all(paths.cached.join("emptied")).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert!(ONNX_RUNTIME.install_in(&paths).unwrap().path.is_file()));
        }
    });
    let call = format!("--require-hashes {}", ONNX_RUNTIME.requirement());
    assert_eq!(fs::read_to_string(root.path().join("calls")).unwrap(), call);

    let library = ONNX_RUNTIME.find_in(&paths).unwrap().unwrap().path;
    fs::write(&library, elf(4000)).unwrap();
    let killed = chorus_core::WorkFolder::take(&paths.cached).unwrap();
    fs::create_dir(killed.path().join("wheel")).unwrap();
    drop(killed);
    assert!(ONNX_RUNTIME.find_in(&paths).is_err());
    assert_eq!(ONNX_RUNTIME.install_in(&paths).unwrap().path, library);
    assert_eq!(found(&paths), Some((Source::Cache, "1.32.0".into())));
    assert_eq!(fs::read_dir(root.path().join("runtimes")).unwrap().count(), 1);
}
