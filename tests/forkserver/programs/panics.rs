// Catches a panic in a thread. The input "crash" aborts.
fn main() {
    let word = std::fs::read_to_string(std::env::args().nth(1).unwrap()).unwrap();
    if word == "crash" {
        std::process::abort();
    }
    std::panic::set_hook(Box::new(|_| println!("panic")));
    let thread = std::thread::spawn(move || word.as_bytes()[5]);
    println!("{:?}", thread.join().ok());
}
