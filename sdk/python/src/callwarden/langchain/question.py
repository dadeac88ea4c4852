"""An ask as an interrupt's value, and back from the checkpoint for a process that did not put it."""

from typing import Any

from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.prebuilt.tool_node import ToolCallRequest

from ..async_session import AsyncSession, InlineSession
from ..outcome import Ask, Call

# LangGraph has no public way to see an answer without taking it, which would keep it from the tool's own interrupt.
_SCRATCHPAD = "__pregel_scratchpad"


def question_of(ask: Ask) -> dict[str, Any]:
    return {
        "question": ask.question,
        "tool": ask.call.tool,
        "call_id": ask.call.id,
        "arguments": ask.call.arguments if ask.reduced is None else ask.reduced,
        "approval_id": ask.approval_id,
        "resume": "with the approval_id to run the call, or with False to refuse it",
        "notice": ask.notice,
        "drop_results": list(ask.drop_results),
    }


async def answered_ask(session: AsyncSession, call: Call, request: ToolCallRequest) -> Ask | None:
    """The ask that this call paused on, if the graph was resumed with an answer."""
    settings, task = request.runtime.config.get("configurable", {}), request.runtime.execution_info
    saver = settings.get(CONFIG_KEY_CHECKPOINTER)
    if saver is None or task is None:
        return None
    if not settings[_SCRATCHPAD].resume and settings[_SCRATCHPAD].get_null_resume(False) is None:
        return None
    # A task's namespace is its graph's, and then its own name.
    graph = task.checkpoint_ns.rpartition("|")[0]
    place = {"configurable": {**settings, "checkpoint_ns": graph, "checkpoint_id": task.checkpoint_id}}
    saved = saver.get_tuple(place) if isinstance(session, InlineSession) else await saver.aget_tuple(place)
    writes = saved.pending_writes if saved else ()
    for pause in (pause for _, channel, pauses in writes if channel == "__interrupt__" for pause in pauses):
        match pause.value:
            case {"call_id": call.id, "approval_id": approval, "question": text, "notice": notice, "drop_results": ids}:
                reduced = None if pause.value["arguments"] == call.arguments else pause.value["arguments"]
                return Ask(session.id, call, approval, text, notice, reduced, tuple(ids))
    return None
