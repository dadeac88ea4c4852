"""Puts an AI agent's tool calls behind the callwarden guard. The framework adapters are submodules."""

from .async_session import AsyncSession
from .client import Client
from .decorator import guard
from .errors import Denied, GuardError, TooLarge, ToolFailed
from .outcome import Ask, Call, Deny, Outcome, Run
from .session import Session
from .v1.event_pb2 import Decision, Setup, Tool

__all__ = [
    "Ask",
    "AsyncSession",
    "Call",
    "Client",
    "Decision",
    "Denied",
    "Deny",
    "GuardError",
    "Outcome",
    "Run",
    "Session",
    "Setup",
    "TooLarge",
    "Tool",
    "ToolFailed",
    "guard",
]
