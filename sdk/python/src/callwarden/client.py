"""The connection to a guard.

Async code uses this blocking client too, from a thread. A `grpc.aio` channel belongs to one event loop, while agents
often have several, or a new one for each run.
"""

import functools
import os
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import grpc
from google.protobuf.message import Message

from .errors import GuardError, TooLarge

Reply = TypeVar("Reply", bound=Message)

REQUEST_BYTES = 8 << 20
_OPTIONS = [
    # The guard's HTTP/2 server rejects a socket's path as the authority.
    ("grpc.default_authority", "localhost"),
    # From the shared pool, a new channel would inherit the failed one's back-off.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_retries", 0),
    ("grpc.max_receive_message_length", 2 * REQUEST_BYTES),
]


class _Connection:
    """Closes once no request uses it, so dropping it disturbs no other thread."""

    def __init__(self, socket: Path) -> None:
        self.process = os.getpid()
        channel = grpc.insecure_channel(f"unix://{quote(os.fsencode(socket))}", _OPTIONS)
        self.methods: dict[str, grpc.UnaryUnaryMultiCallable[bytes, bytes]] = {
            name: channel.unary_unary(f"/callwarden.v1.Guard/{name}")
            for name in ("SetUp", "ReportMessage", "ReportTools", "CheckCall", "CheckResult")
        }


class Client:
    """Where the guard is. It connects at its first request; threads, event loops and forks can share it.

    `socket` defaults to `CALLWARDEN_SOCKET`, else `guard.sock` in `CALLWARDEN_HOME` or `~/.callwarden`, and `token` to
    `CALLWARDEN_TOKEN`. `timeout` is each request's deadline in seconds, on top of any wait for a person.
    `sign` makes an Ed25519 signature, so that a system prompt keeps its authority in a running session.
    """

    def __init__(
        self,
        socket: str | os.PathLike[str] | None = None,
        *,
        token: str | None = None,
        timeout: float = 10,
        sign: Callable[[bytes], bytes] | None = None,
    ) -> None:
        self.socket = Path(socket or _default_socket()).absolute()
        self.timeout, self.sign = timeout, sign
        token = (os.environ.get("CALLWARDEN_TOKEN", "") if token is None else token).strip()
        if not (token.isascii() and token.isprintable()):
            raise ValueError("the guard's token must be printable ASCII; check CALLWARDEN_TOKEN")
        self._metadata = (("authorization", f"Bearer {token}"),) if token else None
        self._connection: _Connection | None = None

    def send(
        self, method: str, request: Message, reply: type[Reply], wait: float = 0, abandon: Future[None] | None = None
    ) -> Reply:
        """Makes one request, or raises `GuardError`. Cancelling `abandon` ends it early."""
        payload = request.SerializeToString()
        if len(payload) > REQUEST_BYTES:
            raise TooLarge(f"it has {len(payload)} bytes, and the guard takes {REQUEST_BYTES}; use a smaller part")
        while True:
            known = self._connection
            connection = known if known and known.process == os.getpid() else _Connection(self.socket)
            self._connection = connection
            stub, timeout = connection.methods[method], self.timeout + wait
            try:
                if abandon is None:
                    return reply.FromString(stub(payload, timeout, self._metadata))
                pending = stub.future(payload, timeout, self._metadata)
                abandon.add_done_callback(lambda _, pending=pending: pending.cancel())  # type: ignore[misc]
                return reply.FromString(pending.result())
            except grpc.RpcError as error:
                # A failed channel refuses requests until its back-off ends. A new one connects at once.
                self._connection = None
                # An old connection may lead to a guard that has since restarted.
                if connection is not known or error.code() != grpc.StatusCode.UNAVAILABLE:
                    raise GuardError(self._cause(error)) from None

    def _cause(self, error: grpc.RpcError) -> str:
        match error.code():
            case grpc.StatusCode.UNAVAILABLE:
                cause = (error.details() or "").rpartition(": ")[2]
                advice = "start it with `callwarden guard --detach`"
                return f"the guard cannot be reached at {self.socket} ({cause}); {advice}"
            case grpc.StatusCode.DEADLINE_EXCEEDED:
                return f"the guard did not answer within {self.timeout:g} seconds"
            case _:
                return f"the guard refused the request: {error.details()}"


def default_client() -> Client:
    """One client for all that use the environment's settings."""
    return _shared(_default_socket(), os.environ.get("CALLWARDEN_TOKEN", ""))


@functools.cache
def _shared(socket: str, token: str) -> Client:
    return Client(socket, token=token)


def _default_socket() -> str:
    home = os.environ.get("CALLWARDEN_HOME") or os.path.expanduser("~/.callwarden")
    return os.environ.get("CALLWARDEN_SOCKET") or os.path.join(home, "guard.sock")
