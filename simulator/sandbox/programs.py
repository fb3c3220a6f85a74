"""Finds the real programs that the sandbox runs: on PATH, or fetched once from conda-forge."""

import asyncio
import os
import platform
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from simulator.sandbox.errors import SandboxError


@dataclass(frozen=True)
class Bundle:
    """Packages that are installed together, in a folder of their own."""

    folder: str
    packages: tuple[str, ...]
    programs: tuple[str, ...]


BUNDLES = (
    Bundle(
        "kubernetes-1.34",
        ("kubernetes-server 1.34.*", "kubernetes-client 1.34.*", "etcd"),
        ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"),
    ),
    Bundle("prometheus", ("prometheus",), ("prometheus",)),
    Bundle("helm", ("kubernetes-helm",), ("helm",)),
    Bundle("llama.cpp", ("llama.cpp * cpu*",), ("llama-server",)),
)

WITHOUT_A_SANDBOX = "`unitscale simulate` runs the same decisions and needs no cluster."


def cache_directory() -> Path:
    """Where fetched programs are kept between runs."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "unitscale"


def require_linux() -> None:
    # Pods listen all over 127.0.0.0/8, which only Linux treats as local without setup.
    if platform.system() != "Linux":
        raise SandboxError(
            f"The sandbox needs Linux, and this is {platform.system()}. Run it in a Linux "
            f"virtual machine, a container or WSL. {WITHOUT_A_SANDBOX}"
        )


def find_program(name: str) -> Path:
    """The path of a program, fetching it first if it is neither on PATH nor in the cache."""
    if on_path := shutil.which(name):
        return Path(on_path)
    bundle = next((bundle for bundle in BUNDLES if name in bundle.programs), None)
    if bundle is None:
        raise SandboxError(f"{name} is not on PATH, and is not a program the sandbox can fetch.")
    prefix = cache_directory() / "programs" / bundle.folder
    if not (prefix / ".complete").exists():
        _fetch(bundle, prefix)
    return prefix / "bin" / name


def _fetch(bundle: Bundle, prefix: Path) -> None:
    require_linux()
    import fcntl

    programs = ", ".join(bundle.programs)
    if platform.machine() != "x86_64":
        raise SandboxError(
            f"{programs} can be fetched for x86_64 only, and this is {platform.machine()}. "
            f"Install them yourself and put them on PATH. {WITHOUT_A_SANDBOX}"
        )
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / f"{bundle.folder}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if (prefix / ".complete").exists():  # Another process fetched while we waited.
                return
            print(f"Fetching {programs} from conda-forge into {prefix} (once)", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(_install(bundle, prefix))
            (prefix / ".complete").touch()
    except Exception as error:  # rattler's errors share no base class.
        raise SandboxError(
            f"Could not fetch {programs} from conda-forge into {prefix}: {error}\n"
            "Try again, or install them yourself and put them on PATH."
        ) from error


async def _install(bundle: Bundle, prefix: Path) -> None:
    import rattler

    downloads = cache_directory() / "downloads"
    show_progress = sys.stderr.isatty()
    records = await rattler.solve(
        ["conda-forge"],
        bundle.packages,
        gateway=rattler.Gateway(cache_dir=downloads / "index", show_progress=show_progress),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Downloading {len(records)} packages, {megabytes:.0f} MB", file=sys.stderr)
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=show_progress)
