// Panics in one of two places, chosen by the first byte of a short input.
use std::io::Read;

fn main() {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).unwrap();
    if input[0] == b'a' {
        println!("{}", input[5]);
    }
    println!("{}", input[9]);
}
