import pytest

from tests.support.managed_agents import Work
from tests.support.service import eventually


def sandboxes_of(client, agent):
    return [each.id for each in client.sandboxes.list(labels={"anthropic_session": agent.id})]


def running(client, agent, command):
    """Begins a call, and returns once its command is under way."""
    sandbox = client.sandboxes.get(agent.bash("echo $TWOLANE_SANDBOX_ID"))
    call = agent.begin("bash", command=f"touch /tmp/begun; {command}")
    sandbox.run("until [ -e /tmp/begun ]; do sleep 0.02; done; rm /tmp/begun")
    return call, sandbox


def test_two_sessions_run_at_once_each_in_its_own_workspace(api, client):
    first, second = api.session(), api.session()
    waits = "echo first > who; until [ -e /tmp/go ]; do sleep 0.02; done; cat who"
    call, sandbox = running(client, first, waits)
    assert second.bash("ls; echo second > who; cat who") == "second"
    sandbox.run("touch /tmp/go")
    assert first.result(call).text == "first"


def test_skills_and_files_outlast_an_idle_spell(api, client):
    skill = api.skill("greet", {"SKILL.md": "Run it.", "bin/run": "#!/bin/sh\necho hello"})
    agent = api.session(skills=[skill])
    assert agent.call("read", file_path="/workspace/skills/greet/SKILL.md").text == "Run it."
    agent.bash("echo kept | tee a.txt /tmp/a.txt")
    agent.end_turn()
    agent.wait_until_let_go()
    assert sandboxes_of(client, agent) == []
    assert agent.bash("skills/greet/bin/run; cat a.txt; test ! -e /tmp/a.txt") == "hello\nkept"


@pytest.mark.slow
def test_each_thread_has_its_own_shell(api):
    agent = api.session(threads=True)
    agent.bash("who=primary")
    assert agent.bash("echo ${who-nobody}; who=other", thread="sthr_1") == "nobody"
    assert agent.bash("echo $who") == "primary"
    assert agent.bash("echo $who", thread="sthr_1") == "other"


def test_a_lost_lease_ends_the_call_and_leaves_it_to_the_next_holder(api, client):
    agent = api.session(lease_s=6)
    call, sandbox = running(client, agent, "[ -e once ] && echo again || { touch once; sleep 99; }")
    sandbox.run("until [ -e once ]; do sleep 0.02; done")
    lost = agent.lose_lease()
    eventually(lambda: not sandboxes_of(client, agent))
    agent.queue()
    assert agent.result(call).text == "again"
    assert lost.stops == 0


@pytest.mark.slow
def test_a_lost_sandbox_is_replaced_and_the_agent_is_told(api, client):
    store = api.store({"/m.md": "memory\n"})
    agent = api.session(store)
    client.sandboxes.get(agent.bash("echo file > a.txt; echo $TWOLANE_SANDBOX_ID")).kill()
    result = agent.call("bash", command=f"cat a.txt {store.root}/m.md")
    assert result.text == "file\nmemory"
    assert "The sandbox was lost" in result.notes


def test_work_that_is_no_session_is_stopped(api):
    with api.changing():
        work = Work(None, None)
        api.work[work.id] = work
    assert api.until(lambda: work.stops) == 1


@pytest.mark.slow
def test_a_restart_carries_on_and_a_signal_ends_cleanly(bare_api, start_worker, client):
    store = bare_api.store()
    agent, worker = bare_api.session(store), start_worker()
    old = agent.bash(f"echo file > a; echo memory > {store.root}/m; echo $TWOLANE_SANDBOX_ID")
    worker.kill()
    worker.wait()
    agent.lose_lease()

    worker = start_worker("--max-sessions", "1")
    assert agent.bash(f"cat a {store.root}/m") == "file\nmemory"
    assert old not in sandboxes_of(client, agent)

    waiting = bare_api.session()
    waiting.queue()
    call, _ = running(client, agent, "sleep 99")
    worker.terminate()
    assert worker.wait() == 0
    assert "was stopped" in agent.result(call).text
    assert (agent.work.state, waiting.work.state) == ("stopped", "queued")
    assert sandboxes_of(client, agent) == []
