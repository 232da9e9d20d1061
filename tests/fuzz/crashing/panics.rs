// Each byte of standard input, up to a space, is an order. The rest is for the messages.
use std::hint::black_box;
use std::io::Read;
use std::process::{abort, exit, ExitCode};
use std::{panic, thread};

#[inline(never)]
fn obey(order: u8, text: &str) {
    match order {
        b'a' => println!("{}", text.as_bytes()[text.len() + 5]),
        b'b' => panic!("cannot take {}", text),
        b'v' => drop(black_box(Vec::<u64>::with_capacity(black_box(usize::MAX)))),
        b'w' => drop(black_box(String::with_capacity(black_box(usize::MAX)))),
        b'm' => drop(black_box(Vec::<u8>::with_capacity(black_box(1 << 60)))),
        b'h' => panic::set_hook(Box::new(|_| {})),
        b'H' => panic::set_hook(Box::new(|_| exit(1))),
        b'p' => eprintln!("{text}"),
        b'x' => exit(101),
        b'!' => abort(),
        _ => {}
    }
}

fn in_thread(order: u8) -> thread::Result<()> {
    thread::spawn(move || obey(order, "")).join()
}

fn main() -> ExitCode {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).unwrap();
    let input = String::from_utf8_lossy(&input);
    let (orders, text) = input.split_once(' ').unwrap_or((&input, ""));
    for order in orders.bytes() {
        match order {
            b'c' => drop(panic::catch_unwind(|| obey(b'b', ""))),
            b'A' => in_thread(b'a').unwrap(),
            b'B' => in_thread(b'b').unwrap(),
            b'j' => drop(in_thread(b'a')),
            b'r' => panic::resume_unwind(in_thread(b'a').unwrap_err()),
            b'X' => return ExitCode::from(101),
            _ => obey(order, text),
        }
    }
    ExitCode::SUCCESS
}
