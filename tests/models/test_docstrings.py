import doctest

import pytest

import dropscout


@pytest.mark.parametrize("name", ["Study", "apply", "find_sites"])
def test_the_example_in_a_docstring_runs(name):
    text = getattr(dropscout, name).__doc__
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    results = doctest.DocTestRunner().run(example)
    assert results.attempted and not results.failed
