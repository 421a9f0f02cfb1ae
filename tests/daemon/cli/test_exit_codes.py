import os

import pytest

from tests.fakes.terminal import safeeval


@pytest.mark.parametrize("error", [MemoryError, RecursionError, EOFError, KeyError])
def test_a_crash_is_neither_a_pass_nor_a_regression(monkeypatch, error):
    def crash(*_):
        raise error

    monkeypatch.setattr("safeeval.suites.read_suite_file", crash)
    shown = safeeval("suite", "import", "own.csv", "--name", "own")
    assert shown.code == 3
    assert error.__name__ in shown.err


@pytest.mark.slow
@pytest.mark.parametrize(("arguments", "code"), [(["templates"], 0), (["clauses", "absent.md"], 2)])
def test_a_reader_that_leaves_early_does_not_change_the_exit_code(world, arguments, code):
    reading, writing = os.pipe()
    os.close(reading)
    process = world.start(*arguments, stdout=writing, stderr=writing)
    os.close(writing)
    assert process.wait() == code
