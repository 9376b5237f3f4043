//! The turns of an agent: the task, and then repairs until its answer is accepted.

use std::{borrow::Cow, time::Duration};

use serde_json::value::RawValue;

use super::{
    Candidate,
    attempt::Attempt,
    output::{Listener, Tail, last_lines},
    pump::{Patience, Session, out_of_memory},
    services::Services,
    transcript::Transcript,
};
use crate::{
    InstructionBundle, NodeFailure,
    actor::Binding,
    backend::{Adapter, Answer, Ending, Request, Resume},
    graph::{
        template::{ActorWork, guarded},
        value::Value,
    },
    store::Json,
    target::{Invocation, Layout, SecretUse},
    trace::{FailureClass, Mask, Stage},
};

const IDLE_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const POST_RESULT_TIMEOUT: Duration = Duration::from_secs(10);

/// The bundle's text, and where its resources are if it has any.
pub(super) fn first_prompt<'a>(bundle: &'a InstructionBundle, layout: &Layout) -> Cow<'a, str> {
    if bundle.resources().len() == 0 {
        return bundle.text().into();
    }
    let files = String::from_iter(
        bundle
            .resources()
            .map(|(name, _)| format!("\n- {}/{name}", layout.bundle)),
    );
    format!(
        "{}\n\nThese read-only files go with the instructions:{files}",
        bundle.text()
    )
    .into()
}

fn adapter<'a>(services: &'a Services, work: &ActorWork) -> &'a dyn Adapter {
    &**services
        .adapters
        .get(&work.profile.spec().agent)
        .expect("preflight has found the adapter")
}

fn request<'a>(work: &'a ActorWork, prompt: &'a str, layout: &'a Layout) -> Request<'a> {
    Request {
        profile: work.profile.spec(),
        prompt,
        output: work.actor.answer_schema(),
        layout,
        resume: None,
    }
}

fn prepare(adapter: &dyn Adapter, request: &Request<'_>) -> Result<Invocation, NodeFailure> {
    let mut invocation = guarded(Stage::Preparation, || adapter.prepare(request))
        .map_err(|failure| failure.at(Stage::Preparation))?;
    // The agent's tools can read every file of the profile's, whatever the adapter has a use for.
    for file in request.profile.secret_files() {
        if !invocation.secrets.iter().any(|used| used.file == *file) {
            invocation.secrets.push(SecretUse {
                file: file.clone(),
                env: None,
            });
        }
    }
    Ok(invocation)
}

pub(super) fn first_invocation(
    services: &Services,
    work: &ActorWork,
    binding: &Binding,
    layout: &Layout,
) -> Result<Invocation, NodeFailure> {
    prepare(
        adapter(services, work),
        &request(work, &first_prompt(&binding.bundle, layout), layout),
    )
}

pub(super) async fn converse(
    attempt: &mut Attempt<'_>,
    session: &mut Session,
    work: &ActorWork,
    binding: &Binding,
    layout: &Layout,
    first: &Invocation,
) -> Result<Value, NodeFailure> {
    let adapter = adapter(attempt.services, work);
    let first_prompt = &*first_prompt(&binding.bundle, layout);
    let mut answer = turn(
        attempt,
        session,
        adapter,
        &request(work, first_prompt, layout),
        first,
    )
    .await?;
    let mut repairs = attempt.job.settings.repairs.unwrap_or(1);
    loop {
        let reason = match session
            .with_grace(review(attempt, work, binding, answer.value))
            .await?
        {
            Ok(value) => return Ok(value),
            Err(reason) if repairs == 0 => {
                return Err(NodeFailure::new(FailureClass::BadOutput, reason));
            }
            Err(reason) => attempt.mask.text(&reason).into_owned(),
        };
        repairs -= 1;
        let prompt = format!(
            "Your answer was not accepted: {reason}\n\nPut that right, then give your final answer again."
        );
        let resume = Resume {
            session: answer.session.as_deref(),
            first_prompt,
            usage: attempt.progress.record.usage,
        };
        let request = Request {
            resume: Some(resume),
            ..request(work, &prompt, layout)
        };
        answer = turn(
            attempt,
            session,
            adapter,
            &request,
            &prepare(adapter, &request)?,
        )
        .await?;
    }
}

async fn turn(
    attempt: &mut Attempt<'_>,
    session: &mut Session,
    adapter: &dyn Adapter,
    request: &Request<'_>,
    invocation: &Invocation,
) -> Result<Answer, NodeFailure> {
    let settings = &attempt.job.settings;
    let patience = Patience {
        idle: Some(settings.idle_timeout.unwrap_or(IDLE_TIMEOUT)),
        linger: settings.post_result_timeout.unwrap_or(POST_RESULT_TIMEOUT),
    };
    // A secret may have been rotated since the last turn, whose files are still there.
    let mut mask = session.launch(invocation).await?.union(&attempt.mask);
    attempt.mask = mask.clone();
    attempt.progress.record.usage_is_partial = true;
    attempt.progress.report();

    let (mut transcript, mut stderr) = (
        Transcript::begin(attempt, adapter.decode(request), request)?,
        Tail::default(),
    );
    let exit = session
        .follow(&mut mask, patience, &mut transcript, &mut stderr)
        .await;
    let is_done = transcript.is_done();
    let ended = exit.and_then(|exit| Ok((exit, transcript.end()?)));
    attempt.mask = mask;
    let (exit, decoder) = ended?;
    let record = &mut attempt.progress.record;
    record.exit_code = exit.map(|exit| exit.code);
    let answer = decoder
        .finish(&Ending {
            exit,
            stderr: last_lines(&stderr.into_text()),
        })
        .map_err(|failure| match exit {
            Some(exit) if exit.out_of_memory && !is_done => out_of_memory(exit),
            _ => NodeFailure {
                exit_code: record.exit_code,
                ..failure
            },
        })?;
    record.usage_is_partial = false;
    Ok(answer)
}

/// The answer as the node's value, or the reason that the agent is given for refusing it.
async fn review(
    attempt: &Attempt<'_>,
    work: &ActorWork,
    binding: &Binding,
    answer: Result<serde_json::Value, String>,
) -> Result<Result<Value, String>, NodeFailure> {
    let value = match answer.and_then(|answer| parse_answer(work, &answer, &attempt.mask)) {
        Ok(value) => value,
        refused => return Ok(refused),
    };
    let candidate = Candidate {
        output: &Json(value.json()?),
        checkout: &attempt.checkout,
        contracts: &binding.artifacts,
    };
    for hooks in &attempt.services.hooks {
        if let Err(reason) = hooks.check_output(&attempt.info, &candidate).await {
            return Ok(Err(reason.to_string()));
        }
    }
    Ok(Ok(value))
}

/// Checks an answer against the schema, which holds constraints that serde does not, and then
/// against the type, which may hold some that the schema does not.
pub(super) fn parse_answer(
    work: &ActorWork,
    answer: &serde_json::Value,
    mask: &Mask,
) -> Result<Value, String> {
    let compile = || {
        jsonschema::validator_for(work.actor.output_schema.as_value())
            .map_err(|error| error.to_string())
    };
    let validator = work
        .validator
        .get_or_init(compile)
        .as_ref()
        .map_err(|error| format!("the output schema is invalid: {error}"))?;
    let describe = |error: jsonschema::ValidationError<'_>| {
        let (place, text) = (error.instance_path().to_string(), error.to_string());
        let text = if text.len() > 500 {
            error.masked().to_string()
        } else {
            text
        };
        if place.is_empty() {
            text
        } else {
            format!("at {place}: {text}")
        }
    };
    let errors = Vec::from_iter(validator.iter_errors(answer).take(10).map(describe));
    if !errors.is_empty() {
        return Err(format!(
            "the answer does not match the schema: {}",
            errors.join("; ")
        ));
    }
    // Decoding can undo an escape that hid a secret from the mask of the raw stream.
    let json = RawValue::from_string(mask.text(&answer.to_string()).into_owned())
        .map_err(|error| error.to_string())?;
    (work.parse)(json).map_err(|error| format!("the answer does not fit the output type: {error}"))
}
