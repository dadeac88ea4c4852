"""Guards AutoGen's `AssistantAgent`. Needs the extra `autogen`."""

import asyncio
import copy
import uuid
from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import BaseAgentEvent, BaseChatMessage
from autogen_core import CancellationToken
from autogen_core.model_context import ChatCompletionContext
from autogen_core.models import FunctionExecutionResultMessage, LLMMessage, SystemMessage, UserMessage
from autogen_core.tools import StaticWorkbench, TextResultContent, ToolResult, ToolSchema, Workbench

from .async_session import AsyncSession
from .client import Client
from .content import encodable, to_json
from .flow import GuardedCall, Settings
from .history import Entry, message
from .outcome import Ask, Call, Deny
from .v1.event_pb2 import Setup, Tool

__all__ = ["GuardedAssistantAgent"]


class GuardedAssistantAgent(AssistantAgent):
    """Use it in place of `AssistantAgent`. A session lasts until a reset, and is saved with the agent's state.

    An ask waits up to `wait` seconds for the approval queue; then the model is told the reason and the approval's id.
    `users` are the message sources that are people. What any other source says, such as a teammate, has no authority.
    """

    component_provider_override = "callwarden.autogen.GuardedAssistantAgent"

    def __init__(
        self,
        *args: Any,
        client: Client | None = None,
        setup: Setup | None = None,
        wait: float = 0,
        session: str | None = None,
        users: Collection[str] = ("user",),
        **options: Any,
    ) -> None:
        super().__init__(*args, **options)
        self.session = session or uuid.uuid4().hex
        self._settings, self._users = Settings(client, setup, wait), users

    async def on_messages_stream(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[BaseAgentEvent | BaseChatMessage | Response, None]:
        session = AsyncSession(self._settings.session(self.session))
        # The turn runs on a copy, so that the agent's own parts can still be saved and exported.
        turn = copy.copy(self)
        turn._system_messages = []
        turn._model_context = _Context(session, self._model_context, self._system_messages, self._users)
        turn._workbench = [_Workbench(session, self._settings.wait, inner) for inner in self._workbench]
        async for event in AssistantAgent.on_messages_stream(turn, messages, cancellation_token):
            yield event

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        await super().on_reset(cancellation_token)
        self.session = uuid.uuid4().hex

    async def save_state(self) -> Mapping[str, Any]:
        history = self._settings.session(self.session).history
        known = history.known - {entry.key for entry in history.waiting()}
        saved = {"session": self.session, "known": sorted(known), "replacements": dict(history.replacements)}
        return {**await super().save_state(), "callwarden": saved}

    async def load_state(self, state: Mapping[str, Any]) -> None:
        await super().load_state(state)
        saved = state.get("callwarden", {})
        self.session = saved.get("session") or uuid.uuid4().hex
        history = self._settings.session(self.session).history
        history.known.update(saved.get("known", ()))
        history.replacements.update(saved.get("replacements", {}))


class _Context(ChatCompletionContext):
    """The agent's context for one turn, as the model may read it."""

    def __init__(
        self, session: AsyncSession, inner: ChatCompletionContext, system: list[SystemMessage], users: Collection[str]
    ) -> None:
        super().__init__()
        self._session, self._inner, self._system, self._users = session, inner, system, users
        self._added: list[LLMMessage] = []

    async def add_message(self, message: LLMMessage) -> None:
        self._added.append(message)
        await self._inner.add_message(message)

    async def get_messages(self) -> list[LLMMessage]:
        messages = [*self._system, *await self._inner.get_messages()]
        history = self._session.history
        added, self._added = {id(item) for item in self._added}, []
        for item in messages:
            for entry in self._entries(item):
                history.note([entry], is_new=id(item) in added and entry.kind == "user")
        await self._session.flush()
        return [self._readable(item) for item in messages] if history.replacements else messages

    def _entries(self, item: LLMMessage) -> list[Entry]:
        match item:
            case FunctionExecutionResultMessage():
                return [Entry("result", result.call_id, result.content) for result in item.content]
            # Memory adds what it recalls as a system message. That is not the developer's text.
            case SystemMessage():
                return [message("prompt" if item in self._system else "result", item.content)]
            case UserMessage():
                parts = [item.content] if isinstance(item.content, str) else item.content
                text = "\n".join(part for part in parts if isinstance(part, str))
                return [message("user" if item.source in self._users else "result", text)]
        return []

    def _readable(self, item: LLMMessage) -> LLMMessage:
        replacements = self._session.history.replacements

        def replaced(part: Any, key: str) -> Any:
            return part.model_copy(update={"content": str(replacements[key])}) if key in replacements else part

        if isinstance(item, FunctionExecutionResultMessage):
            return item.model_copy(update={"content": [replaced(result, result.call_id) for result in item.content]})
        return next((replaced(item, entry.key) for entry in self._entries(item)), item)


class _Workbench(StaticWorkbench):
    """Not a streaming workbench, so a tool's partial output is never shown unscreened."""

    def __init__(self, session: AsyncSession, wait: float, inner: Workbench) -> None:
        super().__init__([])
        self._session, self._wait, self._inner = session, wait, inner

    async def list_tools(self) -> list[ToolSchema]:
        schemas = await self._inner.list_tools()
        history = self._session.history
        history.note_tools(
            Tool(
                name=schema["name"],
                description=encodable(schema.get("description", "")),
                schema_json=to_json(schema.get("parameters", {})),
            )
            for schema in schemas
        )
        fault = await self._session.flush()
        return [
            ToolSchema(name=name, description=notice) if (notice := history.stand_in(name, fault)) else schema
            for schema in schemas
            if not history.held.get(name := schema["name"])
        ]

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        call = Call(name, arguments or {}, call_id or uuid.uuid4().hex)
        token = cancellation_token or CancellationToken()
        guarded = _WorkbenchCall(self._session, call, self._wait, self._inner, token)
        try:
            return await token.link_future(asyncio.ensure_future(guarded.complete()))  # type: ignore[no-any-return]
        except asyncio.CancelledError:
            if not token.is_cancelled():
                raise
            # The agent would wait for ever for a call that ends by raising.
            return guarded.refused(Deny("The call was cancelled."))


class _WorkbenchCall(GuardedCall[ToolResult]):
    def __init__(
        self, session: AsyncSession, call: Call, wait: float, inner: Workbench, token: CancellationToken
    ) -> None:
        super().__init__(session, call, wait)
        self._inner, self._token = inner, token

    async def run(self, reduced: dict[str, Any] | None) -> ToolResult:
        arguments: Any = self.call.arguments if reduced is None else reduced
        return await self._inner.call_tool(self.call.tool, arguments, self._token, self.call.id)

    def refused(self, outcome: Deny | Ask) -> ToolResult:
        return ToolResult(name=self.call.tool, result=[TextResultContent(content=outcome.notice)], is_error=True)

    def read(self, result: ToolResult) -> tuple[object, bool]:
        return result.to_text(replace_image="[image]"), result.is_error

    def replaced(self, result: ToolResult, content: Any) -> ToolResult:
        return result.model_copy(update={"result": [TextResultContent(content=str(content))]})
