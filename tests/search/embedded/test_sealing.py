from pathlib import Path

import pytest

from dropscout import StudyError
from dropscout.search.embedded import embedded_ray, sealed_ray, silenced_ray
from dropscout.search.workers import Node


def test_a_ray_that_cannot_be_sealed_is_not_started(tmp_path, monkeypatch):
    monkeypatch.delattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER")
    with pytest.raises(StudyError, match="off the network"), sealed_ray(tmp_path):
        pass


def test_rays_other_private_names_are_done_without(tmp_path, monkeypatch):
    monkeypatch.delattr("ray._private.worker._worker_logs_enabled")
    monkeypatch.delattr("ray._raylet.AuthenticationTokenLoader")
    with silenced_ray(), sealed_ray(tmp_path):
        assert (tmp_path / ".ray" / "auth_token").is_file()


def test_a_start_that_fails_is_tried_again_and_leaves_nothing(monkeypatch):
    homes = []

    def time_out(*_, _temp_dir, **__):
        homes.append(Path(_temp_dir))
        raise Exception("The current node timed out during startup.")

    monkeypatch.setattr("ray.init", time_out)
    with pytest.raises(StudyError, match=r"3 attempts: .*timed out"), embedded_ray(Node(1, 0, 0)):
        pass
    assert [home.exists() for home in set(homes)] == [False] * 3
