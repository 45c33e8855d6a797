from kibitz.bench.serving import measure_serving


def test_the_command_serves_a_crowd_with_no_error(demo):
    figures = measure_serving(demo.checkpoint, seconds=0.6)
    alone, crowd = figures["one_client"], figures["crowd"]
    assert 0 < alone["p50_ms"] <= alone["p95_ms"]
    assert list(crowd["statuses"]) == ["200"] and crowd["statuses"]["200"] >= crowd["clients"]
    assert min(crowd["megabytes"].values()) > 100
