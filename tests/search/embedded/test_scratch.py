import os
import subprocess

from dropscout.search.embedded import scratch


def test_only_what_a_dead_run_left_is_cleared(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "_root", lambda: tmp_path)
    abandoned, unrelated = tmp_path / "ds_abandoned", tmp_path / "ds_of_another_program"
    abandoned.mkdir()
    unrelated.mkdir()
    (abandoned / scratch.MARK).touch()
    with subprocess.Popen(["true"]) as ended:
        stale = tmp_path / f".report.md.{ended.pid}.partial"
    written = tmp_path / f".report.md.{os.getpid()}.partial"
    stale.touch()
    written.touch()
    with (
        scratch.scratch_folder() as in_use,
        subprocess.Popen(["sleep", "60"], env=os.environ | {"HOME": str(abandoned)}) as orphan,
    ):
        scratch.clear_leftovers(tmp_path)
        assert orphan.wait() < 0
        assert set(tmp_path.iterdir()) == {in_use, unrelated, written}
