import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]


def test_ci_pins_each_dependency_at_its_declared_lower_bound():
    """If not, run .ci/pin-oldest.sh, and raise any bound that it could not reach."""
    lines = (ROOT / ".ci/constraints-oldest.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    for declared in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        (bound,) = (each.version for each in declared.specifier if each.operator == ">=")
        assert Version(pins[declared.name]) == Version(bound), declared.name
