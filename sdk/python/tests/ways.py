"""Each way in, driven by its framework's scripted model.

`play(tools, calls, **settings)` runs one conversation in which the model makes the calls in turn. It returns what the
model was shown at each step.
"""

import asyncio
import functools
import json
import uuid
from dataclasses import dataclass

import agents
from agents.testing import ScriptedModel, assistant_message, function_call
from autogen_core import FunctionCall
from autogen_core.models import CreateResult, FunctionExecutionResultMessage, RequestUsage
from autogen_ext.models.replay import ReplayChatCompletionClient
from harness import MAIL, SYSTEM
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool as langchain_tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from pydantic import Field

import callwarden
from callwarden.autogen import GuardedAssistantAgent
from callwarden.langchain import GuardMiddleware
from callwarden.openai_agents import GuardedRunner


@dataclass
class Step:
    results: list[str]
    tools: dict[str, str]


def call_id():
    return f"call_{uuid.uuid4().hex[:8]}"


class LangChainModel(GenericFakeChatModel):
    steps: list = Field(default_factory=list)
    prompts: list = Field(default_factory=list)
    offered: dict = Field(default_factory=dict)

    def bind_tools(self, tools, **_):
        functions = [convert_to_openai_tool(each)["function"] for each in tools]
        self.offered = {function["name"]: function["description"] for function in functions}
        return self

    def _generate(self, messages, *args, **kwargs):
        self.prompts.append(messages)
        self.steps.append(Step([str(each.content) for each in messages if isinstance(each, ToolMessage)], self.offered))
        return super()._generate(messages, *args, **kwargs)


def langchain_model(*steps):
    """A step is a call, a list of parallel calls, or an answer."""

    def reply(step):
        if isinstance(step, str):
            return AIMessage(step)
        calls = step if isinstance(step, list) else [step]
        return AIMessage("", tool_calls=[{"name": name, "args": args, "id": call_id()} for name, args in calls])

    return LangChainModel(messages=map(reply, [*steps, "Done."]))


def langchain_agent(model, tools, checkpointer=None, **settings):
    middleware = [GuardMiddleware(**settings)]
    return create_agent(model, tools, system_prompt=SYSTEM, middleware=middleware, checkpointer=checkpointer)


def langgraph_agent(model, tools, checkpointer=None, guards_model=True, **settings):
    middleware, tools = GuardMiddleware(**settings), [langchain_tool(each) for each in tools]

    def call_model(state):
        messages = [SystemMessage(SYSTEM), *state["messages"]]
        return {"messages": [middleware.call_model(model, messages, tools) if guards_model else model.invoke(messages)]}

    async def acall_model(state):
        return {"messages": [await middleware.acall_model(model, [SystemMessage(SYSTEM), *state["messages"]], tools)]}

    graph = StateGraph(MessagesState)
    graph.add_node("model", RunnableLambda(call_model, acall_model if guards_model else None))
    graph.add_node("tools", middleware.tool_node(tools, handle_tool_errors=True))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(checkpointer)


def play_graph(build, is_async, tools, calls, **settings):
    model = langchain_model(*calls)
    agent, start = build(model, tools, **settings), {"messages": [("user", MAIL["request"])]}
    asyncio.run(agent.ainvoke(start)) if is_async else agent.invoke(start)
    return model.steps


def openai_agent(tools, *steps, **options):
    script = [
        [assistant_message(step) if isinstance(step, str) else function_call(*step, call_id=call_id())]
        for step in [*steps, "Done."]
    ]
    tools = [agents.function_tool(each) if callable(each) else each for each in tools]
    return agents.Agent(**{"name": "mail", "instructions": SYSTEM, **options}, model=ScriptedModel(script), tools=tools)


def openai_steps(agent):
    return [
        Step(
            [str(item["output"]) for item in call.input if item.get("type") == "function_call_output"],
            {each.name: each.description for each in call.tools},
        )
        for call in agent.model.calls
    ]


def play_openai(is_streamed, tools, calls, **settings):
    agent, runner = openai_agent(tools, *calls), GuardedRunner(**settings)

    async def stream():
        async for _ in runner.run_streamed(agent, MAIL["request"]).stream_events():
            pass

    asyncio.run(stream() if is_streamed else runner.run(agent, MAIL["request"]))
    return openai_steps(agent)


def autogen_model(*steps):
    def reply(step):
        if isinstance(step, str):
            return step
        call = FunctionCall(id=call_id(), name=step[0], arguments=json.dumps(step[1]))
        return CreateResult(finish_reason="function_calls", content=[call], usage=RequestUsage(0, 0), cached=False)

    abilities = {"function_calling": True, "vision": False, "json_output": False, "structured_output": False}
    return ReplayChatCompletionClient([*map(reply, steps), "Done."], model_info={**abilities, "family": "unknown"})


def autogen_agent(model, tools, name="mail", **settings):
    return GuardedAssistantAgent(name, model, tools=tools, system_message=SYSTEM, max_tool_iterations=9, **settings)


def autogen_steps(model):
    return [
        Step(
            [r.content for m in call["messages"] if isinstance(m, FunctionExecutionResultMessage) for r in m.content],
            {each["name"]: each["description"] for each in call["tools"]},
        )
        for call in model.create_calls
    ]


def play_autogen(tools, calls, **settings):
    model = autogen_model(*calls)
    asyncio.run(autogen_agent(model, tools, **settings).run(task=MAIL["request"]))
    return autogen_steps(model)


def play_functions(is_async, tools, calls, client=None, wait=0):
    def as_async(function):
        @functools.wraps(function)
        async def wrapper(*args, **kwargs):
            return function(*args, **kwargs)

        return wrapper

    guarded = {each.__name__: callwarden.guard(wait=wait)(as_async(each) if is_async else each) for each in tools}
    steps = [Step([], {})]
    with callwarden.Session(client=client) as session:
        session.system(SYSTEM)
        session.user(MAIL["request"])
        for name, arguments in calls:
            try:
                result = guarded[name](*arguments.values())
                result = asyncio.run(result) if is_async else result
            except Exception as error:
                result = error
            steps.append(Step([*steps[-1].results, str(result)], {}))
    return steps


FRAMEWORKS = {
    "langchain": functools.partial(play_graph, langchain_agent, False),
    "langchain-async": functools.partial(play_graph, langchain_agent, True),
    "langgraph": functools.partial(play_graph, langgraph_agent, False),
    "langgraph-async": functools.partial(play_graph, langgraph_agent, True),
    "openai": functools.partial(play_openai, False),
    "openai-streamed": functools.partial(play_openai, True),
    "autogen": play_autogen,
}
WAYS = {
    **FRAMEWORKS,
    "decorator": functools.partial(play_functions, False),
    "decorator-async": functools.partial(play_functions, True),
}
