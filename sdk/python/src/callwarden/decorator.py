"""Guards plain functions."""

import functools
import inspect
import json
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, overload

from .async_session import AsyncSession, InlineSession, finish
from .content import to_json
from .errors import Denied
from .flow import GuardedCall, covered, covering
from .outcome import Ask, Call, Deny
from .session import Session, entered
from .v1.event_pb2 import Tool

Function = TypeVar("Function", bound=Callable[..., Any])
Render = Callable[[Any], object]


@overload
def guard(function: Function, /) -> Function: ...
@overload
def guard(
    *, name: str | None = None, session: Session | AsyncSession | None = None, wait: float = 0
) -> Callable[[Function], Function]: ...
@overload
def guard(
    *, name: str | None = None, session: Session | AsyncSession | None = None, wait: float = 0, render: Render
) -> Callable[[Callable[..., Any]], Callable[..., Any]]: ...
def guard(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    session: Session | AsyncSession | None = None,
    wait: float = 0,
    render: Render | None = None,
) -> Callable[..., Any]:
    """Checks each call of a function or method, and screens its result. A call that may not run raises `Denied`.

    The session is `session`, or else that of the `with Session():` block around the call. On an ask, the call waits
    up to `wait` seconds for an answer in the approval queue. A result that the guard cannot see into is withheld;
    `render` turns it into text or data, which is then screened and returned in its place.
    """
    if function is None:
        return functools.partial(guard, name=name, session=session, wait=wait, render=render)
    if isinstance(function, staticmethod | classmethod):
        raise TypeError(f"put @guard below @{type(function).__name__}")
    if not callable(function):
        kind = type(function).__name__
        raise TypeError(f"@guard takes a function, not a {kind}: put @guard below @tool, as in tool(guard(function))")
    if not (name := name or getattr(function, "__name__", None)):
        raise TypeError(f"a {type(function).__name__} has no name: use guard(name=...)")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("@guard cannot screen what a generator yields; return a list instead")
    tool = Tool(name=name, description=inspect.getdoc(function) or "")
    signature = inspect.signature(function)
    fixed = session.sync if isinstance(session, AsyncSession) else session

    async def call(view: type[AsyncSession], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        async def run(*args: Any, **kwargs: Any) -> Any:
            # What the function calls in turn has not been checked, even if that is the function itself.
            with covering():
                result = function(*args, **kwargs)
                result = result if view is InlineSession else await result
            return render(result) if render else result

        if current := fixed or next(reversed(entered.get()), None):
            current.history.note_tools([tool])
            return await _FunctionCall(view(current), tool.name, wait, run, signature.bind(*args, **kwargs)).complete()
        checked, functions = covered.get()
        if checked == tool.name and wrapper in functions:
            return await run(*args, **kwargs)
        # A session for this call alone would not know what the agent has read, and would let a hijack through.
        raise Denied(
            f"{tool.name} has no session: call it inside `with Session():`, or use @guard(session=...). "
            "If it is a tool of an agent that a callwarden adapter guards, remove @guard."
        )

    def guarded(*args: Any, **kwargs: Any) -> Any:
        return finish(call(InlineSession, args, kwargs))

    async def guarded_async(*args: Any, **kwargs: Any) -> Any:
        return await call(AsyncSession, args, kwargs)

    wrapper = guarded_async if inspect.iscoroutinefunction(function) else guarded
    return functools.wraps(function)(wrapper)


class _FunctionCall(GuardedCall[Any]):
    def __init__(
        self,
        session: AsyncSession,
        name: str,
        wait: float,
        function: Callable[..., Awaitable[Any]],
        bound: inspect.BoundArguments,
    ) -> None:
        bound.apply_defaults()
        self._function, self._bound = function, bound
        self._parameters = bound.signature.parameters
        self._extra: dict[str, Any] = {}
        self._named: dict[str, Any] = {}
        for index, (key, value) in enumerate(bound.arguments.items()):
            parameter = self._parameters[key]
            if parameter.kind is parameter.VAR_KEYWORD:
                self._extra = value
            elif not (index == 0 and key in ("self", "cls")) and not (value is None and parameter.default is None):
                self._named[key] = value
        if twice := self._named.keys() & self._extra.keys():
            raise TypeError(f"{name}() got two values for {min(twice)!r}, and only one could be checked")
        super().__init__(session, Call(name, self._named | self._extra), wait)

    async def run(self, reduced: dict[str, Any] | None) -> Any:
        if reduced is not None:
            self._reduce(reduced)
        return await self._function(*self._bound.args, **self._bound.kwargs)

    def refused(self, outcome: Deny | Ask) -> Any:
        raise Denied(outcome.notice, outcome.approval_id if isinstance(outcome, Ask) else None)

    def _reduce(self, reduced: dict[str, Any]) -> None:
        """Changes only what the guard changed, so that the other arguments keep their types."""
        for key, sent in json.loads(to_json(self.call.arguments)).items():
            arguments = self._extra if key in self._extra else self._bound.arguments
            if key in reduced:
                if reduced[key] != sent:
                    arguments[key] = reduced[key]
            elif key in self._extra:
                del arguments[key]
            # A default with a value of its own would run unchecked.
            elif (default := self._parameters[key].default) is inspect.Parameter.empty or default:
                raise Denied(f"callwarden denied this call: it may run only without `{key}`, which the tool needs.")
            else:
                arguments[key] = default
