use agentflow::prelude::*;

struct Job(u32);

impl Job {
    fn run(&self) {
        let _ = graph!("g", {
            let n = async { self.0 }; // here
        });
    }
}

fn main() {
    Job(1).run();
}
