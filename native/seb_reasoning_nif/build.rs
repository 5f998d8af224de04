//! Keeps the library mapped once it is loaded.
//!
//! The VM unloads a NIF library when its module is purged, even while the library's threads run.
//! macOS needs no flag: dyld never unloads a library that has thread-local variables, and rustler
//! looks up the VM's symbols at run time there.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
