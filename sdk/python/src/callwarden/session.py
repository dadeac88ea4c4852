"""The events of one conversation."""

import logging
import sys
import threading
import uuid
from collections.abc import Iterable
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Self

from .client import Client, default_client
from .content import Content, encodable, to_json, withheld
from .errors import GuardError, TooLarge
from .history import Entry, History, message
from .outcome import Ask, Call, Deny, Outcome, Run, outcome_of, unchecked
from .v1 import event_pb2 as event
from .v1 import guard_pb2 as wire

# The sessions of the `with` blocks around the running code, the innermost last.
entered: ContextVar[tuple["Session", ...]] = ContextVar("callwarden_sessions", default=())

_log = logging.getLogger("callwarden")


class Session:
    """One agent conversation. `id` has 1 to 256 bytes, and no other conversation on this host may use it.

    Only `decide` raises if the guard gives no answer. Calls are then denied and results withheld, and reports wait to
    be sent ahead of the next call.
    """

    def __init__(self, id: str | None = None, *, client: Client | None = None, setup: event.Setup | None = None):
        self.id = uuid.uuid4().hex if id is None else id
        self.client = client or default_client()
        self.history = History()
        self._sending = threading.Lock()
        if setup is not None:
            self.history.backlog.append(setup)

    def __enter__(self) -> Self:
        entered.set((*entered.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        entered.set(entered.get()[:-1])

    def set_up(self, setup: event.Setup) -> None:
        """Changes the context, or declares an emergency."""
        self.history.backlog.append(setup)
        self.flush()

    def user(self, text: str) -> str:
        """Reports the words of the person whom the agent works for, and returns what the model may read."""
        return self._say(message("user", text))

    def system(self, text: str, signature: bytes = b"") -> str:
        """The same for instructions. After the first user message, only signed ones have authority."""
        return self._say(message("prompt", text)._replace(signature=signature))

    def tools(self, tools: Iterable[event.Tool]) -> dict[str, str]:
        """Reports tool definitions. Returns the names of those to keep from the model, each with the reason."""
        tools = list(tools)
        self.history.note_tools(tools)
        fault = self.flush()
        reasons = {t.name: self.history.stand_in(t.name, fault) or self.history.held.get(t.name) for t in tools}
        return {name: reason for name, reason in reasons.items() if reason}

    def check(self, call: Call, wait: float = 0, *, abandon: Future[None] | None = None) -> Outcome:
        """What to do with a call. On an ask, waits up to `wait` seconds for an answer in the approval queue."""
        try:
            return outcome_of(self.id, call, self.decide(call, wait, abandon=abandon))
        except GuardError as error:
            return unchecked(error)

    def confirm(self, ask: Ask) -> Outcome:
        """Checks a call again after the host's own user agreed to `ask`. Their yes covers no other question."""
        outcome = self.check(ask.call)
        return Run(outcome.reduced) if isinstance(outcome, Ask) and outcome.approval_id == ask.approval_id else outcome

    def refuse(self, ask: Ask) -> Deny:
        """Takes `ask` off the approval queue after the host's own user said no."""
        notice = "The user refused this call. Go on with their task without it."
        self.screen(ask.call.id, notice, is_error=True)
        return Deny(notice, ask.drop_results)

    def screen(self, call_id: str, result: object, *, is_error: bool = False) -> object:
        """Returns `result` itself if the model may read it; else text, or data of the same shape, in its place."""
        try:
            self._send_backlog()
            return self._screen(call_id, result, is_error)
        except GuardError as error:
            return withheld(error)

    def decide(self, call: Call, wait: float = 0, *, abandon: Future[None] | None = None) -> event.Decision:
        """The guard's whole decision. On `GuardError`, do not run the call."""
        self._send_backlog()
        arguments = encodable(call.arguments) if isinstance(call.arguments, str) else to_json(call.arguments)
        wait_ms = int(min(max(wait, 0) * 1000, 2**32 - 1))
        request = wire.CheckCallRequest(
            session=self.id,
            call=event.Call(id=encodable(call.id), tool=encodable(call.tool), arguments_json=arguments),
            wait_ms=wait_ms,
            traceparent=_traceparent(),
        )
        return self.client.send("CheckCall", request, event.Decision, wait_ms / 1000, abandon)

    def flush(self) -> GuardError | None:
        """Sends the reports that wait. Returns the reason if some still do."""
        try:
            self._send_backlog()
        except GuardError as error:
            _log.warning("callwarden will deny calls: %s", error)
            for entry in self.history.waiting():
                if entry.kind == "result":
                    self.history.replacements[entry.key] = withheld(error)
            return error
        return None

    def _say(self, entry: Entry) -> str:
        self.history.note([entry], is_new=True)
        self.flush()
        return str(self.history.replacements.get(entry.key, entry.content))

    def _send_backlog(self) -> None:
        # An item leaves only once it is answered, so a parallel call waits here and cannot overtake it.
        backlog = self.history.backlog
        if backlog:
            with self._sending:
                while backlog:
                    match backlog[0]:
                        case Entry() as entry:
                            self._report(entry)
                        case list() as tools:
                            self._report_tools(tools)
                        case setup:
                            request = wire.SetUpRequest(session=self.id, setup=setup)
                            self.client.send("SetUp", request, wire.SetUpResponse)
                    backlog.popleft()

    def _report(self, entry: Entry) -> None:
        try:
            if entry.kind == "result":
                # A result for an open question is the host's own word that its user refused.
                ask = self.history.asks.get(entry.key)
                readable = self._screen(entry.key, entry.content, is_error=ask is not None)
                if ask and self.history.asks.pop(entry.key, None):
                    self.history.drop(ask.drop_results)
            else:
                readable = self._report_message(entry)
        except TooLarge as error:
            readable = withheld(error)
        if readable is entry.content:
            self.history.replacements.pop(entry.key, None)
        else:
            self.history.replacements[entry.key] = readable

    def _report_message(self, entry: Entry) -> object:
        author = event.AUTHOR_USER if entry.kind == "user" else event.AUTHOR_SYSTEM
        said = event.Message(author=author, text=encodable(str(entry.content)), signature=entry.signature)
        if entry.kind == "prompt" and self.client.sign and not said.signature:
            said.signature = self.client.sign(f"callwarden system message v1\0{self.id}\0{said.text}".encode())
        request = wire.ReportMessageRequest(session=self.id, message=said)
        screening = self.client.send("ReportMessage", request, event.Screening)
        if entry.kind == "prompt" and screening.planted:
            _log.warning("callwarden took a late system prompt for planted text; sign it with Client(sign=...)")
        return screening.replacement if screening.HasField("replacement") else entry.content

    def _report_tools(self, tools: list[event.Tool]) -> None:
        request = wire.ReportToolsRequest(session=self.id, tools=tools)
        try:
            held = {t.name: t.reason for t in self.client.send("ReportTools", request, event.ToolScreening).held}
        except TooLarge as error:
            held = {tool.name: withheld(error) for tool in tools}
        self.history.held.update({tool.name: held.get(tool.name) for tool in tools})

    def _screen(self, call_id: str, result: object, is_error: bool) -> object:
        try:
            content = Content(result)
        except GuardError as error:
            _log.warning("callwarden withheld a result: %s", error)
            return withheld(error)
        reported = event.ToolResult(call_id=encodable(call_id), text=content.text, is_error=is_error)
        request = wire.CheckResultRequest(session=self.id, result=reported)
        screening = self.client.send("CheckResult", request, event.Screening)
        return content.replaced(screening.replacement) if screening.HasField("replacement") else result


def _traceparent() -> str:
    # A program that has not imported OpenTelemetry has no span.
    trace = sys.modules.get("opentelemetry.trace")
    span = trace.get_current_span().get_span_context() if trace else None
    return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}" if span and span.is_valid else ""
