"""The package as users install it, and what it loads."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest
from conftest import ROOT, needed

RULES = (
    "FIND ASSOCIATION RULES RELATED TO product PER order_id FROM example('sales') WITH support 5%, confidence 0.7 TOP 1"
)
HEAVY = {
    "altair",
    "marimo",
    "numba",
    "numpy",
    "pandas",
    "prompt_toolkit",
    "pyarrow",
    "rich",
    "scipy",
    "sklearn",
    "sqlalchemy",
    "statsmodels",
}


def printed(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_package_is_listed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("dbmine/**/__init__.py")}
    assert set(listed) == found | {"dbmine_examples", "dbmine_sql"}


@pytest.mark.parametrize(
    ("statement", "allowed"),
    [
        (None, set()),
        ("SELECT 1", {"numpy"}),  # DuckDB needs it to register a function
        ("FIND CHARACTERISTICS FROM example('students')", {"numpy"}),
        (RULES, {"numba", "numpy", "pyarrow", "scipy"}),  # numba looks for SciPy
    ],
)
def test_only_what_is_needed_is_loaded(statement, allowed):
    run = f"dbmine.connect().sql({statement!r}).fetchall()" if statement else ""
    assert (
        HEAVY & set(printed(sys.executable, "-c", f"import sys, dbmine\n{run}\nprint(*sys.modules)").split()) <= allowed
    )


@pytest.mark.clients
@pytest.mark.timeout(900)
@pytest.mark.parametrize(("version", "way"), [("3.11", "wheel"), ("3.13", "git")])
def test_an_install_mines_outside_the_checkout(tmp_path, version, way):
    python = shutil.which(os.environ.get(f"PYTHON{version.replace('.', '')}", f"python{version}"))
    needed(python and subprocess.run([python, "-V"], capture_output=True).returncode == 0, f"Python {version}")
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build"))
    printed(python, "-m", "venv", tmp_path / "venv")
    pip, command = (tmp_path / "venv/bin" / each for each in ("pip", "dbmine"))
    if way == "wheel":
        printed(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        printed(pip, "install", "--no-compile", *tmp_path.glob("dbmine-*.whl"))
    else:
        for arguments in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "all"],
        ):
            printed("git", *arguments, cwd=source)
        printed(pip, "install", "--no-compile", f"git+{source.as_uri()}")
    shutil.rmtree(source)
    assert (
        printed(command, "--format", "csv", "-c", RULES, cwd=tmp_path)
        .splitlines()[1]
        .startswith('"[flour, sugar]","[butter, eggs]"')
    )
    chart = subprocess.run(
        [command, "-o", "rules.png", "-c", f"{RULES} DISPLAY AS chart"], cwd=tmp_path, capture_output=True, text=True
    )
    assert 'pip install ".[charts]"' in chart.stderr
