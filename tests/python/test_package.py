"""The installed package, its example, and the programs in the docs."""

import importlib.metadata
import re
import runpy
import sys
from pathlib import Path

import conjure
import pytest

CHECKOUT = Path(__file__).resolve().parents[2]


def test_it_is_an_installed_wheel_with_types():
    folder = Path(conjure.__file__).parent
    assert not folder.is_relative_to(CHECKOUT / "include")
    assert (folder / "py.typed").exists()
    assert conjure.__version__ == importlib.metadata.version("conjure")
    assert all(getattr(conjure, name).__doc__ for name in conjure.__all__)


def test_the_stub_has_the_modules_names():
    stub = Path(conjure.__file__).with_name("_core.pyi").read_text()
    declared = set(re.findall(r"^(?: *def |class |(?=\w+:))([A-Za-z]\w*)", stub, re.MULTILINE))
    assert declared == {name for name in dir(conjure._core) + dir(conjure._core.Engine) if not name.startswith("_")}


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_programs_in_the_docs(page, capsys):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (CHECKOUT / page).read_text(encoding="utf-8"), re.DOTALL):
        exec(block, names)
    assert "<Result: converged" in capsys.readouterr().out


def test_the_topology_optimisation(tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    picture = tmp_path / "bridge.png"
    monkeypatch.setattr(sys, "argv", ["topology.py", "-height", "12", "-steps", "15", "-o", str(picture)])
    runpy.run_path(str(CHECKOUT / "examples" / "topology.py"), run_name="__main__")
    compliances = [float(found) for found in re.findall(r"compliance ([\d.e+]+)", capsys.readouterr().out)]
    assert len(compliances) == 15 and compliances[-1] < compliances[0] / 2
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_the_example(tmp_path, monkeypatch, capsys):
    pytest.importorskip("skfem")
    pytest.importorskip("matplotlib")
    picture = tmp_path / "heat.png"
    monkeypatch.setattr(sys, "argv", ["finite_elements.py", "-refine", "4", "-o", str(picture)])
    runpy.run_path(str(CHECKOUT / "examples" / "finite_elements.py"), run_name="__main__")
    assert capsys.readouterr().out.count("<Result: converged") == 2
    assert picture.read_bytes().startswith(b"\x89PNG")
