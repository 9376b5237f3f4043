use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", |text: String| {
        let mut best = text.clone(); // here
        let text = async { text.to_uppercase() };
        #[node(max_rounds = 3)]
        let out = loop {
            if best.len() > text.len() { break best; }
            best.push('!');
        };
        out
    });
}
