"""Installs pinned outside tools on first use. Needs only the standard library.

Run as a script, it prints the path of the tests' Python environment, or of a separate one by name.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

INTEROP = Path(__file__).resolve().parents[1]
ROOT = INTEROP.parents[1]
TOOLS = Path(os.environ.get("TARN_TOOLS") or ROOT / ".tools").resolve()
SHARED = Path(os.environ.get("TARN_SHARED") or ROOT.parent / "shared")
REQUIREMENTS = INTEROP / "requirements"
MAVEN_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def shared_python_env() -> Path:
    """The environment that runs the tests. It holds every requirements/*.txt."""
    folder = TOOLS / f"python-{sys.version_info.major}.{sys.version_info.minor}"
    files = sorted(REQUIREMENTS.glob("*.txt"))
    stamps = {folder / f"installed-{file.stem}": file.read_text() for file in files}
    with _locked(folder):
        if not all(stamp.exists() and stamp.read_text() == pins for stamp, pins in stamps.items()):
            _pip_install(folder, files, f"--constraint={REQUIREMENTS / 'indirect.lock'}")
            for stamp, pins in stamps.items():
                stamp.write_text(pins)
    return folder


def python_env(name: str) -> Path:
    """An environment for requirements/separate/NAME.txt alone, for what is large or would conflict."""
    file = REQUIREMENTS / "separate" / f"{name}.txt"
    pins = f"{sys.version_info[:2]} {file.read_text()}"
    return install_once(name, pins, lambda folder: _pip_install(folder, [file]))


def jars(*coordinates: str, transitive: bool = True) -> Path:
    """A folder of jars from Maven Central, each named group:artifact:version[:classifier]."""
    names = ("groupId", "artifactId", "version", "classifier")
    exclusions = "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"
    dependencies = "".join(
        "<dependency>"
        + "".join(f"<{name}>{value}</{name}>" for name, value in zip(names, coordinate.split(":"), strict=False))
        + ("" if transitive else exclusions)
        + "</dependency>"
        for coordinate in coordinates
    )
    pom = (
        "<project><modelVersion>4.0.0</modelVersion><groupId>tarn</groupId><artifactId>jars</artifactId>"
        f"<version>1</version><dependencies>{dependencies}</dependencies></project>"
    )

    def install(folder: Path) -> None:
        (folder / "pom.xml").write_text(pom)
        _run("mvn", "-B", "-q", "-f", folder / "pom.xml", MAVEN_COPY, f"-DoutputDirectory={folder}")

    return install_once(coordinates[0].split(":")[1], pom, install)


def conda(*packages: str) -> Path:
    """The bin folder of conda-forge packages, each named name=version."""

    def install(folder: Path) -> None:
        _run("micromamba", "create", "-q", "-y", "-p", folder / "env", "-c", "conda-forge", *packages)

    return install_once("conda", " ".join(packages), install) / "env" / "bin"


def npm(*packages: str) -> Path:
    """The bin folder of npm packages, each named name@version."""

    def install(folder: Path) -> None:
        _run("npm", "install", "--no-audit", "--no-fund", "--prefix", folder, *packages)

    return install_once("npm", " ".join(packages), install) / "node_modules" / ".bin"


def install_once(name: str, pins: str, install: Callable[[Path], None]) -> Path:
    """Has install fill an empty folder, unless it already did for these pins."""
    folder = TOOLS / f"{name}-{hashlib.sha256(pins.encode()).hexdigest()[:12]}"
    stamp = folder / "installed"
    with _locked(folder):
        if not stamp.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            install(folder)
            stamp.touch()
    return folder


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    TOOLS.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _pip_install(folder: Path, files: list[Path], *flags: str) -> None:
    print(f"Installing {', '.join(file.name for file in files)} into {folder}", file=sys.stderr)
    if not (folder / "bin" / "pip").exists():
        _run(sys.executable, "-m", "venv", folder)
    _run(folder / "bin" / "pip", "install", "-q", "--no-compile", *flags, *(f"-r{file}" for file in files))


def _run(*command: str | Path) -> None:
    # Standard output is kept for the path that the script prints.
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=2)


if __name__ == "__main__":
    print(python_env(sys.argv[1]) if sys.argv[1:] else shared_python_env())
