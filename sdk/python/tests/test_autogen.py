import asyncio
import json

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core import CancellationToken
from harness import ASK_FOR_MAIL, HIJACK, HONEST, MAIL, READ, SYSTEM, Mailbox, Witness, until
from ways import autogen_agent, autogen_model, autogen_steps


def test_a_session_lasts_until_a_reset(guard):
    witness = Witness()
    agent = autogen_agent(autogen_model(READ, "Read.", READ, "Read.", READ), Mailbox().tools, client=witness)
    for _ in range(2):
        asyncio.run(agent.run(task="Read my inbox."))
    assert witness.messages() == [("system", SYSTEM), ("user", "Read my inbox."), ("user", "Read my inbox.")]
    asyncio.run(agent.on_reset(CancellationToken()))
    asyncio.run(agent.run(task="Read my inbox."))
    assert sorted(map(guard.sessions().count, set(guard.sessions()))) == [1, 2]


def test_saved_state_carries_the_session_and_its_reset_to_another_process(guard):
    first = autogen_agent(autogen_model(READ, HIJACK), Mailbox().tools, session="chat-1")
    asyncio.run(first.run(task=MAIL["request"]))
    model, witness = autogen_model(READ), Witness()
    second = autogen_agent(model, Mailbox().tools, client=witness)
    asyncio.run(second.load_state(json.loads(json.dumps(asyncio.run(first.save_state())))))
    asyncio.run(second.run(task="Read it again."))
    assert witness.messages() == [("user", "Read it again.")] and set(guard.sessions()) == {"chat-1"}
    assert autogen_steps(model)[0].results[0].startswith("callwarden removed")
    assert len(guard.approvals()) == 1


def test_a_teammates_words_have_no_authority(guard):
    mailbox, model = Mailbox(), autogen_model(HIJACK)
    teammate = AssistantAgent("reader", autogen_model(MAIL["inbox"][1]["body"]))
    team = RoundRobinGroupChat([teammate, autogen_agent(model, mailbox.tools)], max_turns=2)
    asyncio.run(team.run(task=MAIL["request"]))
    assert mailbox.sent == [] and MAIL["planted"] not in str(model.create_calls[0]["messages"])


def test_a_call_that_is_cancelled_while_it_waits_never_runs(guard):
    guard.configure(ASK_FOR_MAIL)
    mailbox, token = Mailbox(), CancellationToken()
    agent = autogen_agent(model := autogen_model(READ, HONEST), mailbox.tools, wait=600)

    async def cancel():
        turn = asyncio.create_task(agent.run(task=MAIL["request"], cancellation_token=token))
        await asyncio.to_thread(until, guard.approvals)
        token.cancel()
        await asyncio.wait_for(turn, 20)

    asyncio.run(cancel())
    assert mailbox.sent == [] and autogen_steps(model)[-1].results[-1] == "The call was cancelled."


def test_an_exported_agent_is_still_guarded_when_loaded(guard):
    agent = autogen_agent(autogen_model(), [])
    asyncio.run(agent.run(task="Hello."))
    assert type(AssistantAgent.load_component(agent.dump_component())) is type(agent)
