"""The SDK's runner, with a guard around each run."""

import dataclasses
import inspect
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from agents import Agent, RunConfig, Runner, RunResult, RunResultStreaming, RunState, TResponseInputItem, UserError
from agents.run_config import CallModelData, ModelInputData

from ..client import Client
from ..flow import Settings
from ..outcome import Ask
from ..v1.event_pb2 import Setup
from .run import Conversation, GuardedRun, active
from .tools import Guarded, guard_agents

Input = str | list[TResponseInputItem] | RunState[Any]


class GuardedRunner:
    """Use it in place of `agents.Runner`. It also guards the agents that a run reaches by handoffs or as tools.

    An ask waits up to `wait` seconds for the approval queue. If it is still open, it pauses the run for approval if
    `interrupt` is on; otherwise the model is told the reason and the approval's id. `unchecked` names the tools, other
    than function and MCP tools, that may run with no check.
    """

    def __init__(
        self,
        *,
        client: Client | None = None,
        setup: Setup | None = None,
        wait: float = 0,
        interrupt: bool = False,
        unchecked: Collection[str] = (),
    ) -> None:
        self._settings, self._interrupt, self._unchecked = Settings(client, setup, wait), interrupt, unchecked

    async def run(self, starting_agent: Agent[Any], input: Input, **options: Any) -> RunResult:
        """Takes the options of `Runner.run`, and `asks`: those of a paused run whose state was stored as JSON."""
        with self._guarding(starting_agent, input, options):
            return await Runner.run(starting_agent, input, **options)

    def run_sync(self, starting_agent: Agent[Any], input: Input, **options: Any) -> RunResult:
        with self._guarding(starting_agent, input, options):
            return Runner.run_sync(starting_agent, input, **options)

    def run_streamed(self, starting_agent: Agent[Any], input: Input, **options: Any) -> RunResultStreaming:
        with self._guarding(starting_agent, input, options):
            return Runner.run_streamed(starting_agent, input, **options)

    @staticmethod
    def asks(result: RunResult | RunResultStreaming) -> dict[str, Ask]:
        """The guard's questions among a result's `interruptions`, by call id."""
        conversation = Conversation.of(result.context_wrapper)
        paused = {item.call_id for item in result.interruptions}
        return {id: ask for id, ask in conversation.asks.items() if id in paused} if conversation else {}

    @contextmanager
    def _guarding(self, agent: Agent[Any], input: Input, options: dict[str, Any]) -> Iterator[None]:
        config = options.get("run_config") or RunConfig()
        config = RunConfig(**config) if isinstance(config, dict) else config
        conversation = self._conversation(options, config, options.pop("asks", ()))
        is_resumed = isinstance(input, RunState)
        run = GuardedRun(self._settings, self._interrupt, self._unchecked, conversation, is_resumed)
        run.instructions = [each.instructions for each in guard_agents(agent) if isinstance(each.instructions, str)]
        own_filter = config.call_model_input_filter

        async def model_input(data: CallModelData[Any]) -> ModelInputData:
            if not isinstance(data.agent, Guarded):
                raise UserError(f"callwarden cannot guard {data.agent.name}: reach it with `handoff(agent)`")
            # The guard goes first, since what the host's own filter adds is not the user's words.
            readable = await run.model_input(data.model_data)
            filtered = own_filter(dataclasses.replace(data, model_data=readable)) if own_filter else readable
            return await filtered if inspect.isawaitable(filtered) else filtered

        options["run_config"] = dataclasses.replace(config, call_model_input_filter=model_input)
        token = active.set(run)
        try:
            yield
        finally:
            active.reset(token)

    def _conversation(self, options: dict[str, Any], config: RunConfig, asks: Iterable[Ask]) -> Conversation:
        name = options.get("conversation_id") or getattr(options.get("session"), "session_id", None) or config.group_id
        if not name and options.get("previous_response_id"):
            raise UserError("callwarden needs to know which conversation this continues: set RunConfig.group_id")
        restored = {ask.call.id: ask for ask in asks}
        for id, ask in restored.items():
            self._settings.session(ask.session).history.asks[id] = ask
            name = name or ask.session
        return Conversation(name, True, restored) if name else Conversation()
