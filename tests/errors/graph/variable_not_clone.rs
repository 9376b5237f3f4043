use agentflow::prelude::*;

fn main() {
    let count = std::sync::Mutex::new(1_u32);
    let _ = graph!("g", {
        let n = async { *count.lock().unwrap() }; // here
    });
}
