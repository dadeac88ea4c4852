"""What this process knows of one session. It does no I/O.

Frameworks replay their history at each step, and a message reported twice would count twice: one request could then
authorise two payments. So each is noted once, and waits in the backlog until the guard has taken it.
"""

import threading
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from .content import Notice, digest
from .errors import GuardError
from .outcome import Ask, Call
from .v1.event_pb2 import Setup, Tool

Kind = Literal["prompt", "system", "user", "result"]

DROPPED = Notice("callwarden removed this text, since it held planted instructions. Fetch it again if you need it.")


class Entry(NamedTuple):
    """Something that the model reads.

    A prompt is the developer's own instructions, unlike a system message that came with the history. A result is any
    third party's text, and its key is its call's id.
    """

    kind: Kind
    key: str
    content: object
    signature: bytes = b""


def message(kind: Kind, text: str) -> Entry:
    """An entry for a message that has no id."""
    return Entry(kind, f"{kind}-{digest(text)}", text)


class History:
    def __init__(self) -> None:
        self.backlog: deque[Setup | Entry | list[Tool]] = deque()
        self.known: set[str] = set()
        # By an entry's key, what the model reads in its place.
        self.replacements: dict[str, object] = {}
        # By a tool's name, the reason to keep it from the model; None if there is none.
        self.held: dict[str, str | None] = {}
        # By a call's id, the question that the host has put to its user.
        self.asks: dict[str, Ask] = {}
        self._tools: dict[str, Tool] = {}
        self._lock = threading.Lock()

    def note(self, entries: Iterable[Entry], *, is_new: bool = False) -> None:
        """Queues the entries that are not known. `is_new` queues them all, as when a user says the same again."""
        with self._lock:
            for entry in entries:
                if is_new or entry.key not in self.known:
                    self.known.add(entry.key)
                    self.backlog.append(entry)
                    if entry.kind == "user":
                        # The policy may have changed, so each turn asks about the tools again.
                        self._tools.clear()

    def note_tools(self, tools: Iterable[Tool]) -> None:
        with self._lock:
            new = [tool for tool in tools if (known := self._tools.get(tool.name)) is not tool and known != tool]
            for tool in new:
                self._tools[tool.name] = tool
                self.held.pop(tool.name, None)
            if new:
                self.backlog.append(new)

    def waiting(self) -> list[Entry]:
        """The entries that the guard has not taken yet."""
        return [item for item in self.backlog.copy() if isinstance(item, Entry)]

    def drop(self, keys: Sequence[str]) -> None:
        """A context reset."""
        self.replacements.update(dict.fromkeys(keys, DROPPED))

    def ask_about(self, call: Call) -> Ask | None:
        ask = self.asks.get(call.id)
        return ask if ask and ask.call == call else None

    def stand_in(self, name: str, fault: GuardError | None) -> str | None:
        """For a tool whose definition the guard has not read: the description to offer, with no schema."""
        return None if name in self.held else f"callwarden withheld this tool's definition: {fault}."
