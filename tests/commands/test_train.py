from tests.support.launch import logged


def test_streams_alternate(german_run):
    assert {row["stream"] for row in logged(german_run)} == {"qa", "mlm"}
