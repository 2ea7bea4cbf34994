"""Gateways that lose what only the live procedure's story holds."""

import json
import re

from tests.mutants.edges import on_request
from tests.mutants.insides import after
from tests.mutants.model import mutant


@mutant(after("gateway.restore.Restorer.outgoing"), {})
def drops_the_labels_of_a_compacted_thread(body):
    return re.sub(rb"(BUILD|RELEASE)-\d+", b"", body)


@mutant(on_request, {})
def forgets_the_label_after_the_reopen(request):
    if b"Recap the release" in request.raw:
        request.body = json.loads(request.raw.replace(b"label is RELEASE", b"lost"))
