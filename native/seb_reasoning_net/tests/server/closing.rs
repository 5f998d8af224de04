//! The close codes of RFC 6455, section 7.4.1, for frames that are written by hand.

use std::io::Write as _;

use seb_reasoning_net::HttpConfig;
use serde_json::Value;

use crate::support::*;

const LAST: u8 = 0x80;
const RESERVED_BIT: u8 = 0x40;
const MORE: u8 = 0;
const TEXT: u8 = 1;
const BINARY: u8 = 2;
const CLOSE: u8 = 8;
const PING: u8 = 9;

/// With a mask of zeros, which leaves the payload as it is.
fn frame(first: u8, payload: &[u8]) -> Vec<u8> {
    let length = match payload.len() {
        short @ ..126 => vec![0x80 | short as u8],
        medium @ ..65536 => [&[0x80 | 126][..], &(medium as u16).to_be_bytes()].concat(),
        long => [&[0x80 | 127][..], &(long as u64).to_be_bytes()].concat(),
    };
    [&[first][..], &length, &[0; 4], payload].concat()
}

#[test]
fn each_fault_gets_its_own_code() {
    let site = Site::with(HttpConfig { max_frame_bytes: 1000, ..config() });
    let faults = [
        ("too large", 1009, frame(LAST | TEXT, &[b' '; 1001])),
        ("too large in parts", 1009, [frame(TEXT, &[b' '; 600]), frame(LAST | MORE, &[b' '; 600])].concat()),
        ("larger than the kernel's buffers", 1009, frame(LAST | TEXT, &vec![b' '; 24 << 20])),
        ("not UTF-8", 1007, frame(LAST | TEXT, b"\xc3\x28")),
        ("half a letter", 1007, [frame(TEXT, b"a"), frame(LAST | MORE, b"\xc3")].concat()),
        ("a reason that is not UTF-8", 1007, frame(LAST | CLOSE, b"\x03\xe8\xff")),
        ("binary", 1003, frame(LAST | BINARY, b"{}")),
        ("no mask", 1002, vec![LAST | TEXT, 1, b'1']),
        ("a reserved bit", 1002, frame(LAST | RESERVED_BIT | TEXT, b"1")),
        ("a reserved opcode", 1002, frame(LAST | 3, b"1")),
        ("more of nothing", 1002, frame(LAST | MORE, b"1")),
        ("a text within a text", 1002, [frame(TEXT, b"1"), frame(LAST | TEXT, b"1")].concat()),
        ("a long ping", 1002, frame(LAST | PING, &[0; 126])),
        ("a ping in parts", 1002, frame(PING, b"")),
        ("half a close code", 1002, frame(LAST | CLOSE, b"\x03")),
        ("a close code that may not be sent", 1002, frame(LAST | CLOSE, &1005_u16.to_be_bytes())),
        ("no fault", 1000, frame(LAST | CLOSE, &1000_u16.to_be_bytes())),
    ];
    for path in ["/reasoning/*", "/arcp"] {
        for (what, code, bytes) in &faults {
            let mut client = site.socket(READ, path);
            client.0.get_mut().write_all(bytes).unwrap();
            assert_eq!(client.receive(), Err::<Value, _>(*code), "{what} on {path}");
        }
    }
}
