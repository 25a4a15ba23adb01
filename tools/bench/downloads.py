"""What the benchmark fetches or builds once, and keeps in the cache of the tests."""

import os
import platform
import shutil
from collections.abc import Callable
from pathlib import Path

from children import CPUS, ROOT, Failed, Skipped, output_of, require

CACHE = Path(os.environ.get("EBPROF_CACHE") or Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "ebprof"))
IS_ARM = platform.machine() == "aarch64"


def cached(name: str, fill: Callable[[Path], object]) -> Path:
    folder, partial = CACHE / name, CACHE / f"{name}.partial"
    if not folder.exists():
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        fill(partial)
        partial.rename(folder)
    return folder


def async_profiler() -> str:
    require("mvn", "jar")
    return output_of([str(ROOT / "tools/fetch-async-profiler")]).strip()


def earlier_ebprof(commit: str) -> str:
    def build(folder: Path) -> None:
        require("git")
        try:
            output_of(["git", "-C", str(ROOT), "archive", "-o", f"{folder}/source.tar", commit])
        except Failed as reason:
            raise Skipped(f"this checkout lacks commit {commit}") from reason
        output_of(["tar", "-C", str(folder), "-xf", f"{folder}/source.tar"])
        output_of(["make", "-C", str(folder), f"-j{len(CPUS)}", "BUILD=build"])

    return str(cached(f"ebprof-{commit}", build) / "build/ebprof")


def jdk_with_debug_files() -> tuple[Path, Path]:
    """Debian 12's OpenJDK 17, and the debug file of its libjvm.so."""
    require("readelf")
    system = f"{'arm64' if IS_ARM else 'amd64'}-bookworm"
    fetch = [str(ROOT / "tools/guest-files"), "packages", system, "openjdk-17-dbg", "openjdk-17-jdk-headless"]
    root = Path(output_of(fetch).strip())
    jdk = next(root.glob("usr/lib/jvm/java-17-*"))
    build_id = output_of(["readelf", "-n", f"{jdk}/lib/server/libjvm.so"]).split("Build ID:")[1].split()[0]
    return jdk, root / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"


def uncompressed(debug_file: Path) -> Path:
    """A copy with its DWARF as the compiler writes it, at the same place below a folder of its own."""
    place = debug_file.relative_to(debug_file.parents[2])

    def unpack(folder: Path) -> None:
        require("objcopy")
        (folder / place).parent.mkdir(parents=True)
        output_of(["objcopy", "--decompress-debug-sections", str(debug_file), str(folder / place)])

    return cached(f"uncompressed-{debug_file.stem}", unpack) / place
