import pytest

from dropscout.models.ops import onednn, products


@pytest.fixture(params=[False, True], ids=["MKL", "oneDNN"])
def each_cpu_library(request, monkeypatch):
    monkeypatch.setattr(onednn, "is_faster", lambda: request.param)
    monkeypatch.setattr(products, "LEAST_MULTIPLICATIONS", 1)
