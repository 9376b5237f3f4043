"""Runs Harbor's Terminus 2 on the container that this process is in.

The task is JSON on standard input. Events, and then one ending, are JSON lines on standard output.
The controller provisions nothing, switches no user and verifies nothing.
"""

import asyncio
import contextlib
import json
import os
import shlex
import shutil
import signal
import sys
import tempfile
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Any, NoReturn, TypedDict

CONTAINER_MARKERS = ("/.dockerenv", "/run/.containerenv", "/agentflow/container")
RETRY_SECONDS = (1, 2, 4)
# Harbor asks again without end after a reply that is cut off, too long or not JSON.
MAX_USELESS_REPLIES = 5

# Libraries print to standard output too, so the events get a descriptor of their own.
EVENTS = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8", errors="replace")
os.dup2(2, 1)


class Settings(TypedDict):
    reasoning_effort: str | None
    context_window: int | None
    max_output_tokens: int | None
    temperature: float | None
    max_turns: int


class Task(TypedDict):
    prompt: str
    answer_schema: object
    previous_logs: str | None
    logs: str
    workspace: str
    skills: str | None
    requested_model: str
    model: str
    api_base: str | None
    headers: dict[str, str] | None
    key_variable: str | None
    hidden: list[str]
    settings: Settings


class Ending(BaseException):
    """Ends the run. It is no `Exception`, which Harbor would retry or swallow."""

    def __init__(self, kind: str, fields: dict[str, object]) -> None:
        self.kind = kind
        self.fields = fields


def emit(kind: str, fields: dict[str, object]) -> None:
    print(json.dumps({kind: fields}, ensure_ascii=False), file=EVENTS)


def event(kind: str, **fields: object) -> None:
    emit("event", {"type": kind, **fields})


def failed(failure_class: str, message: str) -> Ending:
    return Ending("failed", {"class": failure_class, "message": message})


def refuse(reason: str) -> NoReturn:
    emit("failed", failed("infrastructure", reason).fields)
    sys.exit(78)


def require_image() -> None:
    if not any(Path(marker).exists() for marker in CONTAINER_MARKERS):
        refuse("Terminus runs only in a container, and this process found no container marker")
    lock = json.loads(Path(__file__).with_name("harbor.lock.json").read_text())
    wanted = f"install Harbor {lock['version']} (wheel SHA-256 {lock['wheel_sha256']}) in the image"
    try:
        version = metadata.version("harbor")
    except metadata.PackageNotFoundError:
        refuse(f"Harbor is not installed; {wanted}")
    if version != lock["version"]:
        refuse(f"Harbor {version} is installed; {wanted}")
    if not shutil.which("tmux"):
        refuse("Terminus needs tmux, which is not on the PATH; install it in the image")


require_image()
TERMINAL_ENV = dict(os.environ)

# Otherwise LiteLLM loads `.env` files and fetches prices, headers and tokenizers.
os.environ.update(
    LITELLM_MODE="PRODUCTION",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    HF_HUB_OFFLINE="1",
)

import litellm
from harbor.agents.terminus_2 import Terminus2
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.llms.base import ContextLengthExceededError, OutputLengthExceededError
from harbor.llms.lite_llm import LiteLLM
from harbor.models.agent.context import AgentContext
from harbor.models.task.config import EnvironmentConfig
from harbor.models.trial.paths import EnvironmentPaths, TrialPaths


class ThisContainer(BaseEnvironment):
    """Harbor's view of the container: local processes and files, as the current user."""

    def __init__(self, logs: Path, workspace: str, env: dict[str, str]) -> None:
        super().__init__(
            environment_dir=logs,
            environment_name="agentflow",
            session_id="agentflow",
            trial_paths=TrialPaths(trial_dir=logs),
            task_env_config=EnvironmentConfig(),
        )
        self.workspace = workspace
        self.env = env

    @staticmethod
    def type() -> str:
        return "agentflow"

    def _validate_definition(self) -> None:
        """There is no definition: the container is already running."""

    async def start(self, force_build: bool) -> None:
        """The host started the container."""

    async def stop(self, delete: bool) -> None:
        await self.exec("tmux kill-server")

    async def upload_file(self, source_path: Path | str, target_path: Path | str) -> None:
        await asyncio.to_thread(shutil.copy, source_path, target_path)

    async def upload_dir(self, source_dir: Path | str, target_dir: Path | str) -> None:
        await asyncio.to_thread(shutil.copytree, source_dir, target_dir, dirs_exist_ok=True)

    download_file = upload_file
    download_dir = upload_dir

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        if command.startswith("tmux capture-pane "):
            # Joins wrapped lines. A secret that is broken in two would get past the mask.
            command += " -J"
        process = await asyncio.create_subprocess_exec(
            *("bash", "-c", command),
            cwd=cwd or self.workspace,
            env=self.env | (env or {}),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            stdout, stderr = await asyncio.wait_for(process.communicate(), timeout_sec)
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
        return ExecResult(
            stdout=stdout.decode(errors="replace"),
            stderr=stderr.decode(errors="replace"),
            return_code=await process.wait(),
        )


class Model(LiteLLM):
    """Reports what each request spends, and retries only what could end otherwise."""

    overflows = 0

    async def call(self, *args: Any, **kwargs: Any) -> Any:
        pauses = iter(RETRY_SECONDS)
        while True:
            try:
                reply = await LiteLLM.call.__wrapped__(self, *args, **kwargs)
            except (ContextLengthExceededError, OutputLengthExceededError) as error:
                self.overflows += 1
                if self.overflows < MAX_USELESS_REPLIES:
                    raise
                reason = str(error) or "the conversation is past the model's context window"
                raise failed("limit", reason) from error
            except litellm.UnsupportedParamsError as error:
                raise failed("agent", f"a model setting can't take effect: {error}") from error
            except Exception as error:
                status = getattr(error, "status_code", None)
                is_transient = status is None or status in (408, 409, 429) or status >= 500
                if not is_transient or (pause := next(pauses, None)) is None:
                    fields = {"status": status, "message": str(error)}
                    raise Ending("provider_error", fields) from error
                event("notice", text=f"retrying: {error}")
                await asyncio.sleep(pause)
            else:
                self.overflows = 0
                return reply

    def _extract_usage_info(self, response: Any) -> Any:
        usage = super()._extract_usage_info(response)
        if usage:
            event(
                "usage",
                input_tokens=usage.prompt_tokens,
                cached_input_tokens=usage.cache_tokens,
                output_tokens=usage.completion_tokens,
                # Zero is what LiteLLM gives for a model whose price it does not know.
                cost_usd=usage.cost_usd or None,
            )
        return usage


class Agent(Terminus2):
    """Reports each turn, and keeps what Harbor forgets: the answer, and how the run ended."""

    def __init__(self, task: Task) -> None:
        settings = task["settings"]
        window, effort = settings["context_window"], settings["reasoning_effort"]
        model_info = {"max_input_tokens": window, "supports_reasoning": effort and True}
        call_options = {
            "max_tokens": settings["max_output_tokens"],
            "extra_headers": task["headers"] or None,
            "max_retries": 0,
            # Harbor has LiteLLM drop a setting that the model does not take.
            "drop_params": False,
        }
        super().__init__(
            logs_dir=Path(task["logs"]),
            model_name=task["model"],
            api_base=task["api_base"],
            max_turns=settings["max_turns"],
            suppress_max_turns_warning=True,
            temperature=settings["temperature"],
            reasoning_effort=effort,
            model_info=given(model_info) or None,
            llm_call_kwargs=given(call_options),
            # At the default of 8000, a small window is summarized on every turn.
            proactive_summarization_threshold=min(8000, (window or 32000) // 4),
            skills_dir=task["skills"],
            record_terminal_session=False,
            store_all_messages=True,
        )
        # Harbor builds its client itself, and has no option for another class.
        self._llm.__class__ = Model
        self.task = task
        self.unreadable = 0
        self.answer: list[object] = []
        self.completed: dict[str, object] | None = None

    async def _run_agent_loop(
        self, initial_prompt: str, chat: Any, original_instruction: str = ""
    ) -> None:
        if previous := self.task["previous_logs"]:
            context = await asyncio.to_thread(Path(previous, "context.json").read_bytes)
            chat.messages.extend(json.loads(context)["metadata"]["all_messages"])
            initial_prompt = original_instruction
        await super()._run_agent_loop(initial_prompt, chat, original_instruction)

    async def _handle_llm_interaction(self, *args: Any, **kwargs: Any) -> Any:
        result = await super()._handle_llm_interaction(*args, **kwargs)
        _, is_complete, feedback, analysis, plan, reply = result
        if reply.reasoning_content:
            event("reasoning", text=reply.reasoning_content)
        if "ERROR:" in feedback:
            event("message", role="assistant", text=reply.content)
            self.unreadable += 1
            if self.unreadable == MAX_USELESS_REPLIES:
                raise failed("bad_output", f"Terminus can't read the model's replies: {feedback}")
            return result
        self.unreadable = 0
        event("message", role="assistant", text=f"{analysis}\n{plan}".strip())
        # The reply that confirms the completion need not repeat the answer.
        self.answer = (self.answer_in(reply.content) or self.answer) if is_complete else []
        if is_complete and self._pending_completion:
            self.completed = {"answer": self.answer, "analysis": str(analysis)}
        return result

    def answer_in(self, reply: str) -> list[object]:
        try:
            return [json.loads(self._parser._extract_json_content(reply)[0])["answer"]]
        except (KeyError, ValueError):
            return []

    async def _execute_commands(self, commands: list[Any], session: Any) -> tuple[bool, str]:
        call = f"turn-{self._n_episodes}"
        if commands:
            keystrokes = [command.keystrokes for command in commands]
            event("tool_call", id=call, name="terminal", arguments={"keystrokes": keystrokes})
        try:
            timed_out, screen = await super()._execute_commands(commands, session)
        except RuntimeError as error:
            if await session.is_session_alive():
                raise
            raise await self.ending() from error
        if commands:
            event("tool_result", id=call, output=screen, is_error=timed_out)
        return timed_out, screen

    async def ending(self) -> Ending:
        """Harbor returns from all three in the same way."""
        if self.completed is not None:
            return Ending("completed", self.completed)
        if await self._session.is_session_alive():
            return Ending("turn_limit", {"turns": self._n_episodes})
        return Ending("dead_shell", {})


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def instruction(task: Task) -> str:
    if task["answer_schema"] is None:
        what = "your final answer, as a string"
    else:
        schema = json.dumps(task["answer_schema"], ensure_ascii=False)
        what = f"your final answer, as a JSON value that matches this JSON Schema:\n{schema}"
    request = f'When you set "task_complete" to true, add a top-level key "answer" with {what}'
    return f"{task['prompt']}\n\n{request}"


async def run(task: Task, environment: ThisContainer, context: AgentContext) -> Ending:
    # Cancelling lets Harbor write its trajectory, which a plain SIGTERM would skip.
    if current := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, current.cancel)
    agent = Agent(task)
    try:
        await agent.setup(environment)
        await agent.run(instruction(task), environment, context)
        return await agent.ending()
    except Ending as ending:
        return ending
    finally:
        await environment.stop(delete=False)


def main() -> None:
    task: Task = json.load(sys.stdin.buffer)
    logs = Path(task["logs"])
    logs.mkdir(parents=True, exist_ok=True)
    EnvironmentPaths.agent_dir = PurePosixPath(logs)
    if variable := task["key_variable"]:
        os.environ[variable] = os.environ["AGENTFLOW_PROVIDER_KEY"]

    # The terminal is a login shell, whose /etc/profile replaces the image's PATH.
    Path.home().joinpath(".bash_profile").write_text(f"PATH={shlex.quote(os.environ['PATH'])}\n")
    env = {name: value for name, value in TERMINAL_ENV.items() if name not in task["hidden"]}
    # Harbor's session has a fixed name.
    env["TMUX_TMPDIR"] = tempfile.mkdtemp()

    context = AgentContext()
    try:
        ending = asyncio.run(run(task, ThisContainer(logs, task["workspace"], env), context))
    finally:
        models = {"requested_model": task["requested_model"], "model": task["model"]}
        context.metadata = (context.metadata or {}) | models
        logs.joinpath("context.json").write_text(context.model_dump_json(indent=2), "utf-8")
    emit(ending.kind, ending.fields)
    # All is written, and Python would take another second to unload LiteLLM.
    os._exit(0)


if __name__ == "__main__":
    main()
