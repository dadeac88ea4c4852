"""One call in a LangGraph tool node."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from ..async_session import AsyncSession, settled
from ..flow import GuardedCall, covering
from ..outcome import Ask, Call, Deny, Outcome
from .question import answered_ask, question_of


class NodeCall(GuardedCall[Any]):
    """Its result is a message, a command that adds messages, or a list of those."""

    signals = (GraphBubbleUp,)

    def __init__(
        self,
        session: AsyncSession,
        wait: float,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], Any],
        history: list[BaseMessage],
        messages_key: str,
        interrupts: bool,
    ) -> None:
        call = request.tool_call
        super().__init__(session, Call(call["name"], call["args"], call["id"] or ""), wait)
        self._request, self._handler, self._interrupts = request, handler, interrupts
        self._history, self._messages_key = history, messages_key

    async def complete(self, outcome: Outcome | None = None) -> Any:
        # The guard may allow the call by now, and then nothing would read the user's answer.
        return await super().complete(outcome or await answered_ask(self.session, self.call, self._request))

    async def run(self, reduced: dict[str, Any] | None) -> Any:
        request = self._request
        if reduced is not None:
            request = request.override(tool_call={**request.tool_call, "args": reduced})
        with covering(self.call.tool, getattr(request.tool, "func", None), getattr(request.tool, "coroutine", None)):
            return await settled(self._handler(request), self.session)

    def refused(self, outcome: Deny | Ask) -> ToolMessage:
        return ToolMessage(outcome.notice, tool_call_id=self.call.id, name=self.call.tool, status="error")

    def read(self, result: Any) -> tuple[object, bool]:
        written = self._written(result)
        contents = [item.content for item in written]
        is_error = any(isinstance(item, ToolMessage) and item.status == "error" for item in written)
        return contents[0] if len(contents) == 1 else contents, is_error

    def replaced(self, result: Any, content: Any) -> Any:
        count = len(self._written(result))
        contents = iter(content if count > 1 and isinstance(content, list) else [content] * count)
        return self.rewritten(result, lambda item: item.model_copy(update={"content": next(contents)}))

    async def consent(self, ask: Ask) -> bool | None:
        if not self._interrupts:
            return None
        self.session.history.asks[self.call.id] = ask
        # The node runs again from its start, perhaps in another process. Only the id ties a yes to what was shown.
        while (answer := interrupt(question_of(ask))) != ask.approval_id:
            if answer is False:
                return False
        return True

    def rewritten(self, result: Any, change: Callable[[BaseMessage], BaseMessage]) -> Any:
        """The result with `change` applied to each message that the tool wrote."""
        if isinstance(result, BaseMessage):
            return change(result)
        if isinstance(result, list):
            return [self.rewritten(item, change) for item in result]
        if not isinstance(result, Command):
            return result
        # A handoff passes the earlier messages on as well.
        earlier = {item.id for item in self._history if item.id}

        def changed(messages: Any) -> list[BaseMessage]:
            items = convert_to_messages(messages if isinstance(messages, list) else [messages])
            return [item if item.id in earlier or item.type == "remove" else change(item) for item in items]

        update, key = result.update, self._messages_key
        if not isinstance(update, Mapping) and hasattr(update, key):
            update = dict(result._update_as_tuples())
        if isinstance(update, Mapping) and key in update:
            return dataclasses.replace(result, update={**update, key: changed(update[key])})
        return dataclasses.replace(result, update=changed(update)) if isinstance(update, list) else result

    def _written(self, result: Any) -> list[BaseMessage]:
        found: list[BaseMessage] = []

        def collect(item: BaseMessage) -> BaseMessage:
            found.append(item)
            return item

        self.rewritten(result, collect)
        return found
