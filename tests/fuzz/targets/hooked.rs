// Panics on an input that starts with "!", and its hook then exits as for any error.
use std::io::Read;

fn main() {
    std::panic::set_hook(Box::new(|_| std::process::exit(1)));
    let mut first = [0];
    let _ = std::io::stdin().read(&mut first);
    assert!(first[0] != b'!');
}
