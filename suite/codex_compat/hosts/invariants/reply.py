"""What the user is shown is the turn's own final answer, and a turn that did not complete is no success."""

from collections.abc import Iterator

from codex_compat.hosts.record import Record, Turn
from codex_compat.hosts.steps import Step, markers_of
from codex_compat.results.failures import Failure, failure


def check(record: Record, step: Step) -> Iterator[Failure]:
    if not (step.starts and step.outcome and step.ok):
        return
    turn, reply = Turn(record, step), step.outcome.text
    if turn.status != "completed":
        if not turn.final_answers:
            said = "The host reported success for a turn that Codex did not complete."
            arrived = f"Codex's turn is {turn.status or 'unfinished'}; the user got: {reply}"
            yield failure("failure-hidden", said, place="a turn", arrived=arrived)
        return
    # A heartbeat's answer is not shown as a reply.
    if step.kind == "heartbeat":
        return
    answers, shown = (
        [str(it.item.get("text", "")).strip() for it in turn.heard_answers],
        set(markers_of(reply)),
    )
    sent = " | ".join(answers)
    own = {*step.markers, *(marker for it in turn.events if it.item for marker in it.markers)}
    echoed = {marker for it in turn.events if it.item.get("type") == "userMessage" for marker in it.markers}
    earlier = (record.said_in(step.chat) - own) | (echoed - set(step.markers) - set(markers_of(sent)))

    def wrong(place: str, said: str) -> Failure:
        return failure("reply-wrong", said, place=place, sent=sent, arrived=reply)

    if shown & (record.strangers(step)[1] - own):
        said = "The reply holds a part of another conversation."
        yield failure("conversations-mixed", said, place="the reply", sent=sent, arrived=reply)
    elif shown & earlier and not step.beside:
        yield wrong("another turn's answer", "The reply holds a part of an earlier turn.")
    elif answers and answers[-1] not in reply:
        if shown & turn.commentary:
            yield wrong("commentary", "The reply is the turn's commentary, and not its final answer.")
        else:
            yield wrong("the final answer", "The reply lacks the turn's final answer, or a part of it.")
    elif any(answer not in reply for answer in answers):
        yield wrong("one of several final answers", "Of several final answers, the reply has only the last.")
    elif any(markers_of(reply).count(it) > markers_of(sent).count(it) for it in markers_of(sent)):
        said = "The reply has the final answer twice."
        yield failure(
            "reply-wrong", said, place="a repeated answer", severity="minor", sent=sent, arrived=reply
        )
    elif answers and shown & turn.commentary:
        said = "The reply has the turn's commentary beside its final answer."
        yield failure("reply-wrong", said, place="commentary", severity="minor", sent=sent, arrived=reply)
