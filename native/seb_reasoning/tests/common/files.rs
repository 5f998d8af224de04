//! What can be found in a directory's files by one who knows their formats.

use std::fs;
use std::path::{Path, PathBuf};

use memchr::memmem;

/// Every file below `directory`, sorted.
pub fn files_in(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

/// A file that has a symbol's hash anywhere, free pages included: in the clear, or under any key that
/// the directory still has.
pub fn file_with_symbol_hash(directory: &Path, symbol: &str) -> Option<PathBuf> {
    let (hash, files) = (blake3::hash(symbol.as_bytes()), files_in(directory));
    let has_hash = |bytes: &[u8]| memmem::find(bytes, &hash.as_bytes()[..16]).is_some();
    let keyrings = files.iter().filter(|file| file.to_string_lossy().contains(".keys"));
    let keys: Vec<[u8; 40]> =
        keyrings.flat_map(|file| fs::read(file).unwrap().as_chunks().0.to_vec()).collect();
    let holds = |file: &PathBuf| {
        let bytes = fs::read(file).unwrap();
        let decrypts = |entry: &[u8; 40]| {
            let chunks =
                memmem::find_iter(&bytes, &entry[..8]).filter_map(|at| bytes[at + 8..].split_at_checked(12));
            chunks.into_iter().any(|(nonce, chunk)| {
                let mut text = vec![0; chunk.len().min(4096)];
                blake3::Hasher::new_keyed(entry.last_chunk().unwrap())
                    .update(nonce)
                    .finalize_xof()
                    .fill(&mut text);
                text.iter_mut().zip(chunk).for_each(|(mask, byte)| *mask ^= byte);
                has_hash(&text)
            })
        };
        has_hash(&bytes) || keys.iter().any(decrypts)
    };
    files.iter().find(|file| holds(file)).cloned()
}
