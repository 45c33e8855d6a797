import json

from tests.commands import refusal, run


def test_every_job_runs_beside_its_baselines():
    found = json.loads(run("kibitz", "bench", "--tiny", "--seconds", 0, "--json").stdout)
    rates = {(r["model"], r["activity"], r["system"], r["precision"]): r for r in found["rows"]}
    for model in ("sotvae", "sarn"):
        for activity in ("training", "ranking", "generation"):
            fast, plain = (rates[model, activity, each, "fp32"] for each in ("kibitz", "plain"))
            assert fast["times_plain"] > 0 and plain["times_plain"] == 1
            assert fast["memory"] > 0 and fast["matrix_share"] > 0
            assert ("times_stock" in fast) == (model == "sotvae")


def test_an_unknown_job_is_refused():
    assert "choose from training" in refusal("kibitz", "bench", "--only", "sleeping")
