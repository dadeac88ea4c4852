"""Measures the time that the LangChain middleware adds to each tool call.

It starts the guard in CALLWARDEN_BIN (default: the release build) and runs the same scripted agent with and without
the middleware, in turns. A sample is one step: from a call of the model to the next, so both hooks and both requests
count. `Guard` is the time of those two requests alone, sent back to back through the client. `P10` is the time
added at the tenth percentile: if it is far below `Added`, the machine is busy.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import tempfile
import time
import uuid
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langchain_core.outputs import ChatResult

from callwarden import Call, Client, Run, Session
from callwarden.langchain import GuardMiddleware

CALLS = 20
TARGET_MS = 1.5
# By name: the records in each result, and the messages that the conversation already has.
CASES = {"small result": (1, 0), "large result": (200, 0), "long history": (1, 1000)}


class Model(GenericFakeChatModel):
    times: list[float]

    def bind_tools(self, *_: Any, **__: Any) -> Self:
        return self

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        self.times.append(time.perf_counter())
        return super()._generate(*args, **kwargs)


class Agent:
    def __init__(self, result: str, middleware: list[GuardMiddleware]) -> None:
        def get_orders(page: int) -> str:
            """Lists a page of orders."""
            return result

        self.result, self.model = result, Model(messages=iter(()), times=[])
        self.graph = create_agent(self.model, [get_orders], system_prompt="You track orders.", middleware=middleware)

    def steps(self, earlier: int, is_async: bool) -> list[float]:
        calls = [{"name": "get_orders", "args": {"page": page}, "id": uuid.uuid4().hex} for page in range(CALLS)]
        self.model.messages = iter([*(AIMessage("", tool_calls=[call]) for call in calls), AIMessage("Done.")])
        self.model.times = []
        history: list[AnyMessage] = [(AIMessage if n % 2 else HumanMessage)(f"Order {n}?") for n in range(earlier)]
        start: Any = {"messages": [*history, HumanMessage("List my orders.")]}
        state = asyncio.run(self.graph.ainvoke(start)) if is_async else self.graph.invoke(start)
        if [item.content for item in state["messages"] if item.type == "tool"] != [self.result] * CALLS:
            raise SystemExit("a call was denied or a result changed, so the times would mean nothing")
        return [later - sooner for sooner, later in pairwise(self.model.times)]


def requests_alone(client: Client, result: str) -> list[float]:
    session, times = Session(client=client), [time.perf_counter()]
    for page in range(CALLS):
        session.check(call := Call("get_orders", {"page": page}))
        session.screen(call.id, result)
        times.append(time.perf_counter())
    return [later - sooner for sooner, later in pairwise(times)]


def measure(client: Client, rounds: int) -> None:
    print(f"Medians of {rounds * CALLS} steps, in ms. The target is under {TARGET_MS} ms added.")
    print(f"{'Case':<14}{'Bytes':>7}{'Mode':>7}{'Without':>9}{'With':>9}{'Added':>9}{'Guard':>9}{'P10':>9}")
    for name, (records, earlier) in CASES.items():
        note = "The parcel left the depot on Monday and is due this week."
        result = json.dumps([{"order": n, "status": "shipped", "note": note} for n in range(records)])
        agents = [Agent(result, []), Agent(result, [GuardMiddleware(client=client)])]
        for mode in ("sync", "async"):
            samples: list[list[float]] = [[], [], []]
            for turn in range(rounds + 1):
                for index in (0, 1) if turn % 2 else (1, 0):
                    samples[index] += agents[index].steps(earlier, mode == "async")
                samples[2] += requests_alone(client, result)
            # The first round warms up.
            plain, guarded, alone = (statistics.median(times[CALLS:]) * 1000 for times in samples)
            quick = [statistics.quantiles(times[CALLS:], n=10)[0] * 1000 for times in samples]
            figures = "".join(f"{ms:>9.2f}" for ms in (plain, guarded, guarded - plain, alone, quick[1] - quick[0]))
            print(f"{name:<14}{len(result):>7}{mode:>7}{figures}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20, help=f"runs of {CALLS} calls for each figure")
    rounds = parser.parse_args().rounds
    os.environ |= {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}
    binary = os.environ.get("CALLWARDEN_BIN") or Path(__file__).resolve().parents[2] / "target/release/callwarden"
    with tempfile.TemporaryDirectory() as home, subprocess.Popen([binary, "--home", home, "guard"]) as guard:
        try:
            client = Client(Path(home, "guard.sock"), token="")
            while not isinstance(Session(client=client).check(Call("get_orders")), Run):
                if guard.poll() is not None:
                    raise SystemExit("the guard did not start")
                time.sleep(0.05)
            measure(client, rounds)
        finally:
            guard.terminate()


if __name__ == "__main__":
    main()
