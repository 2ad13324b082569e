from pathlib import Path

import pytest

from tests.support.service import eventually


def test_memories_are_in_the_sandbox_and_are_written_back(api):
    store = api.store({"/a.md": "one\n", "/deep/b.md": "two\n"})
    agent, root = api.session(store), store.root
    assert agent.bash(f"cat {root}/a.md {root}/deep/b.md") == "one\ntwo"
    assert not Path(root).exists()
    agent.call("write", file_path=f"{root}/c.md", content="three\n")
    agent.call("edit", file_path=f"{root}/a.md", old_string="one", new_string="1")
    assert store.memories == {"/a.md": "1\n", "/deep/b.md": "two\n", "/c.md": "three\n"}
    agent.bash(f"cd {root}; mv deep/b.md b.md; echo more >> c.md")
    assert store.memories == {"/a.md": "1\n", "/b.md": "two\n", "/c.md": "three\nmore\n"}

    wiped = agent.call("bash", command=f"cd /workspace; rm -r {root}")
    assert "restored, and not deleted" in wiped.notes
    assert agent.bash(f"ls {root}").split() == ["a.md", "b.md", "c.md"]

    large = agent.call("write", file_path=f"{root}/large.md", content="x" * 102_401)
    assert large.failed
    assert "at most 102400 bytes" in large.notes
    assert agent.bash("cat unsaved-memory/*/*/large.md | wc -c") == "102401"
    assert store.memories.keys() == {"/a.md", "/b.md", "/c.md"}


def test_a_read_only_store_stays_so(api):
    store = api.store({"/rules.md": "be kind\n"})
    agent, path = api.session(read_only=[store]), f"{store.root}/rules.md"
    for result in (
        agent.call("write", file_path=path, content="x"),
        agent.call("edit", file_path=path, old_string="kind", new_string="x"),
    ):
        assert result.failed
        assert "read-only" in result.text
    assert "Permission denied" in agent.call("bash", command=f"echo x > {path}").text
    forced = agent.call("bash", command=f"chmod -R u+w {store.root}; echo x | tee {path} {path}2")
    assert "this change is undone" in forced.notes
    assert agent.bash(f"cat {store.root}/*") == "be kind"
    assert store.memories == {"/rules.md": "be kind\n"}


def test_two_sessions_share_a_store(api):
    store = api.store({"/log.md": "start\n"})
    first, second, path = api.session(store), api.session(store), f"{store.root}/log.md"
    for agent, call in [(each, each.begin("read", file_path=path)) for each in (first, second)]:
        assert agent.result(call).text == "start\n"

    first.bash(f"echo first >> {path}")
    assert "merged" in second.call("bash", command=f"echo second >> {path}").notes
    assert first.call("read", file_path=path).text == "start\nfirst\nsecond\n"

    blind = second.call("write", file_path=path, content="all mine\n")
    assert "another session has changed it" in blind.text

    first.bash(f"sed -i s/start/A/ {path}")
    assert "same lines" in second.call("bash", command=f"sed -i s/start/B/ {path}").notes
    assert second.bash(f"head -qn1 {path} unsaved-memory/*/*/log.md") == "A\nB"
    assert store.memories == {"/log.md": "A\nfirst\nsecond\n"}


@pytest.mark.slow
def test_what_a_store_missed_is_sent_again_or_kept(api):
    store = api.store()
    agent = api.session(store)
    agent.bash("true")
    store.is_down = True
    assert agent.call("write", file_path=f"{store.root}/a.md", content="a").failed
    store.is_down = False
    agent.bash("true")
    assert store.memories == {"/a.md": "a"}

    store.is_down = True
    assert "not saved yet" in agent.call("bash", command=f"echo b > {store.root}/b.md").notes
    agent.end_turn()
    agent.wait_until_let_go()
    store.is_down = False
    assert agent.bash("cat unsaved-memory/*/*/b.md") == "b"


def test_a_background_write_is_saved_before_the_session_is_let_go(api, client):
    store = api.store()
    agent = api.session(store)
    sandbox = client.sandboxes.get(agent.bash("echo $TWOLANE_SANDBOX_ID"))
    sandbox.run(f"echo late > {store.root}/late.md")
    agent.terminate()
    agent.wait_until_let_go()
    assert store.memories == {"/late.md": "late\n"}
    eventually(lambda: not client.sandboxes.list(labels={"anthropic_session": agent.id}))


def test_a_session_is_not_served_without_its_memories(api):
    agent = api.session(api.store(), has_token=False)
    agent.begin("bash", command="true")
    agent.wait_until_let_go()
    assert not [each for each in agent.events if each["type"] == "user.tool_result"]
