"""A turn runs under its conversation's present instructions and speed, and with that speed's compaction limit."""

from collections.abc import Iterator

from codex_compat.hosts.invariants.threads import subscribed
from codex_compat.hosts.record import Record, Turn
from codex_compat.hosts.steps import Step
from codex_compat.results.failures import Failure, failure
from codex_compat_upstream.reading import object_in

ULTRAFAST_CAP = 260_000
LIMIT_KEY = "model_auto_compact_token_limit"
_TIERS = {"standard": (None, "default", "auto"), "fast": ("priority",)}
_SPEEDS = {"priority": "fast", "fast": "fast", "ultrafast": "ultrafast"}


def check(record: Record, step: Step) -> Iterator[Failure]:
    turn = Turn(record, step)
    if step.kind == "side question" or not (step.starts and turn.requests) or step.beside:
        return
    yield from _instructions(turn, [it for it in step.earlier if it.kind == "instructions"])
    if speeds := [it.text for it in step.earlier if it.kind == "speed" and it.ok]:
        # A host may run heartbeats at a speed of their own, and the limit then follows that one.
        own = _speed_asked_for(turn) if step.kind == "heartbeat" else None
        yield from _speed(turn, own or speeds[-1])


def _speed_asked_for(turn: Turn) -> str | None:
    """Codex keeps the tier that a thread was given last, and tells the provider only one that the model has."""
    for request in reversed(turn.record.tap.seen("thread/start", "thread/resume", "turn/start")):
        if request.at <= turn.step.starts[-1].at and "serviceTier" in request.params:
            reply = turn.record.reply_to(request)
            if turn.thread in (request.thread, reply and reply.subscribed):
                return _SPEEDS.get(str(request.params["serviceTier"]), "standard")
    return None


def _instructions(turn: Turn, given: list[Step]) -> Iterator[Failure]:
    """Codex keeps earlier instructions in the thread, so it is enough that the present ones come last."""
    ever = {marker for step in given for marker in step.markers}
    for request in turn.requests if given else ():
        present = given[-1].markers
        plain = (entry for entry in request.context.entries if entry.kind != "compaction")
        seen = [marker for entry in plain for marker in entry.markers if marker in ever]
        sent, arrived = " ".join(present) or "none", " ".join(seen) or "none"
        if present and (not set(present) <= set(seen) or seen[-1] not in present):
            place = "after a compaction" if request.context.of_kind("compaction") else "after a change"
            said = "The model works under other instructions than the conversation's present ones."
            yield failure("instructions-stale", said, place=place, sent=sent, arrived=arrived)
        elif seen and not given[-1].text and not _revoked(turn, given[-1]):
            said = "The model is still sent instructions that were removed."
            yield failure(
                "instructions-stale",
                said,
                place="after their removal",
                sent=sent,
                arrived=arrived,
                severity="major",
            )


def _revoked(turn: Turn, removal: Step) -> bool:
    """Nothing takes instructions out of a thread, so a host may instead tell the model that they are void."""
    return bool(turn.record.tap.seen("thread/inject_items", thread=turn.thread, after=removal.began))


def _speed(turn: Turn, speed: str) -> Iterator[Failure]:
    record, tier = turn.record, turn.requests[0].body.get("service_tier")
    if tier not in _TIERS.get(speed, (tier,)):
        said = f"A turn at {speed} speed asked for another tier."
        yield failure("speed-wrong", said, place=speed, sent=speed, arrived=tier or "no tier")
    # Codex ignores the config of a resume while the thread has a subscriber.
    reply = subscribed(record, turn.step.starts[-1].at).get(turn.thread)
    requests = record.tap.seen("thread/start", "thread/resume", "thread/fork")
    if not (request := next((it for it in requests if reply and record.reply_to(it) is reply), None)):
        return
    configured = turn.step.setup.native_token_limit
    limit = object_in(request.params.get("config")).get(LIMIT_KEY) or configured
    if speed == "ultrafast" and limit != (wanted := min(configured or ULTRAFAST_CAP, ULTRAFAST_CAP)):
        said = "An Ultrafast turn ran with another compaction limit than the cap, or a lower configured one."
        yield failure("limit-wrong", said, place="at Ultrafast", sent=wanted, arrived=limit or "Codex's own")
    elif speed != "ultrafast" and limit == ULTRAFAST_CAP != configured:
        said = "The Ultrafast cap applied at another speed."
        yield failure(
            "limit-wrong", said, place="at another speed", sent=configured or "Codex's own", arrived=limit
        )
