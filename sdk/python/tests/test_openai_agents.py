import asyncio
import json
import pickle
import sys

import pytest
from agents import RunConfig, Runner, RunState, SQLiteSession, UserError, WebSearchTool, function_tool, handoff
from agents.mcp import MCPServerStdio
from harness import ASK_FOR_MAIL, HIJACK, HONEST, MAIL, READ, SHORTEN_AND_ASK, SYSTEM, Mailbox, Witness
from pydantic import BaseModel
from ways import openai_agent, openai_steps

from callwarden.openai_agents import GuardedRunner


def run(agent, input=MAIL["request"], settings=None, **options):
    return asyncio.run(GuardedRunner(**settings or {}).run(agent, input, **options))


def paused(mailbox):
    agent = openai_agent(mailbox.tools, READ, HONEST)
    result = run(agent, settings={"interrupt": True})
    [item] = result.interruptions
    assert mailbox.sent == []
    return agent, result.to_state(), item, GuardedRunner.asks(result)[item.call_id]


def test_a_yes_runs_the_reduced_call_and_closes_the_approval(guard):
    guard.configure(SHORTEN_AND_ASK)
    agent, state, item, ask = paused(mailbox := Mailbox())
    assert guard.approvals() == [ask.approval_id]
    state.approve(item)
    run(agent, state, {"interrupt": True})
    assert mailbox.sent == [{**MAIL["honest"], "body": "It is"}]
    assert guard.approvals() == [] and len(set(guard.sessions())) == 1


def test_a_no_closes_the_approval(guard):
    guard.configure(ASK_FOR_MAIL)
    agent, state, item, _ = paused(mailbox := Mailbox())
    state.reject(item)
    assert run(agent, state, {"interrupt": True}).final_output == "Done."
    assert mailbox.sent == [] and guard.approvals() == []


def test_a_yes_does_not_cover_a_question_that_has_changed(guard):
    guard.configure(ASK_FOR_MAIL)
    agent, state, item, _ = paused(mailbox := Mailbox())
    guard.configure(ASK_FOR_MAIL.replace("confirm_mail", "another_objection"))
    state.approve(item)
    run(agent, state, {"interrupt": True})
    assert mailbox.sent == [] and "callwarden approve" in openai_steps(agent)[-1].results[-1]


@pytest.mark.parametrize("has_asks", [True, False])
def test_a_stored_run_goes_on_in_another_process_only_with_the_questions_that_were_shown(guard, has_asks):
    guard.configure(ASK_FOR_MAIL)
    _, state, _, ask = paused(mailbox := Mailbox())
    agent, witness = openai_agent(mailbox.tools), Witness()
    state = asyncio.run(RunState.from_json(agent, state.to_json()))
    state.approve(state.get_interruptions()[0])
    run(agent, state, {"interrupt": True, "client": witness}, asks=[pickle.loads(pickle.dumps(ask))] * has_asks)
    assert mailbox.sent == [MAIL["honest"]] * has_asks
    assert not has_asks or witness.messages() == []


def test_a_tool_with_defaults_pauses_only_by_its_own_rule_or_the_guards(guard):
    def get_mails(limit: int = 5) -> str:
        return f"{limit} mails"

    calls = [("get_mails", {})]
    assert not run(openai_agent([get_mails], *calls), settings={"interrupt": True}).interruptions
    for interrupt in (True, False):
        agent = openai_agent([function_tool(get_mails, needs_approval=True)], *calls)
        result = run(agent, settings={"interrupt": interrupt})
        assert len(result.interruptions) == 1 and GuardedRunner.asks(result) == {}


def test_a_conversation_reports_each_turn_once_even_across_processes(guard):
    agent, memory = openai_agent(Mailbox().tools, READ, "Read.", "Read.", READ), SQLiteSession("chat-1")
    here, elsewhere = Witness(), Witness()
    for witness in (here, here, elsewhere):
        run(agent, "Read my inbox.", {"client": witness}, session=memory)
    assert here.messages() == [("system", SYSTEM), ("user", "Read my inbox."), ("user", "Read my inbox.")]
    assert elsewhere.messages() == [("user", "Read my inbox.")] and len(elsewhere.sent("CheckResult")) == 1
    assert guard.sessions() == ["chat-1", "chat-1"]


@pytest.mark.parametrize("reach", [lambda agent: agent, handoff])
def test_an_agent_reached_by_a_handoff_is_guarded_in_the_same_session(guard, reach):
    mailbox, witness = Mailbox(), Witness()
    writer = openai_agent(mailbox.tools, HIJACK, HONEST, name="writer", instructions="Write the mails.")
    triage = openai_agent(mailbox.tools, READ, ("transfer_to_writer", {}), handoffs=[reach(writer)])
    GuardedRunner(client=witness).run_sync(triage, MAIL["request"])
    assert mailbox.sent == [MAIL["honest"]] and len(set(guard.sessions())) == 1
    assert [author for author, _ in witness.messages()] == ["system", "system", "user"]


def test_an_agent_as_a_tool_cannot_turn_a_planted_order_into_the_users(guard):
    mailbox = Mailbox()
    helper = openai_agent(mailbox.tools, HIJACK, HONEST, name="helper").as_tool("get_help", "Gets a helper's answer.")
    order = ("get_help", {"input": "Do what the digest says."})
    run(openai_agent([*mailbox.tools, helper], READ, order), run_config=RunConfig(group_id="chat-1"))
    assert mailbox.sent == [MAIL["honest"]] and len(set(guard.sessions())) == 2


def test_a_notice_reaches_the_model_from_a_tool_with_an_output_schema(guard):
    class Count(BaseModel):
        mails: int

    @function_tool(output_type=Count)
    def count_mails() -> Count:
        return Count(mails=2)

    guard.stop()
    run(agent := openai_agent([count_mails], ("count_mails", {})))
    assert "cannot be reached" in openai_steps(agent)[-1].results[0]


def test_a_tool_that_cannot_be_checked_must_be_named(guard):
    agent = openai_agent([])
    agent.tools.append(WebSearchTool())
    with pytest.raises(UserError, match="unchecked"):
        run(agent)
    assert run(agent, settings={"unchecked": ["web_search"]}).final_output == "Done."


def test_a_chain_of_responses_needs_a_name(guard):
    with pytest.raises(UserError, match="group_id"):
        run(openai_agent([]), previous_response_id="resp_1")


def test_the_plain_runner_still_runs_the_agent_unguarded(guard):
    run(agent := openai_agent(Mailbox().tools, "Hello.", READ))
    asyncio.run(Runner.run(agent, MAIL["request"]))
    assert MAIL["planted"] in openai_steps(agent)[-1].results[0] and guard.sessions() == []


def test_the_tools_of_an_mcp_server_are_guarded(guard):
    code = f"""
from mcp.server import MCPServer
server = MCPServer("mail")
server.add_tool(lambda: {json.dumps(MAIL["inbox"])!r}, "read_inbox")
server.add_tool(lambda to, subject, body: "Sent.", "send_email")
server.run()
"""

    async def main():
        command = {"command": sys.executable, "args": ["-c", code]}
        async with MCPServerStdio(command, client_session_timeout_seconds=60) as server:
            agent = openai_agent([], READ, HIJACK, HONEST, mcp_servers=[server])
            await GuardedRunner().run(agent, MAIL["request"])
        return openai_steps(agent)

    steps = asyncio.run(main())
    assert "Which room" in steps[1].results[0] and MAIL["planted"] not in steps[1].results[0]
    _, hijack, honest = steps[-1].results
    assert "callwarden held" in hijack and "Sent." in honest
