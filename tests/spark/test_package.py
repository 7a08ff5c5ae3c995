"""What the wheel carries besides the Spark module."""

import subprocess
from pathlib import Path

import rdbforge


def test_the_package_is_typed():
    assert (Path(rdbforge.__file__).parent / "py.typed").exists()


def test_the_program_writes_its_man_pages_and_completions(tmp_path):
    subprocess.run([rdbforge.binary(), "manual", tmp_path], check=True)
    assert "shard\\-by" in (tmp_path / "man/man1/rdbforge-build.1").read_text()
    assert not list(tmp_path.glob("man/man1/*spark*"))
    complete = "source bash-completion/completions/rdbforge.bash; COMP_WORDS=(rdbforge $1) COMP_CWORD=1"
    complete += '; _rdbforge rdbforge $1 rdbforge; echo "${COMPREPLY[@]}"'
    assert subprocess.check_output(["bash", "-c", complete, "-", "es"], cwd=tmp_path) == b"estimate\n"
    assert (tmp_path / "zsh/site-functions/_rdbforge").exists()
    assert (tmp_path / "fish/vendor_completions.d/rdbforge.fish").exists()
