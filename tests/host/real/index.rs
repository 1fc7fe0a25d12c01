// Work for Rust: threads index a text, and the index is still in use at the exit.
// A HashMap points into the middle of its block, and an Arc's data lies past the start of its own.
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::{env, fs, process, thread};

static COUNTS: Mutex<Vec<HashMap<String, usize>>> = Mutex::new(Vec::new());

fn main() {
    let text = Arc::new(fs::read_to_string(env::args().nth(1).unwrap()).unwrap());
    let count_part = |part| {
        let text = Arc::clone(&text);
        thread::spawn(move || {
            let mut counts = HashMap::new();
            for word in text.lines().skip(part).step_by(4).flat_map(str::split_whitespace) {
                *counts.entry(word.to_string()).or_insert(0) += 1;
            }
            COUNTS.lock().unwrap().push(counts);
        })
    };
    for worker in (0..4).map(count_part).collect::<Vec<_>>() {
        worker.join().unwrap();
    }

    let mut lines: BTreeMap<&str, Vec<Arc<str>>> = BTreeMap::new();
    for line in text.lines() {
        lines.entry(line.split(' ').next().unwrap()).or_default().push(Arc::from(line));
    }
    let words: usize = COUNTS.lock().unwrap().iter().flat_map(HashMap::values).sum();
    println!("{} {} {:?}", words, lines.len(), lines.iter().next());
    process::exit(0); // drops nothing
}
