import pytest

from graphcast.cli.clusters import for_workers


@pytest.mark.parametrize("model", ["demo", "demo-wn2"])
def test_a_folder_does_not_replace_a_bundled_model_on_a_cluster(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / model).mkdir()
    assert for_workers(model, None, ("demo",), scheduler="a cluster")["model"] == model
