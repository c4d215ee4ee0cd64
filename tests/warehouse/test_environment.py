"""A study respects its surroundings: git, the umask, its path, and a scheduler's allocation."""

import os
import stat
import subprocess
import sys

import pytest

from analytics import Study, UserError
from warehouse.atomic_write import write_atomically


def test_init_extends_existing_gitignore(tmp_path):
    (tmp_path / ".gitignore").write_text("*.Rhistory")
    for name in ("a.Rhistory", "notes/logs/a.txt", "logs/dbt.log", "saved_models/a.json"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    Study.init(tmp_path)
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    output = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], cwd=tmp_path, text=True)
    assert output.split() == [".gitignore", "dbt_project.yml", "notes/logs/a.txt", "packages.yml", "profiles.yml"]


def test_study_path_with_url_characters_is_refused(unbuilt_study, tmp_path):
    with pytest.raises(UserError, match="path contains #"):
        Study.init(tmp_path / "project #2" / "study")
    assert not list(tmp_path.iterdir())
    with pytest.raises(UserError, match=r"path contains \?"):
        Study(unbuilt_study.root.rename(tmp_path / "final?")).build()


def test_atomic_write_follows_umask_or_replaced_file(tmp_path):
    def write_with_mode(mode):
        with write_atomically(tmp_path / "a") as temporary_path:
            temporary_path.touch(mode)
        return stat.S_IMODE((tmp_path / "a").stat().st_mode)

    original_umask = os.umask(0o002)
    try:
        assert write_with_mode(0o600) == 0o664
        (tmp_path / "a").chmod(0o600)
        assert write_with_mode(0o666) == 0o600
    finally:
        os.umask(original_umask)


@pytest.mark.skipif(sys.platform != "linux", reason="DuckDB reads SLURM's variables only on Linux")
def test_default_memory_limit_is_half_of_slurm_allocation():
    script = "from warehouse.database import get_memory_limit; print(get_memory_limit())"
    environment = os.environ | {"SLURM_MEM_PER_NODE": "1000", "EPIMART_MEMORY_LIMIT": ""}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip() == "500MB"
