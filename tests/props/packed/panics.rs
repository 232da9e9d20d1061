// Panics on P, and exits on E with the status that a panic gives.
fn main() {
    let input = std::fs::read(std::env::args().nth(1).unwrap()).unwrap();
    match input.first() {
        Some(b'P') => panic!("bad input"),
        Some(b'E') => std::process::exit(101),
        _ => {}
    }
}
