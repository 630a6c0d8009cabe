from dropscout.search.workers.messages import Checkpointed, Update


def test_an_update_is_cheap_for_tune_to_format():
    assert len(f"{[Update([Checkpointed(bytes(100_000))])]}") < 200
