//! Turns errors and panics into a code and a message for the calling thread.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use seb_reasoning::{Error, Result};

/// The header's `seb_status`.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "see the header")]
pub enum Status {
    Ok = 0,
    InvalidArgument = 1,
    NotFound = 2,
    Locked = 3,
    StorageFailed = 4,
    Overloaded = 5,
    Internal = 6,
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

impl From<&Error> for Status {
    fn from(error: &Error) -> Self {
        match error {
            Error::InvalidArgument { .. } | Error::TooLarge { .. } | Error::Ambiguous { .. } => {
                Self::InvalidArgument
            }
            Error::NotFound { .. } | Error::NotSealed { .. } => Self::NotFound,
            Error::Locked { .. } => Self::Locked,
            Error::Storage { .. }
            | Error::Corrupt { .. }
            | Error::InvalidDataDir { .. }
            | Error::InvalidKey { .. } => Self::StorageFailed,
            Error::Overloaded { .. } => Self::Overloaded,
            _ => Self::Internal,
        }
    }
}

/// Runs the body of an exported function.
pub(crate) fn guarded(body: impl FnOnce() -> Result<()>) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(Error::internal(text.unwrap_or("a panic")))
    });
    let Err(error) = outcome else { return Status::Ok };
    let message = CString::new(error.to_string().replace('\0', " ")).unwrap_or_default();
    // A thread that is exiting may have lost its slot, and `with` would panic then.
    let _ = LAST_ERROR.try_with(|last| last.replace(message));
    Status::from(&error)
}

pub(crate) fn last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[cfg(test)]
mod tests {
    use super::*;

    // No input is known to cause a panic, so a C program cannot test this.
    #[test]
    fn a_panic_becomes_a_code_and_a_message() {
        assert_eq!(guarded(|| panic!("out of\0order")), Status::Internal);
        LAST_ERROR.with_borrow(|last| assert_eq!(last.as_c_str(), c"internal error: out of order"));
    }
}
