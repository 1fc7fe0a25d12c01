// family strong|weak|logged: each turn makes a parent and a child that know each other, and drops both.
// With `logged` the child's link is weak, and a static keeps a series that is computed every 500 turns.
use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Mutex;

#[allow(dead_code)]
enum Link {
    Strong(Rc<RefCell<Node>>),
    Weak(Weak<RefCell<Node>>),
}

struct Node {
    link: Option<Link>,
    samples: [u64; 128],
}

static LOG: Mutex<Vec<Vec<f64>>> = Mutex::new(Vec::new());

fn new_node(link: Option<Link>, turn: u64) -> Rc<RefCell<Node>> {
    Rc::new(RefCell::new(Node { link, samples: [turn; 128] })) // node
}

fn raise_family(turn: u64, is_strong: bool) -> u64 {
    let parent = new_node(None, turn);
    let back = if is_strong { Link::Strong(Rc::clone(&parent)) } else { Link::Weak(Rc::downgrade(&parent)) };
    let child = new_node(Some(back), turn);
    let sum = child.borrow().samples.iter().sum();
    parent.borrow_mut().link = Some(Link::Strong(child));
    sum
}

fn log_series(mut value: f64) {
    let mut entry = vec![0.0; 32768]; // entry
    for slot in &mut entry {
        for _ in 0..64 {
            value = (value + 3.0).sqrt();
        }
        *slot = value;
    }
    LOG.lock().unwrap().push(entry);
}

fn main() {
    let way = std::env::args().nth(1).unwrap();
    let mut total = 0;
    for turn in 0..20_000 {
        total += raise_family(turn, way == "strong");
        if way == "logged" && turn % 500 == 499 {
            log_series(turn as f64);
        }
    }
    println!("{}", total);
}
