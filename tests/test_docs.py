import re

import pytest
from conftest import ROOT, load_examples

from dbmine.tasks.registry import TASKS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [
        pytest.param(block, id=f"{page.stem} {number}")
        for page in PAGES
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


def test_every_setting_is_documented():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [setting.name for task in TASKS for setting in task.settings if f"`{setting.name}`" not in text] == []
