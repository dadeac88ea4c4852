"""A LangChain message history as a session.

A thread may move between processes, so the messages that pass through the middleware carry a mark in their
`response_metadata`, which is checkpointed and never sent to a model. It names the session, and says whether the guard
has everything before it. Each step then reads only the messages since the last mark, however long the history is.
"""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.runtime import ExecutionInfo

from ..flow import Settings
from ..history import DROPPED, Entry, message

Message = TypeVar("Message", bound=BaseMessage)

_MARK = "callwarden"


class Thread:
    """Finds the session of a history, and notes what is new in it."""

    def __init__(
        self,
        settings: Settings,
        execution: ExecutionInfo | None,
        messages: Sequence[BaseMessage],
        system: SystemMessage | None = None,
    ) -> None:
        self.session = settings.session(_conversation(execution, messages))
        history = self.session.history
        self._prompt = system
        self._system: str | None = None
        start = 0
        for index in reversed(range(len(messages))):
            # Parallel results each have a mark of their own, so all of the last step's are read.
            if start and isinstance(messages[index], AIMessage):
                break
            mark = _mark(messages[index])
            if mark.get("session") == self.session.id:
                for key in mark.get("hidden", ()):
                    history.replacements.setdefault(key, DROPPED)
                if not start and mark.get("reported"):
                    start, self._system = index + 1, mark.get("system")
                    if isinstance(messages[index], AIMessage):
                        break
        if system and system.text:
            prompt = message("prompt", str(system.text))
            if prompt.key != self._system or prompt.key in history.replacements:
                history.note([prompt])
            self._system = prompt.key
        new = (item for item in messages[start:] if _mark(item).get("session") != self.session.id)
        history.note(filter(None, map(_entry, new)))

    def readable(self, item: Message) -> Message:
        """The message as the model may read it."""
        replacements = self.session.history.replacements
        key = self._system if item is self._prompt else _key(item)
        return item.model_copy(update={"content": replacements[key]}) if key in replacements else item

    def marked(self, item: Message) -> Message:
        history = self.session.history
        mark: dict[str, Any] = {"session": self.session.id, "reported": not history.backlog}
        if self._system:
            mark["system"] = self._system
        if history.replacements:
            # What is withheld only until the guard is back must not stay hidden.
            mark["hidden"] = sorted(set(history.replacements) - {entry.key for entry in history.waiting()})
        return item.model_copy(update={"response_metadata": {**item.response_metadata, _MARK: mark}})


def _mark(item: BaseMessage) -> Mapping[str, Any]:
    return item.response_metadata.get(_MARK) or {}


def _conversation(execution: ExecutionInfo | None, messages: Sequence[BaseMessage]) -> str:
    if execution and execution.thread_id:
        return str(execution.thread_id)
    for item in reversed(messages):
        if session := _mark(item).get("session"):
            return str(session)
    # Parallel calls share this id, and no other run does. A message's id would not do: programs reuse messages.
    return execution.checkpoint_id if execution else uuid.uuid4().hex


def _key(item: BaseMessage) -> str | None:
    if item.type == "tool":
        return item.tool_call_id  # type: ignore[attr-defined, no-any-return]
    return None if item.type == "ai" else item.id or message("user", item.type + item.text).key


def _entry(item: BaseMessage) -> Entry | None:
    if (key := _key(item)) is None:
        return None
    # LangChain's own middleware writes human messages too, such as a summary of earlier results.
    if isinstance(item, ToolMessage) or "lc_source" in item.additional_kwargs or _holds_results(item):
        return Entry("result", key, item.content)
    if isinstance(item, HumanMessage | SystemMessage) and (text := str(item.text)):
        return Entry("user" if isinstance(item, HumanMessage) else "system", key, text)
    return None


def _holds_results(item: BaseMessage) -> bool:
    blocks = item.content if isinstance(item.content, list) else ()
    return any(isinstance(block, dict) and block.get("type") == "tool_result" for block in blocks)
