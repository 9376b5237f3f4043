//! Reviews each file of a repository in parallel, and merges the findings into one report.

use std::{path::PathBuf, process::ExitCode};

use agentflow::prelude::*;
use agentflow_examples::setup::{Setup, exit, printable};
use clap::Parser;

#[actor(id = "example.file-reviewer", version = "1", output = Review, instructions = "\
Review the file {path} for defects. Read whatever else you need, and change nothing.
Report each defect where its cause is, even if that is in another file.")]
struct FileReviewer {
    path: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Review {
    findings: Vec<Finding>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
struct Finding {
    severity: Severity,
    /// The file, relative to the repository.
    path: String,
    /// The line, from 1.
    line: u32,
    /// What is wrong, in one sentence.
    problem: String,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
enum Severity {
    High,
    Medium,
    Low,
}

#[derive(Serialize, Deserialize)]
struct Report {
    findings: Vec<Finding>,
    /// The files whose reviewer failed.
    unreviewed: Vec<(String, NodeFailure)>,
}

/// Puts the gravest findings first, and lists once what several reviewers found.
fn merge(files: &[String], reviews: &[Result<Review, NodeFailure>]) -> Report {
    let mut report = Report {
        findings: Vec::new(),
        unreviewed: Vec::new(),
    };
    for (file, review) in files.iter().zip(reviews) {
        match review {
            Ok(review) => report.findings.extend_from_slice(&review.findings),
            Err(failure) => report.unreviewed.push((file.clone(), failure.clone())),
        }
    }
    report.findings.sort();
    report.findings.dedup();
    report
}

/// Reviews each file of a repository in parallel, and prints the merged findings.
#[derive(Parser)]
struct Arguments {
    /// The repository. It is not changed.
    repository: PathBuf,
    /// Which files to review, such as '*.rs'.
    #[arg(long)]
    glob: String,
    /// The reviewers' profile.
    #[arg(long)]
    profile: PathBuf,
    /// How many reviewers work at once.
    #[arg(long, default_value_t = 4)]
    jobs: usize,
    #[command(flatten)]
    setup: Setup,
}

async fn review(arguments: Arguments) -> Result<(), BoxError> {
    let Arguments {
        repository,
        glob,
        profile,
        jobs,
        setup,
    } = arguments;
    let profile = AgentProfile::load(profile)?;

    let review = graph!(
        "review",
        profile = &profile,
        target = setup.docker(),
        workspace = repository,
        concurrency = jobs,
        {
            let listing = Command::new("rg")
                .args(["--files", "--null", "--sort=path", "--glob", &glob])
                .allow_failure();

            let files = async {
                if !listing.success() {
                    Err(format!(
                        "found no file that matches {glob:?} {}",
                        listing.stderr
                    ))?;
                }
                Vec::from_iter(listing.stdout.split_terminator('\0').map(String::from))
            };

            #[node(fallible, retries = 1)]
            let reviews = for path in files {
                FileReviewer { path }
            };

            // Whatever the reviewers left in their workspaces is of no interest, so nothing is merged.
            #[node(workspace())]
            let report = async { merge(files, reviews) };

            report
        }
    )?;

    let report = setup.run(&review).await?.output()?;
    for Finding {
        severity,
        path,
        line,
        problem,
    } in report.findings
    {
        println!(
            "{}",
            printable(format!("{severity:?} {path}:{line}: {problem}"))
        );
    }
    for (file, failure) in &report.unreviewed {
        eprintln!(
            "{}",
            printable(format!("{file} was not reviewed: {failure}"))
        );
    }
    if report.unreviewed.is_empty() {
        Ok(())
    } else {
        Err("the review is incomplete".into())
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    exit(review(Arguments::parse()).await)
}
