from tests.support.claude import response, tool
from tests.support.sessions import analysed, dollars, subagent


def shape(world):
    return [(node.id, node.origin.parent, node.depth, node.origin.type) for node in analysed(world).tree]


def test_each_agent_is_followed_by_its_subagents_in_order_of_time(world):
    world.write(response(0, 1))
    subagent(world, "a", response(30, 2), kind="Plan")
    subagent(world, "b", response(10, 3))
    subagent(world, "c", response(40, 4), parent="b")
    assert shape(world) == [
        ("main", None, 0, None),
        ("b", "main", 1, "Explore"),
        ("c", "b", 2, "Explore"),
        ("a", "main", 1, "Plan"),
    ]
    assert [dollars(node.amount.usd) for node in analysed(world).tree] == [1, 3, 4, 2]


def test_the_call_that_spawned_a_subagent_gives_its_parent_and_type(world):
    world.write(tool(0, "Agent", {"subagent_type": "Review"}, result={"agentId": "a"}))
    subagent(world, "a", response(1), parent=None, kind=None)
    assert shape(world)[1] == ("a", "main", 1, "Review")


def test_a_parent_that_no_record_names_stays_unknown(world):
    world.write(response(0), response(5, agent="a"))
    assert shape(world) == [("main", None, 0, None), ("a", None, 0, None)]
    assert "? unknown a" in world.invoke("session", "s1").stdout


def test_a_parent_whose_transcript_is_missing_still_has_its_place(world):
    subagent(world, "a", response(1), parent="lost")
    assert shape(world) == [("main", None, 0, None), ("lost", None, 0, None), ("a", "lost", 1, "Explore")]


def test_parents_that_make_a_circle_lose_no_spend(world):
    for name, parent in ("ab", "ba", "cc"):
        subagent(world, name, response(1), parent=parent)
    analysis = analysed(world)
    assert sorted(node.id for node in analysis.tree) == ["a", "b", "c", "main"]
    assert dollars(analysis.segments_total.usd) == 3
    assert [row.subagent for row in analysis.savings.skipped] == ["c"]


def test_another_session_with_the_same_subagent_id_stays_apart(world):
    subagent(world, "a", response(1, 2))
    subagent(world, "a", response(1, 7), session="s2", kind="Plan")
    assert [(node.origin.type, dollars(node.amount.usd)) for node in analysed(world).tree[1:]] == [
        ("Explore", 2)
    ]
