use agentflow::prelude::*;

fn main() {
    let limit = std::rc::Rc::new(1_u32);
    let _ = graph!("g", {
        let draft = async { 1 };
        let name = if *draft > *limit { async { 2 } }; // here
    });
}
