"""A session for async code, and the means to run code that is written against it with no event loop."""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Self, TypeVar, cast

from .client import Client
from .errors import GuardError
from .outcome import Ask, Call, Deny, Outcome
from .session import Session
from .v1.event_pb2 import Decision, Setup, Tool

T = TypeVar("T")


class AsyncSession:
    """`Session` with methods that do not block the event loop. Given a `Session`, it is a view of that one."""

    def __init__(self, id: str | Session | None = None, *, client: Client | None = None, setup: Setup | None = None):
        self.sync = id if isinstance(id, Session) else Session(id, client=client, setup=setup)
        self.id, self.history = self.sync.id, self.sync.history

    async def __aenter__(self) -> Self:
        self.sync.__enter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.sync.__exit__()

    async def set_up(self, setup: Setup) -> None:
        await self._do(partial(self.sync.set_up, setup))

    async def user(self, text: str) -> str:
        return await self._do(partial(self.sync.user, text))

    async def system(self, text: str, signature: bytes = b"") -> str:
        return await self._do(partial(self.sync.system, text, signature))

    async def tools(self, tools: Iterable[Tool]) -> dict[str, str]:
        return await self._do(partial(self.sync.tools, tools))

    async def check(self, call: Call, wait: float = 0) -> Outcome:
        return await self._do(partial(self.sync.check, call, wait), waits=wait > 0)

    async def confirm(self, ask: Ask) -> Outcome:
        return await self._do(partial(self.sync.confirm, ask))

    async def refuse(self, ask: Ask) -> Deny:
        return await self._do(partial(self.sync.refuse, ask))

    async def screen(self, call_id: str, result: object, *, is_error: bool = False) -> object:
        return await self._do(partial(self.sync.screen, call_id, result, is_error=is_error))

    async def decide(self, call: Call, wait: float = 0) -> Decision:
        return await self._do(partial(self.sync.decide, call, wait), waits=wait > 0)

    async def flush(self) -> GuardError | None:
        return await self._do(self.sync.flush) if self.history.backlog else None

    async def _do(self, request: Callable[..., T], waits: bool = False) -> T:
        if not waits:
            return await asyncio.to_thread(request)
        # A wait for a person must neither use up the loop's few threads nor outlive a cancelled task.
        thread, abandon = ThreadPoolExecutor(1, "callwarden"), Future[None]()
        try:
            return await asyncio.wrap_future(thread.submit(contextvars.copy_context().run, request, abandon=abandon))
        finally:
            abandon.cancel()
            thread.shutdown(wait=False)


class InlineSession(AsyncSession):
    """Blocks where `AsyncSession` would suspend, so one coroutine serves sync callers too, through `finish`."""

    async def _do(self, request: Callable[..., T], waits: bool = False) -> T:
        return request()


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return cast(T, done.value)
    raise RuntimeError("a sync call tried to wait for an event loop; use the async form")


async def settled(value: Any, session: AsyncSession) -> Any:
    """The result of a host's function, which is async exactly if the session is."""
    return value if isinstance(session, InlineSession) else await value
