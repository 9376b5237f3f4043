//! What `#[actor]` makes of a struct.

use agentflow::{graph::WorkSpec, prelude::*, profile::Capability};
use agentflow_tests::roles::{Draft, Reviewer, Writer, docker, profile};
use serde_json::json;

fn paths(actor: &impl ActorNode) -> Vec<String> {
    let contracts = actor.output_artifacts().unwrap();
    contracts
        .iter()
        .map(|contract| format!("{}={}", contract.name, contract.path))
        .collect()
}

#[test]
fn a_newtype_takes_its_placeholders_from_the_input_inside() {
    #[derive(Serialize, JsonSchema)]
    struct Brief {
        topic: String,
    }

    #[actor(id = "example.writer", version = "1.2", output = Draft, requires(read_write, mcp),
            instructions = "Write about {topic}; {topic:?} is the title.",
            artifact(name = "article", path = "{topic}/article.md"))]
    struct Author(Brief);

    let author = Author(Brief {
        topic: "compilers".into(),
    });
    assert_eq!((Author::ID, Author::VERSION), ("example.writer", "1.2"));
    assert_eq!(
        Author::requirements(),
        [Capability::ReadWrite, Capability::Mcp]
    );
    assert_eq!(
        author.instructions().text(),
        r#"Write about compilers; "compilers" is the title."#
    );
    assert_eq!(json!(author.input()), json!({"topic": "compilers"}));
    assert_eq!(paths(&author), ["article=compilers/article.md"]);

    let escaping = Author(Brief { topic: "..".into() });
    assert!(escaping.output_artifacts().is_err());
}

#[test]
fn a_field_stays_text_and_may_be_a_keyword_or_a_width() {
    #[actor(id = "a", version = "1", instructions = "{{{type:>width$}}}")]
    #[derive(Debug, Clone, Serialize)]
    #[serde(rename_all = "UPPERCASE")]
    struct Padded {
        r#type: String,
        width: usize,
    }

    let padded = Padded {
        r#type: "{width}".into(),
        width: 8,
    };
    assert_eq!(padded.instructions().text(), "{ {width}}");
    assert_eq!(
        json!(padded.input()),
        json!({"TYPE": "{width}", "WIDTH": 8})
    );
}

#[test]
fn unit_generic_and_bare_actors() {
    #[actor(id = "unit", version = "1", instructions = "Tidy up.")]
    struct Tidy;

    #[actor(id = "bare", version = "1", instructions = "Answer: {0}")]
    struct Ask(String);

    #[actor(id = "generic", version = "1", instructions = "Sort {items:?}.", output = Vec<u32>)]
    struct Sort<T: std::fmt::Debug> {
        items: Vec<T>,
    }

    assert_eq!(Tidy.instructions().text(), "Tidy up.");
    assert_eq!(Ask("why?".into()).instructions().text(), "Answer: why?");
    assert_eq!(
        Sort { items: vec![2, 1] }.instructions().text(),
        "Sort [2, 1]."
    );
}

#[test]
fn a_file_reads_the_same_with_a_byte_order_mark_and_crlf() {
    #[actor(id = "a", version = "1", instructions = include_str!("windows.md"),
            resource(name = "style.md", text = "Keep {braces}."))]
    struct FromFile {
        path: String,
    }

    assert!(include_str!("windows.md").starts_with("\u{feff}You review {path}.\r\n"));
    let text = "You review a.md.\n\nAnswer like {\"ok\": true}.\n";
    let expected = InstructionBundle::new(text).resource("style.md", "Keep {braces}.");
    assert_eq!(
        FromFile {
            path: "a.md".into()
        }
        .instructions(),
        expected
    );
}

#[test]
fn computed_artifacts_follow_the_declared_ones() {
    fn chapters(book: &Book) -> Result<Vec<ArtifactContract>, NameError> {
        (1..=book.chapters)
            .map(|n| ArtifactContract::new(format!("c{n}"), format!("{n}.md")))
            .collect()
    }

    #[actor(id = "a", version = "1", instructions = "Write.", artifacts = chapters,
            artifact(name = "index", path = "index.md"))]
    struct Book {
        chapters: u32,
    }

    assert_eq!(
        paths(&Book { chapters: 2 }),
        ["index=index.md", "c1=1.md", "c2=2.md"]
    );
}

/// The macro has its own list of the names, for its suggestions.
#[test]
fn every_capability_can_be_required() {
    #[actor(
        id = "a",
        version = "1",
        instructions = "Do it all.",
        requires(
            read_write,
            read_only,
            mcp,
            mcp_startup_timeout,
            mcp_tool_timeout,
            skills,
            extensions,
            extra_args,
            local_target,
            web_search,
            reasoning_effort,
            context_window,
            max_output_tokens,
            temperature,
            max_turns,
            responses,
            chat_completions,
            anthropic_messages,
            google_generative_ai,
        )
    )]
    struct Demanding;

    assert_eq!(Demanding::requirements(), Capability::ALL);
}

#[test]
fn the_derives_keep_attributes_and_documentation() {
    /// How it went.
    #[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[serde(tag = "kind", rename_all = "snake_case")]
    enum Verdict<T> {
        NeedsWork {
            #[serde(default)]
            notes: Vec<T>,
        },
    }

    let parsed: Verdict<u8> = serde_json::from_value(json!({"kind": "needs_work"})).unwrap();
    assert_eq!(json!(parsed), json!({"kind": "needs_work", "notes": []}));
    let schema = <Verdict<u8> as agentflow::actor::Answer>::schema();
    assert_eq!(schema.get("description").unwrap(), "How it went.");
}

#[test]
fn the_macro_builds_what_the_builder_does() -> Result<(), GraphError> {
    let (codex, claude, docker) = (profile(Codex), profile(Claude), docker());
    let by_macro = graph!(
        "writing",
        profile = &codex,
        target = &docker,
        concurrency = 2,
        fail_fast,
        profile_concurrency("codex", 1),
        max_tokens = 9,
        max_cost_usd = 0.5,
        {
            let draft = Writer {
                topic: "compilers".into(),
            };
            #[node(profile = &claude, retries = 2, repairs = 3, max_tokens = 4, version = "5")]
            let review = Reviewer {
                path: draft.path.clone(),
            };
            (draft, review)
        }
    )?;

    let mut graph = Graph::builder("writing").concurrency(2).fail_fast(true);
    graph = graph
        .profile_concurrency("codex", 1)
        .max_tokens(9)
        .max_cost_usd(0.5);
    let draft = Writer {
        topic: "compilers".into(),
    }
    .bind("draft", &codex, &docker)
    .add_to(&mut graph)?;
    let review = Reviewer::bind_with("review", &claude, &docker, draft, |draft| Reviewer {
        path: draft.path.clone(),
    });
    let review = review
        .retries(2)
        .repairs(3)
        .max_tokens(4)
        .version("5")
        .add_to(&mut graph)?;
    assert_eq!(by_macro.spec(), graph.finish((draft, review))?.spec());
    Ok(())
}

#[test]
fn inner_nodes_inherit_a_profile_and_unrolled_items_choose_one() -> Result<(), GraphError> {
    let (codex, claude) = (profile(Codex), profile(Claude));
    let (profiles, images) = ([profile(Pi).erase(), claude.erase()], ["old", "new"]);
    let spec = graph!(
        "matrix",
        profile = &codex,
        target = docker(),
        fail_fast = images.is_empty(),
        {
            #[node(profile = &claude)]
            let each = for topic in ["a"] {
                Writer { topic }
            };
            let after = Writer { topic: "b".into() };
            #[node(unroll, profile = profile)]
            let matrix = for profile in &profiles {
                #[node(unroll)]
                for image in images {
                    #[node(target = Docker::image(image))]
                    Writer { topic: image }
                }
            };
        }
    )?
    .spec();

    assert!(!spec.options.fail_fast);
    let actors = spec.all_nodes().filter_map(|node| match &node.work {
        WorkSpec::Actor {
            profile, target, ..
        } => {
            let image = json!(target)["image"].as_str()?.to_owned();
            Some(format!("{} {image}", spec.profiles[profile].spec().name))
        }
        _ => None,
    });
    let inherited = ["claude agentflow-agents", "codex agentflow-agents"];
    assert_eq!(
        Vec::from_iter(actors),
        [
            &inherited[..],
            &["pi old", "pi new", "claude old", "claude new"]
        ]
        .concat()
    );
    Ok(())
}
