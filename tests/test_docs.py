import io
import re
import runpy
import shlex

import pytest
from click.testing import CliRunner
from conftest import ROOT, load_examples

import dbmine
from dbmine.cli.main import main
from dbmine.display.formats import write_table
from dbmine.tasks.registry import TASKS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
WITH_RESULTS = [ROOT / "README.md", ROOT / "docs/tutorial.md"]


def blocks(language):
    return [
        pytest.param(block, id=f"{page.stem} {number}")
        for page in PAGES
        if page not in WITH_RESULTS or language != "sql"
        for number, block in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
        )
    ]


@pytest.fixture(autouse=True)
def _in_the_root(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.mark.parametrize("block", blocks("sql"))
def test_statements_find_something(db, block):
    load_examples(db)
    assert db.sql(block).fetchall()


@pytest.mark.parametrize("block", blocks("python"))
def test_python_shows_rules(block, capfd):
    exec(block, {})
    assert "antecedent" in capfd.readouterr().out


@pytest.mark.parametrize("page", WITH_RESULTS, ids=lambda page: page.stem)
def test_results_are_as_shown(page):
    text = page.read_text(encoding="utf-8")
    shown = re.findall(r"```sql\n(.*?)```\n```result\n(.*?)```", text, re.DOTALL)
    assert len(shown) == text.count("```sql")
    with dbmine.connect() as db:
        for script, expected in shown:
            write_table(db.sql(script), out := io.StringIO())
            assert out.getvalue().splitlines()[:-1] == expected.splitlines()


@pytest.mark.parametrize("block", [each for each in blocks("sh") if each.id.startswith(("tutorial", "pictures"))])
def test_commands_draw(block, tmp_path):
    words = shlex.split(block)[1:]
    at = words.index("-o") + 1
    words[at] = path = str(tmp_path / words[at])
    assert CliRunner().invoke(main, words).exit_code == 0
    assert (tmp_path / path).stat().st_size > 10_000


def test_statements_for_other_tools_run(db):
    load_examples(db)
    statements = re.findall(r"(?m)^\|.*?\| `(.*?)` \|", (ROOT / "docs/coming-from.md").read_text(encoding="utf-8"))
    assert len(statements) > 25
    for statement in statements:
        result = db.sql(statement)
        assert statement.startswith("CREATE") or result.fetchall(), statement


def test_the_pages_of_the_tasks_are_current():
    written = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "docs/tasks").iterdir()}
    assert written == runpy.run_path(str(ROOT / "docs/make_pages.py"))["pages"]()


def test_links_lead_somewhere():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([^:)#]+)[#)]", page.read_text(encoding="utf-8"))
    ]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_every_setting_is_in_a_guide():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES if page.parent.name != "tasks")
    assert [setting.name for task in TASKS for setting in task.settings if f"`{setting.name}`" not in text] == []
