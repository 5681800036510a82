"""Separate real builds, in which the compiler is answered without any of mlgoscope's code."""

import os
import shlex
import shutil
import struct
import sys
from pathlib import Path

from tests.support import run, written
from tests.toolchain.projects import script, stored_bytes


def always_inlining(folder):
    """LLVM's options. The channel need not be two pipes, so its answers are a file of ones."""
    written(folder / "channel.in", struct.pack("q", 1) * 100_000)
    (folder / "channel.out").symlink_to(os.devnull)
    return ["-enable-ml-inliner=release", f"-inliner-interactive-channel-base={folder}/channel"]


def clang_with(folder, flags):
    """A compiler that a build can name in CC."""
    return script(folder / "cc", f'exec clang-22 -Qunused-arguments {shlex.join(flags)} "$@"')


def always_inlining_clang(folder):
    """It also tells lld, in a link with ThinLTO."""
    options = always_inlining(folder)
    compiling = shlex.join(word for option in options for word in ("-mllvm", option))
    linking = shlex.join(f"-Wl,-mllvm,{option}" for option in options)
    text = f"""case "$*" in *-fuse-ld=lld*) set -- "$@" {linking};; esac
        exec clang-22 -Qunused-arguments {compiling} "$@" """
    return script(folder / "cc", text)


def always_inlining_rustc(folder):
    options = shlex.join(f"-Cllvm-args={option}" for option in always_inlining(folder))
    return script(folder / "wrapper", f'exec "$@" {options}')


def first_slot_clang(folder):
    """It evicts the first slot that it may."""
    answering = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("first_slot.py"))])
    return script(folder / "cc", f'exec {answering} clang-22 "$@"')


def sizes_by_hand(source, folder, command, names, **variables):
    """The stored bytes of what the command leaves in a fresh copy."""
    shutil.copytree(source, folder, symlinks=True)
    run("sh", "-c", command, cwd=folder, env=os.environ | {"CC": "clang-22"} | variables)
    sizes = {name: stored_bytes(folder / name) for name in names}
    shutil.rmtree(folder)
    return sizes


def both_by_hand(source, folder, command, names, **deciding):
    """Each file's size plainly, and with these variables set."""
    plain = sizes_by_hand(source, folder, command, names)
    decided = sizes_by_hand(source, folder, command, names, **deciding)
    assert plain != decided
    return {name: (plain[name], decided[name]) for name in names}
