"""The way of every call, in every adapter: check, ask, run with the arguments allowed, screen."""

import threading
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from .async_session import AsyncSession
from .client import Client, default_client
from .content import digest
from .errors import ToolFailed
from .outcome import Ask, Call, Deny, Outcome, Run
from .session import Session
from .v1.event_pb2 import Setup

Result = TypeVar("Result")

# The session and the call whose tool is running. An agent that starts there was instructed by a model.
running: ContextVar[tuple[str, Call] | None] = ContextVar("callwarden_running", default=None)
# The name and the functions of the tool that an adapter has checked and is about to run. `@guard` lets that call by.
covered: ContextVar[tuple[str, tuple[object, ...]]] = ContextVar("callwarden_covered", default=("", ()))

_REMEMBERED_SESSIONS = 4096
_sessions: OrderedDict[tuple[Client, str], Session] = OrderedDict()
_sessions_lock = threading.Lock()


@contextmanager
def covering(name: str = "", *functions: object) -> Iterator[None]:
    token = covered.set((name, functions))
    try:
        yield
    finally:
        covered.reset(token)


@dataclass(frozen=True)
class Settings:
    """What every adapter can be told."""

    client: Client | None
    setup: Setup | None
    wait: float

    def session(self, conversation: str) -> Session:
        """The session of a conversation; or, inside a guarded call, that of the call's sub-agent."""
        setup = self.setup
        if outer := running.get():
            parent, call = outer
            conversation = f"{parent[:48]}/{digest(repr((parent, call.tool, call.id)))}"
            setup = Setup(parent=parent)
            setup.MergeFrom(self.setup or Setup())
        key = (self.client or default_client(), conversation)
        with _sessions_lock:
            session = _sessions[key] = _sessions.get(key) or Session(conversation, client=key[0], setup=setup)
            _sessions.move_to_end(key)
            if len(_sessions) > _REMEMBERED_SESSIONS:
                _sessions.popitem(last=False)
        return session


class GuardedCall(ABC, Generic[Result]):
    """One call. An adapter says how its framework runs a tool and what a result looks like there."""

    # Exceptions by which the framework steers itself. They are not results.
    signals: tuple[type[Exception], ...] = ()

    def __init__(self, session: AsyncSession, call: Call, wait: float) -> None:
        self.session, self.call, self.wait = session, call, wait

    @abstractmethod
    async def run(self, reduced: dict[str, Any] | None) -> Result:
        """Runs the tool, with the reduced arguments if there are any."""

    @abstractmethod
    def refused(self, outcome: Deny | Ask) -> Result:
        """The result of a call that does not run."""

    def read(self, result: Result) -> tuple[object, bool]:
        """What the model would read of a result, and whether it is an error."""
        return result, False

    def replaced(self, result: Result, content: Any) -> Result:
        """The result with other content in place of what `read` gave."""
        return content  # type: ignore[no-any-return]

    async def consent(self, ask: Ask) -> bool | None:
        """The answer of the host's own user, or None if it cannot ask. It may suspend the agent by raising."""
        return None

    async def complete(self, outcome: Outcome | None = None) -> Result:
        """`outcome` is the guard's answer, if the adapter already has it."""
        outcome = await self._admit(outcome)
        history = self.session.history
        # The result must not be reported again with the history: for a held call, that would close its approval.
        history.known.add(self.call.id)
        if not isinstance(outcome, Run):
            history.drop(outcome.drop_results)
            return self.refused(outcome)
        history.replacements.pop(self.call.id, None)
        token = running.set((self.session.id, self.call))
        try:
            result = await self.run(outcome.reduced)
        except self.signals:
            raise
        except Exception as error:
            # Hosts show an exception's text or its repr to the model.
            text = str(error) if error.args == (str(error),) else f"{error}\n{error!r}"
            if (readable := await self.session.screen(self.call.id, text, is_error=True)) is text:
                raise
            raise ToolFailed(readable) from None
        finally:
            running.reset(token)
        content, is_error = self.read(result)
        readable = await self.session.screen(self.call.id, content, is_error=is_error)
        return result if readable is content else self.replaced(result, readable)

    async def _admit(self, outcome: Outcome | None) -> Outcome:
        history = self.session.history
        # A resumed call starts from the question that the user saw, so that their no holds whatever has changed.
        outcome = history.ask_about(self.call) or outcome or await self.session.check(self.call, self.wait)
        while isinstance(outcome, Ask):
            answer = await self.consent(outcome)
            history.asks.pop(self.call.id, None)
            if answer is None:
                break
            outcome = await (self.session.confirm(outcome) if answer else self.session.refuse(outcome))
        return outcome
