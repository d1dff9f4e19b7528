from importlib import import_module

from hypothesis import given, settings
from hypothesis import strategies as st


def test_the_examples_do_not_depend_on_which_modules_were_imported(tmp_path, monkeypatch):
    def examples():
        drawn = []

        @settings(derandomize=True, database=None, deadline=None, max_examples=200)
        @given(st.integers())
        def draw(number):
            drawn.append(number)

        draw()
        return drawn

    before = examples()
    (tmp_path / "many_constants.py").write_text(f"NUMBERS = {list(range(70_000, 70_500))}")
    monkeypatch.syspath_prepend(tmp_path)
    import_module("many_constants")
    assert examples() == before
