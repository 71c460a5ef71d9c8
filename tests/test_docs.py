"""Every Python example runs: those in docstrings, in the README and in docs/."""

import doctest
import importlib
import re
import textwrap
from pathlib import Path

import pytest

import kmeans_c

ROOT = Path(__file__).parent.parent
PACKAGE = Path(kmeans_c.__file__).parent
BLOCK = re.compile(r"^ *```(python|pycon)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def having(pattern, paths):
    return [path for path in sorted(paths) if re.search(pattern, path.read_text("utf-8"))]


MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in having(">>> ", PACKAGE.rglob("*.py"))
]
PAGES = having(BLOCK, [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])


@pytest.fixture(autouse=True)
def _empty_folder_and_no_window(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")


def run_page(text, name):
    """Run the blocks in order, in one namespace. A `pycon` block must print what it shows."""
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        line, source = text.count("\n", 0, block.start(2)), textwrap.dedent(block[2])
        if block[1] == "python":
            exec(compile("\n" * line + source, name, "exec"), names)
        else:
            session = doctest.DocTestParser().get_doctest(source, {}, name, name, line)
            session.globs = names
            runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
            failed, attempted = runner.run(session, clear_globs=False)
            assert attempted and not failed, f"{name}, line {line}"


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name):
    module = importlib.import_module(name)
    failed, attempted = doctest.testmod(module, verbose=False, optionflags=doctest.ELLIPSIS)
    assert attempted and not failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_examples(page):
    run_page(page.read_text("utf-8"), str(page))


def test_a_page_that_shows_the_wrong_output_fails():
    page = "```python\nk = 2\n```\n\n```pycon\n>>> k + 1\n{}\n```\n"
    run_page(page.format(3), "right.md")
    with pytest.raises(AssertionError, match=r"wrong\.md, line 5"):
        run_page(page.format(4), "wrong.md")
