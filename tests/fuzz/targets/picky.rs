// Panics on an input that starts with "!", and on "e" only exits as if it had.
use std::io::Read;

fn main() {
    let mut first = [0];
    let _ = std::io::stdin().read(&mut first);
    assert!(first[0] != b'!');
    if first[0] == b'e' {
        std::process::exit(101);
    }
}
