"""Checking between scenarios that a gateway is fit to be judged again."""

from codex_compat.clients import wire
from codex_compat.clients.scripted import message, request_body
from codex_compat.deadlines import deadline
from codex_compat.gateways.gateway import route_of
from codex_compat.subjects.subject import Subject


async def answers_a_turn(subject: Subject) -> bool:
    route = route_of(subject)
    body = request_body(
        route.model, "00000000-0000-4000-8000-000000000000", [message("user", "Are you there?")]
    )
    async with deadline(subject.profile.deadline_seconds, "The gateway did not answer"):
        return (
            await wire.request(subject.sandbox, f"{route.base_url}/responses", route.all_headers, body)
        ).completed
