import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]


def _pins(file):
    return dict(line.split("==") for line in (ROOT / file).read_text().splitlines() if not line.startswith("#"))


def test_ci_pins_each_dependency_at_its_declared_lower_bound():
    """If not, run .ci/pin-oldest.sh, and raise any bound that it could not reach."""
    anywhere, on_windows = _pins(".ci/constraints-oldest.txt"), _pins(".ci/envs/wine.txt")
    for declared in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        (bound,) = (each.version for each in declared.specifier if each.operator == ">=")
        pins = on_windows if declared.marker else anywhere
        assert Version(pins[declared.name]) == Version(bound), declared.name
