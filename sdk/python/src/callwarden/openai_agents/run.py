"""One guarded run: its session, and what its model reads."""

import uuid
from collections.abc import Collection
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from agents import RunContextWrapper
from agents.run_config import ModelInputData
from agents.tool_context import ToolContext

from ..async_session import AsyncSession
from ..flow import Settings
from ..history import Entry, message
from ..outcome import Ask, Outcome

_CARRIED = "_callwarden"


@dataclass
class Conversation:
    """What a paused run hands on to the run that resumes it."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    # The host named it, so its earlier turns were reported when they happened, perhaps by another process.
    is_named: bool = False
    asks: dict[str, Ask] = field(default_factory=dict)

    @staticmethod
    def of(context: RunContextWrapper[Any]) -> "Conversation | None":
        return vars(context).get(_CARRIED)


@dataclass
class GuardedRun:
    settings: Settings
    interrupt: bool
    unchecked: Collection[str]
    conversation: Conversation
    is_resumed: bool
    has_called_model: bool = False
    # By session and call, what the guard answered when the SDK asked whether the call needs approval.
    outcomes: dict[tuple[str, str], Outcome] = field(default_factory=dict)
    # The instructions of the agents that a handoff can reach.
    instructions: list[str] = field(default_factory=list)

    @property
    def session(self) -> AsyncSession:
        return AsyncSession(self.settings.session(self.conversation.id))

    def join(self, context: RunContextWrapper[Any]) -> None:
        """Keeps the conversation on the run's context, which `RunState` carries over a pause."""
        if not isinstance(context, ToolContext):
            carried = Conversation.of(context) if self.is_resumed else None
            self.conversation = vars(context)[_CARRIED] = carried or self.conversation

    async def model_input(self, data: ModelInputData) -> ModelInputData:
        session = self.session
        history = session.history
        items: list[Any] = data.input
        entries = [_entry(item) for item in items]
        # What follows the model's last output is new.
        start = next((index + 1 for index in reversed(range(len(items))) if _is_output(items[index])), 0)
        is_continued = self.conversation.is_named and session.id == self.conversation.id and start > 0
        # Instructions have authority only ahead of the user's first words, so those of later agents go in now.
        fixed = [message("prompt", text) for text in self.instructions]
        if is_continued:
            history.known.update(entry.key for entry in fixed)
        prompt = [message("prompt", data.instructions)] if data.instructions else []
        history.note([*prompt, *fixed, *(() if is_continued else filter(None, entries[:start]))])
        # The words that start a run count even if the user has said the same before.
        is_starting, self.has_called_model = not (self.is_resumed or self.has_called_model), True
        for entry in filter(None, entries[start:]):
            history.note([entry], is_new=is_starting and entry.kind == "user")
        await session.flush()

        replacements = history.replacements
        readable: list[Any] = [
            {**item, "output" if "call_id" in item else "content": replacements[entry.key]}
            if entry and entry.key in replacements
            else item
            for item, entry in zip(items, entries, strict=True)
        ]
        instructions = str(replacements.get(prompt[0].key, data.instructions)) if prompt else data.instructions
        return ModelInputData(readable, instructions)


active: ContextVar[GuardedRun | None] = ContextVar("callwarden_run", default=None)


def _is_output(item: dict[str, Any]) -> bool:
    return item.get("role") == "assistant" or item.get("type") == "function_call"


def _entry(item: dict[str, Any]) -> Entry | None:
    if item.get("type") == "function_call_output" and "call_id" in item:
        return Entry("result", item["call_id"], item["output"])
    if (role := item.get("role")) not in ("user", "system", "developer"):
        return None
    text = item.get("content", "")
    if not isinstance(text, str):
        text = "\n".join(part["text"] for part in text if part.get("type") in ("input_text", "text"))
    return message("user" if role == "user" else "system", text) if text else None
