"""The hooks around the model and around each tool."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, SystemMessage, ToolMessage, convert_to_messages
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode
from langgraph.runtime import get_runtime
from langgraph.types import Command

from ..async_session import AsyncSession, InlineSession, finish, settled
from ..client import Client
from ..content import encodable, to_json
from ..flow import Settings
from ..v1.event_pb2 import Setup, Tool
from .call import NodeCall
from .thread import Thread

Tools = list[BaseTool | dict[str, Any]]
ToolResult = ToolMessage | Command[Any]

_REMEMBERED_TOOLS = 1024


class GuardMiddleware(AgentMiddleware[Any, Any]):
    """Guards an agent. List it last in `middleware`, so that it checks each call as it will run.

    An ask waits up to `wait` seconds for the approval queue. If it is still open and the graph has a checkpointer, it
    becomes an interrupt, unless `interrupt` is off. Otherwise the model is told the reason and the approval's id.
    """

    def __init__(
        self,
        *,
        client: Client | None = None,
        setup: Setup | None = None,
        wait: float = 0,
        interrupt: bool = True,
        messages_key: str = "messages",
    ) -> None:
        self._settings = Settings(client, setup, wait)
        self._interrupt, self._messages_key = interrupt, messages_key
        self._definitions: dict[int, tuple[BaseTool, str, Tool]] = {}

    def tool_node(self, tools: Sequence[BaseTool | Callable[..., Any]], **options: Any) -> ToolNode:
        """A guarded `ToolNode`, for a graph of your own."""
        return ToolNode(
            tools,
            messages_key=self._messages_key,
            wrap_tool_call=lambda request, handler: finish(self._call_tool(InlineSession, request, handler, True)),
            awrap_tool_call=lambda request, handler: self._call_tool(AsyncSession, request, handler, True),
            **options,
        )

    def call_model(self, model: BaseChatModel, messages: Sequence[AnyMessage], tools: Sequence[BaseTool]) -> AIMessage:
        """For the model node of such a graph: invokes the model with the messages and tools that it may see."""
        return finish(self._model_node(InlineSession, model, messages, tools))

    async def acall_model(
        self, model: BaseChatModel, messages: Sequence[AnyMessage], tools: Sequence[BaseTool]
    ) -> AIMessage:
        return await self._model_node(AsyncSession, model, messages, tools)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return finish(self._call_model(InlineSession, request, handler))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await self._call_model(AsyncSession, request, handler)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]) -> ToolResult:
        return finish(self._call_tool(InlineSession, request, handler))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        return await self._call_tool(AsyncSession, request, handler)

    async def _call_model(
        self, view: type[AsyncSession], request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]
    ) -> ModelResponse[Any]:
        system = request.system_message
        thread = Thread(self._settings, request.runtime.execution_info, request.state["messages"], system)
        session = view(thread.session)
        messages, tools = await self._visible(session, thread, request.messages, request.tools)
        if messages is not request.messages or tools != request.tools:
            request = request.override(
                messages=messages, tools=tools, system_message=system and thread.readable(system)
            )
        response = await settled(handler(request), session)
        return ModelResponse([thread.marked(item) for item in response.result], response.structured_response)

    async def _model_node(
        self, view: type[AsyncSession], model: BaseChatModel, messages: Sequence[AnyMessage], tools: Sequence[BaseTool]
    ) -> AIMessage:
        # A model node puts its prompt ahead of the state's messages, and so ahead of every mark.
        system = messages[0] if messages and isinstance(messages[0], SystemMessage) else None
        thread = Thread(self._settings, get_runtime().execution_info, messages[1:] if system else messages, system)
        session = view(thread.session)
        readable, offered = await self._visible(session, thread, list(messages), list(tools))
        bound = model.bind_tools(offered) if offered else model
        return thread.marked(bound.invoke(readable) if view is InlineSession else await bound.ainvoke(readable))

    async def _visible(
        self, session: AsyncSession, thread: Thread, messages: list[AnyMessage], tools: Tools
    ) -> tuple[list[AnyMessage], Tools]:
        history = session.history
        history.note_tools(self._definition(tool) for tool in tools if isinstance(tool, BaseTool))
        fault = await session.flush()
        offered: Tools = []
        for tool in tools:
            # A dictionary describes a tool that the model's provider runs.
            if not isinstance(tool, BaseTool):
                offered.append(tool)
            elif notice := history.stand_in(tool.name, fault):
                schema = {"type": "object", "properties": {}}
                function = {"name": tool.name, "description": notice, "parameters": schema}
                offered.append({"type": "function", "function": function})
            elif not history.held.get(tool.name):
                offered.append(tool)
        return [thread.readable(item) for item in messages] if history.replacements else messages, offered

    async def _call_tool(
        self,
        view: type[AsyncSession],
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], Any],
        shares_node: bool = False,
    ) -> ToolResult:
        messages = self._messages(request.state)
        thread = Thread(self._settings, request.runtime.execution_info, messages)
        if request.tool is not None:
            thread.session.history.note_tools([self._definition(request.tool)])
        can_resume = request.runtime.config.get("configurable", {}).get(CONFIG_KEY_CHECKPOINTER) is not None
        # A resumed node starts over, which would repeat the calls that ran in it beside this one.
        interrupts = self._interrupt and can_resume and not (shares_node and _has_parallel_calls(messages))
        session, wait = view(thread.session), self._settings.wait
        call = NodeCall(session, wait, request, handler, messages, self._messages_key, interrupts)
        return cast(ToolResult, call.rewritten(await call.complete(), thread.marked))

    def _messages(self, state: Any) -> list[BaseMessage]:
        key = self._messages_key
        found = state if isinstance(state, list) else (state if isinstance(state, Mapping) else vars(state)).get(key)
        if found is None:
            # With no history there is no session to find, and each call would be judged as a first one.
            raise ValueError(f"callwarden found no `{key}` in the tool node's state; set `messages_key`")
        is_converted = all(issubclass(kind, BaseMessage) for kind in set(map(type, found)))
        return found if is_converted else convert_to_messages(found)

    def _definition(self, tool: BaseTool) -> Tool:
        """Remembered, since deriving a schema takes longer than checking a call."""
        known = self._definitions.get(id(tool))
        if known is None or known[1] != tool.description:
            if len(self._definitions) >= _REMEMBERED_TOOLS:
                self._definitions.clear()
            definition = Tool(
                name=tool.name,
                description=encodable(tool.description),
                schema_json=to_json(convert_to_openai_tool(tool)["function"].get("parameters", {})),
                destructive=(tool.metadata or {}).get("destructiveHint") is True,
            )
            # Holding the tool keeps its id from being reused.
            known = self._definitions[id(tool)] = (tool, tool.description, definition)
        return known[2]


def _has_parallel_calls(messages: list[BaseMessage]) -> bool:
    return next((len(item.tool_calls) > 1 for item in reversed(messages) if isinstance(item, AIMessage)), False)
