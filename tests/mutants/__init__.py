"""Mutants: the reference with one fault each, which the contracts must notice.

To add one, write a function in any file under `faults`, for a place from `edges` or `insides`:

    @mutant(on_request, {"WIRE.request-fields": "^lost store:"})
    def drops_store(request):
        request.body.pop("store")

Each case of the named contract must fail, and the pattern must match one of its failures, written as
"CODE PLACE: MESSAGE". Begin with the code and the place, since a message may be reworded. `cases="websocket"`
narrows the cases as `-k` does, and `profile=SHORT_DEADLINE` is for a fault that hangs. A failure while a
story is being set up begins with "premise ", and does not prove that the case's own claim can fail.

    pytest tests/mutants -k drops_store        runs that one, in a second or two; `-k streams/` runs a file
    pytest tests/mutants -k every_case         names the cases that have no mutant
    python -m tests.mutants.profiles --help    writes a mutant's profile, for a full report
"""
