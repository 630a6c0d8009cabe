import pytest

from dropscout import StudyError
from dropscout.search.embedded.sealing import sealed_ray, silenced_ray


def test_a_ray_that_cannot_be_sealed_is_not_started(tmp_path, monkeypatch):
    monkeypatch.delattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER")
    with pytest.raises(StudyError, match="off the network"), sealed_ray(tmp_path):
        pass


def test_rays_other_private_names_are_done_without(tmp_path, monkeypatch):
    monkeypatch.delattr("ray._private.worker._worker_logs_enabled")
    monkeypatch.delattr("ray._raylet.AuthenticationTokenLoader")
    with silenced_ray(), sealed_ray(tmp_path):
        assert (tmp_path / ".ray" / "auth_token").is_file()
