from pathlib import Path

from tests.running import verify


def test_a_gateway_that_rewrites_harmlessly_fails_nothing(tmp_path):
    run = verify(tmp_path, "--target", Path(__file__).with_name("rewriting.toml"))

    assert run.status == 0, run.output
    assert {result["verdict"] for result in run.results} == {"pass", "unsupported"}
    assert len(run.having("pass")) >= 170
