"""The hook's own reading of package metadata, against that of `importlib.metadata`."""

import shutil
from importlib import metadata

import pytest

from agent_hook.storage.installed import entry_points, metadata_files


def install(folder, name, adapters):
    (folder / name).mkdir(parents=True)
    (folder / name / "METADATA").write_text(f"Name: {name.partition('-')[0]}\n")
    (folder / name / "entry_points.txt").write_text(
        f"[before]\na = b\n\n[agent_hook.adapters]\n{adapters}\n[after]\nc=d"
    )


@pytest.mark.parametrize("is_zipped", [False, True])
def test_it_finds_what_the_standard_library_finds(tmp_path, monkeypatch, is_zipped):
    install(tmp_path / "later", "Loom.Kit-1.0.dist-info", "loom = old_adapter\nshadowed = too")
    install(tmp_path / "later", "weft-2.egg-info", "# warp = commented\n  weft.core=weft.adapter  \r")
    install(tmp_path / "first", "loom_kit-2.0.dist-info", "loom = new_adapter")
    later = str(tmp_path / "later")
    monkeypatch.syspath_prepend(shutil.make_archive(later, "zip", later) if is_zipped else later)
    monkeypatch.syspath_prepend(tmp_path / "first")
    found = entry_points("agent_hook.adapters")
    assert found == {each.name: each.value for each in metadata.entry_points(group="agent_hook.adapters")}
    assert (found["loom"], found["weft.core"]) == ("new_adapter", "weft.adapter") and "shadowed" not in found
    assert metadata_files("RECORD")["agdbg"].split() == metadata.distribution("agdbg").read_text("RECORD").split()
