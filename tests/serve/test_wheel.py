import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

from kibitz.serve.player import STATIC

ROOT = Path(__file__).parents[2]


def test_the_wheel_carries_the_whole_page(tmp_path):
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    built_before = shutil.ignore_patterns("__pycache__", "*.egg-info")  # which lists files too
    for name in ("plugins", "user_dir"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=built_before)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)
    [wheel] = (tmp_path / "dist").iterdir()
    with ZipFile(wheel) as archive:
        for file in STATIC.iterdir():
            assert archive.read(f"kibitz/serve/static/{file.name}") == file.read_bytes()
