//! The kernel's hooks as a C library. `include/seb_reasoning.h` is its manual.
//!
//! # Safety
//!
//! Every pointer is null or as the header says: a store is from [`seb_open`] and not yet closed,
//! a string ends in NUL, a hash has its length, and an output can be written and overlaps no input.

#![allow(unsafe_code, reason = "this crate is the C boundary")]
#![allow(clippy::missing_safety_doc, reason = "one contract, above, covers every function")]
#![deny(clippy::undocumented_unsafe_blocks)]

mod status;

use std::ffi::{CStr, CString, OsStr, c_char};
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::{ptr, slice};

use seb_reasoning::{Config, Error, Format, KernelEvent, Limits, Result, Store};

pub use status::Status;
use status::guarded;

/// A pointer that the caller wants written through. What it points at may be uninitialised.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;
/// 64 hex digits and a NUL.
type Hex = [u8; 65];

/// Opens a data directory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn seb_open(data_dir: *const c_char, store: Out<*mut Store>) -> Status {
    guarded(|| {
        let store = required("store", store)?.write(ptr::null_mut());
        // SAFETY: the caller gives a string or null.
        let data_dir = unsafe { string("data_dir", data_dir) }?;
        if data_dir.is_empty() {
            return Err(Error::argument("data_dir", "must not be empty"));
        }
        let mut config = Config::new(OsStr::from_bytes(data_dir.to_bytes()));
        config.recovers = true;
        *store = Box::into_raw(Box::new(Store::open(config)?));
        Ok(())
    })
}

/// Closes and frees a store.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn seb_close(store: Option<Box<Store>>) -> Status {
    guarded(|| store.map_or(Ok(()), |store| store.close()))
}

/// Records an append.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn seb_on_kernel_append(
    store: Option<&Store>,
    offset: u64,
    event_hash: *const u8,
    hash_length: usize,
    trace_id: Out<Hex>,
) -> Status {
    guarded(|| {
        // SAFETY: the caller gives that many bytes, or null.
        let event_hash = unsafe { bytes("event_hash", event_hash, hash_length) }?;
        record(store, KernelEvent::Append { offset, event_hash }, trace_id)
    })
}

/// Records a commit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn seb_on_kernel_commit(
    store: Option<&Store>,
    offset: u64,
    tip_hash: *const u8,
    hash_length: usize,
    trace_id: Out<Hex>,
) -> Status {
    guarded(|| {
        // SAFETY: the caller gives that many bytes, or null.
        let tip_hash = unsafe { bytes("tip_hash", tip_hash, hash_length) }?;
        record(store, KernelEvent::Commit { offset, tip_hash }, trace_id)
    })
}

/// Records a new segment.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn seb_on_kernel_rotate(
    store: Option<&Store>,
    segment_id: u64,
    prev_hash: *const u8,
    hash_length: usize,
    trace_id: Out<Hex>,
) -> Status {
    guarded(|| {
        // SAFETY: the caller gives that many bytes, or null.
        let prev_hash = unsafe { bytes("prev_hash", prev_hash, hash_length) }?;
        record(store, KernelEvent::Rotate { segment_id, prev_hash }, trace_id)
    })
}

/// Gives the signing key's public half.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn seb_public_key(store: Option<&Store>, public_key: Out<Hex>) -> Status {
    guarded(|| {
        let (store, public_key) = (required("store", store)?, required("public_key", public_key)?);
        public_key.write(hex(store.public_key()?)?);
        Ok(())
    })
}

/// Gives a sealed trace as a bundle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn seb_export_bundle(
    store: Option<&Store>,
    trace_id: *const c_char,
    bundle: Out<*mut c_char>,
) -> Status {
    guarded(|| {
        let bundle = required("bundle", bundle)?.write(ptr::null_mut());
        // SAFETY: the caller gives a string or null.
        let id = unsafe { string("trace_id", trace_id) }?;
        let id = id.to_str().map_err(|_| Error::argument("trace_id", "must be UTF-8"))?;
        let json = required("store", store)?.export(&[id.to_owned()], Format::Json, None)?;
        *bundle = CString::new(json.trim_end()).map_err(Error::internal)?.into_raw();
        Ok(())
    })
}

/// Frees what [`seb_export_bundle`] gave.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn seb_free_bundle(bundle: *mut c_char) {
    if !bundle.is_null() {
        // SAFETY: the caller gives back, once, what `CString::into_raw` made.
        drop(unsafe { CString::from_raw(bundle) });
    }
}

/// Why this thread's latest failed call failed.
#[unsafe(no_mangle)]
pub extern "C" fn seb_last_error() -> *const c_char {
    status::last_error()
}

fn record(store: Option<&Store>, event: KernelEvent, trace_id: Out<Hex>) -> Result<()> {
    let (store, trace_id) = (required("store", store)?, required("trace_id", trace_id)?);
    trace_id.write(hex(store.on_kernel(event)?)?);
    Ok(())
}

fn required<T>(name: &str, pointer: Option<T>) -> Result<T> {
    pointer.ok_or_else(|| Error::argument(name, "must not be null"))
}

unsafe fn string<'a>(name: &str, start: *const c_char) -> Result<&'a CStr> {
    // SAFETY: it is not null, so by the contract it ends in NUL.
    required(name, (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }))
}

unsafe fn bytes<'a>(name: &str, start: *const u8, length: usize) -> Result<&'a [u8]> {
    match length {
        0 => Ok(&[]),
        // Also catches a negative length that was converted to size_t.
        _ if length > Limits::MAX_CALL_BYTES => {
            Err(Error::TooLarge { what: "the hash", limit: Limits::MAX_CALL_BYTES })
        }
        // SAFETY: it is not null, so by the contract it has `length` bytes.
        _ => required(name, (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, length) })),
    }
}

fn hex(value: impl Display) -> Result<Hex> {
    format!("{value}\0").as_bytes().try_into().map_err(Error::internal)
}
