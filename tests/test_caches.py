"""Compiled code on disk, as other processes and locked-down installs meet it."""

import os
import subprocess
import sys

import pytest

KERNEL = """
from bandcast.jit import kernel
from toy.helper import scaled

@kernel()
def run(x):
    return scaled(x)
"""
HELPER = """
from numba import njit

@njit
def scaled(x):
    return x * {}
"""
RUN = "from toy.main import run; print([run(x) for x in {}], sum(run.stats.cache_hits.values()))"
NETWORK = """
import jax
from bandcast.learn.compiled import use_disk_cache

jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
use_disk_cache()
print(jax.jit(lambda x: 2 * x)(21))
"""


@pytest.fixture
def toy(tmp_path):
    """A package with one kernel, which calls a helper in another file."""
    folder = tmp_path / "toy"
    folder.mkdir()
    (folder / "main.py").write_text(KERNEL)
    (folder / "helper.py").write_text(HELPER.format(2))
    return folder


def at_once(folder, *programs):
    """What each program prints, with `folder` as its home."""
    kept = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    env = kept | {"HOME": str(folder / "home"), "PYTHONDONTWRITEBYTECODE": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    running = [
        subprocess.Popen([sys.executable, "-c", code], cwd=folder, env=env, **pipes) for code in programs
    ]
    return [process.communicate()[0].strip() for process in running]


def lock(path):
    path.write_text("")  # a file in a folder's place stops root too, which permissions do not


def test_two_processes_fill_the_users_cache_for_a_read_only_install(toy):
    lock(toy / "__pycache__")
    assert at_once(toy.parent, RUN.format([1]), RUN.format([1.5])) == ["[2] 0", "[3.0] 0"]
    assert at_once(toy.parent, RUN.format([1, 1.5])) == ["[2, 3.0] 2"]
    assert list((toy.parent / "home").rglob("*.nbi"))


def test_a_changed_helper_is_compiled_again(toy):
    assert at_once(toy.parent, RUN.format([1])) == ["[2] 0"]
    (toy / "helper.py").write_text(HELPER.format(3))
    assert at_once(toy.parent, RUN.format([1])) == ["[3] 0"]


def test_kernels_and_networks_run_with_nowhere_to_write(toy):
    lock(toy / "__pycache__")
    lock(toy.parent / "home")
    assert at_once(toy.parent, RUN.format([1]), NETWORK) == ["[2] 0", "42"]


def test_two_processes_share_compiled_networks(tmp_path):
    assert at_once(tmp_path, NETWORK, NETWORK) == ["42", "42"]
    assert list((tmp_path / "home").rglob("*-cache"))
