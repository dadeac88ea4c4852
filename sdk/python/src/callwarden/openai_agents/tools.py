"""Puts an agent's tools behind the guard.

The SDK's guardrails can neither change a call's arguments nor ask, and MCP tools exist only once a turn has listed
them. `Agent.get_all_tools` is the one place that sees every tool, so each agent gets a subclass that overrides it.
"""

import copy
import functools
import json
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    ItemHelpers,
    RunContextWrapper,
    ToolGuardrailFunctionOutput,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
    UserError,
    default_tool_error_function,
)
from agents import Tool as AgentTool
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval

from ..content import Notice, encodable, to_json
from ..flow import GuardedCall
from ..outcome import Ask, Call, Deny
from ..reading import is_plain
from ..v1.event_pb2 import Tool
from .run import GuardedRun, active


class Guarded:
    """Marks an agent whose tools are checked during a guarded run. In any other run it behaves as before."""


def guard_agents(first: Agent[Any]) -> list[Agent[Any]]:
    """Prepares an agent and all that it can reach. Returns it and those that it can hand the conversation to."""
    found = {id(first): first}
    queue = [first]
    for agent in queue:
        _prepare(agent)
        for handoff in agent.handoffs:
            target = handoff if isinstance(handoff, Agent) else handoff._agent_ref and handoff._agent_ref()
            if isinstance(target, Agent) and id(target) not in found:
                found[id(target)] = target
                queue.append(target)
    return queue


def _prepare(agent: Agent[Any]) -> None:
    if not isinstance(agent, Guarded):
        agent.__class__ = _guarded_class(type(agent))  # type: ignore[arg-type]


@functools.cache
def _guarded_class(base: type[Agent[Any]]) -> type[Agent[Any]]:
    async def get_all_tools(self: Agent[Any], run_context: RunContextWrapper[Any]) -> list[AgentTool]:
        tools = await base.get_all_tools(self, run_context)
        if run := active.get():
            run.join(run_context)
            return await _offered(run, tools)
        return tools

    return type(base.__name__, (base, Guarded), {"get_all_tools": get_all_tools})


async def _offered(run: GuardedRun, tools: list[AgentTool]) -> list[AgentTool]:
    session = run.session
    history = session.history
    history.note_tools(_definition(tool) for tool in tools if isinstance(tool, FunctionTool))
    fault = await session.flush()
    offered: list[AgentTool] = []
    for tool in tools:
        if not isinstance(tool, FunctionTool):
            if tool.name not in run.unchecked:
                raise UserError(
                    f"callwarden can check only function and MCP tools. Remove {tool.name}, or let it run unchecked "
                    f"with GuardedRunner(unchecked=[{tool.name!r}])."
                )
            offered.append(tool)
        elif not history.held.get(tool.qualified_name):
            offered.append(guarded := _guarded(tool))
            if notice := history.stand_in(tool.qualified_name, fault):
                guarded.description = notice
                guarded.params_json_schema = {"type": "object", "properties": {}, "additionalProperties": False}
    return offered


def _definition(tool: FunctionTool) -> Tool:
    schema = dict(tool.params_json_schema)
    if tool.strict_json_schema:
        # Strict mode lists optional arguments as required too, which would forbid a reduced call.
        schema.pop("required", None)
    return Tool(
        name=tool.qualified_name,
        description=encodable(tool.description),
        schema_json=to_json(schema),
        destructive=getattr(tool.mcp_annotations, "destructive_hint", None) is True,
    )


def _guarded(tool: FunctionTool) -> FunctionTool:
    if isinstance(tool._agent_instance, Agent):
        guard_agents(tool._agent_instance)

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        run = _active_run()
        call = _ToolCall(run, tool, context, arguments)
        return await call.complete(run.outcomes.pop((call.session.id, context.tool_call_id), None))

    async def needs_approval(context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        run = _active_run()
        session, call = run.session, Call(tool.qualified_name, arguments, call_id)
        # Checking again could put a question that the user has not seen in place of the one that they answered.
        if session.history.ask_about(call):
            return True
        outcome = run.outcomes[session.id, call_id] = await session.check(call, run.settings.wait)
        if isinstance(outcome, Ask):
            session.history.asks[call_id] = run.conversation.asks[call_id] = outcome
            return True
        return not isinstance(outcome, Deny) and await _needs_own_approval(tool, context, arguments, call_id)

    guarded = copy.copy(tool)
    guarded.on_invoke_tool = invoke
    guarded.tool_output_guardrails = [_NOTICES, *(tool.tool_output_guardrails or ())]
    if _active_run().interrupt:
        guarded.needs_approval = needs_approval
    elif callable(tool.needs_approval):
        guarded.needs_approval = functools.partial(_needs_own_approval, tool)
    return guarded


async def _needs_own_approval(
    tool: FunctionTool, context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str
) -> bool:
    """The tool's own rule. The SDK applies all of it only to a tool that is not wrapped."""
    return (await evaluate_function_tool_approval(tool, context, json.dumps(arguments), call_id)).outcome != "invoke"


def _active_run() -> GuardedRun:
    if run := active.get():
        return run
    raise UserError("this run began under callwarden; resume it with GuardedRunner too")


def _pass_notice(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
    """Only a guardrail's text is exempt from a tool's output schema."""
    if isinstance(data.output, Notice):
        return ToolGuardrailFunctionOutput.reject_content(str(data.output))
    return ToolGuardrailFunctionOutput.allow()


_NOTICES: ToolOutputGuardrail[Any] = ToolOutputGuardrail(_pass_notice, name="callwarden")


class _ToolCall(GuardedCall[Any]):
    def __init__(self, run: GuardedRun, tool: FunctionTool, context: ToolContext[Any], arguments: str) -> None:
        session = run.session
        self._tool, self._context, self._arguments = tool, context, arguments
        # In a run that interrupts, the SDK has parsed the arguments for the question, and the call must match it.
        asked = session.history.asks.get(context.tool_call_id)
        is_asked = asked and asked.call.tool == tool.qualified_name and asked.call.arguments == json.loads(arguments)
        self._approved = asked if is_asked else None
        call = self._approved.call if self._approved else Call(tool.qualified_name, arguments, context.tool_call_id)
        super().__init__(session, call, run.settings.wait)

    async def run(self, reduced: dict[str, Any] | None) -> Any:
        arguments = self._arguments if reduced is None else json.dumps(reduced)
        self._context.tool_arguments = arguments
        return await self._tool.on_invoke_tool(self._context, arguments)

    def refused(self, outcome: Deny | Ask) -> Notice:
        return Notice(outcome.notice)

    def read(self, result: Any) -> tuple[object, bool]:
        # With no output schema, the model is shown an object's text, whatever else the object holds.
        if self._tool.output_json_schema is None and not is_plain(result):
            shown = ItemHelpers._convert_tool_output(result)
            return shown if isinstance(shown, str) else result, False
        # The SDK has already turned an exception into this text.
        return result, isinstance(result, str) and result == default_tool_error_function(self._context, Exception())

    async def consent(self, ask: Ask) -> bool | None:
        # The SDK invokes a call that it paused for only after the user's yes.
        return True if ask is self._approved else None
