"""Faults in asking a provider for its models, and in what is made of the reply."""

from dataclasses import replace

from tests.mutants.edges import around_provider
from tests.mutants.insides import after, wrapping
from tests.mutants.model import mutant


@mutant(around_provider, {"MO01.limit-is-known-from-the-start": "^window-wrong the service's limit"})
def asks_for_models_without_client_version(request, send):
    if request.url.path.endswith("/models"):
        request.url = request.url.with_query(None)
    return send(request)


@mutant(
    after("gateway.models_dev.load"),
    {"MO01.compacts-before-input-limit": "^window-wrong models.dev's input limit"},
)
def ignores_the_input_limit(published):
    return {slug: replace(facts, input_limit=None) for slug, facts in published.items()}


@mutant(
    after("gateway.catalog._converses"),
    {"MO01.picker-offers-only-chat-models": "^catalog-wrong speech and embedding models"},
)
def offers_every_listed_model(converses):
    return True


@mutant(
    wrapping("gateway.gateway.Gateway.own_tag"), {"MO01.models-tag-matches-catalog": "^catalog-refetched"}
)
async def passes_on_the_providers_models_tag(own_tag, gateway, theirs):
    return theirs
