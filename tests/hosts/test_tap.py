import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codex_compat.deadlines import Overdue
from codex_compat.hosts.logbook import message_line
from codex_compat.hosts.tap import Fault, Tap, flow, stall


class Tapped:
    def __init__(self):
        self.tap, self.host_got, self.codex_got = Tap(seconds=0.01), [], []
        self.link = self.tap.open_link(self.host_got.append, self.codex_got.append, remote=False)

    def says(self, sender, **body):
        self.tap.carry(self.link, sender, json.dumps(body).encode())


def test_a_reply_is_named_after_its_request_though_both_sides_count_alike():
    wire = Tapped()
    wire.says("host", id=1, method="turn/interrupt", params={"threadId": "a"})
    wire.says("codex", id=1, method="item/tool/call", params={"threadId": "b"})
    wire.says("codex", id=1, result={})
    wire.says("host", id=1, result={})

    replies = wire.tap.seen("turn/interrupt reply", "item/tool/call reply")

    assert [(reply.sender, reply.thread) for reply in replies] == [("codex", "a"), ("host", "b")]


def test_withheld_messages_arrive_once_and_in_order_when_the_fault_is_lifted():
    wire = Tapped()
    fault = wire.tap.withhold("turn/completed", thread="a")
    for number, thread in enumerate("aba"):
        wire.says("codex", method="turn/completed", params={"threadId": thread, "n": number})

    fault.lift()
    wire.tap.lift_faults()

    assert [json.loads(raw)["params"]["n"] for raw in wire.host_got] == [1, 0, 2]


def test_a_stalled_message_holds_up_what_follows_it_in_that_direction_only():
    wire = Tapped()
    wire.tap.inject(Fault(lambda sent: sent.params["n"] == 1, "held up", stall))
    for number in range(3):
        wire.says("codex", method="item/started", params={"n": number})
    wire.says("host", method="initialized", params={"n": 3})
    assert (len(wire.host_got), len(wire.codex_got)) == (1, 1)

    flow(wire.link)

    assert [json.loads(raw)["params"]["n"] for raw in wire.host_got] == [0, 1, 2]


def test_a_refused_request_never_reaches_codex():
    wire = Tapped()
    wire.tap.refuse("thread/compact/start")

    wire.says("host", id="x", method="thread/compact/start", params={})

    assert wire.codex_got == []
    assert json.loads(wire.host_got[0]).keys() == {"id", "error"}
    assert "[refused by the tap]" in message_line(wire.tap.messages[0])


async def test_a_wait_names_what_never_came():
    with pytest.raises(Overdue, match="The tap saw no turn/interrupt"):
        await Tapped().tap.wait_for("turn/interrupt")


keys = st.sampled_from(["id", "method", "params", "threadId", "item", "type"])
values = st.recursive(
    st.none() | st.integers(0, 9) | st.text(), lambda inner: st.lists(inner) | st.dictionaries(keys, inner)
)


@given(st.binary() | values.map(lambda value: json.dumps(value).encode()))
def test_whatever_a_host_sends_is_passed_on_unchanged(line):
    wire = Tapped()

    wire.tap.carry(wire.link, "host", line)

    assert wire.codex_got == [line.rstrip(b"\r\n")]
    assert "#1 host" in message_line(wire.tap.messages[0])
