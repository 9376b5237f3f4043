use agentflow::prelude::*;

fn main() {
    let sub = graph!("sub", {}).unwrap();
    let _ = graph!("g", {
        #[node(target = Local::new())] // here
        let inner = sub;
    });
}
