"""A call, and the guard's decision as what the host must do."""

import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .errors import GuardError
from .v1.event_pb2 import VERDICT_ALLOW, VERDICT_ASK, VERDICT_DEGRADE, Decision


@dataclass(frozen=True)
class Call:
    """A tool call that is about to run. `arguments` is a mapping, or the JSON text that the model wrote."""

    tool: str
    arguments: Mapping[str, Any] | str = ""
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Run:
    """Run the call: with the `reduced` arguments in place of its own, if there are any."""

    reduced: dict[str, Any] | None = None


@dataclass(frozen=True)
class Deny:
    """Do not run the call. `notice` is its result, and `drop_results` names the results to take from the model."""

    notice: str
    drop_results: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ask:
    """Do not run the call yet. `question` is for a person, and `notice` for the model if nobody can be asked now."""

    session: str
    call: Call
    approval_id: str
    question: str
    notice: str
    reduced: dict[str, Any] | None = None
    drop_results: tuple[str, ...] = ()


Outcome = Run | Deny | Ask


def outcome_of(session: str, call: Call, decision: Decision) -> Outcome:
    if decision.verdict == VERDICT_ALLOW:
        return Run()
    reduced = json.loads(decision.arguments_json) if decision.arguments_json else None
    if decision.verdict == VERDICT_DEGRADE and reduced is not None:
        return Run(reduced)
    drop_results = tuple(decision.drop_results)
    if decision.verdict == VERDICT_ASK:
        approval = decision.approval_id
        advice = f"A person can allow it with `callwarden approve {approval}`."
        notice = f"callwarden held this call. {decision.reason} {advice}"
        return Ask(session, call, approval, decision.question, notice, reduced, drop_results)
    return Deny(f"callwarden denied this call ({decision.rule}). {decision.reason}", drop_results)


def unchecked(cause: GuardError) -> Deny:
    return Deny(f"callwarden denied this call, since it cannot be checked: {cause}.")
