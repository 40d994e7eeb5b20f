"""Builds every kernel in ext/<subject>/ as the module hpcdiff._ext.<stem>.

A kernel is a .pyx file, or a .pxi file in the subject's vectorised/ folder. The latter is compiled
once per instruction set, and hpcdiff._ext picks at run time.
"""

import filecmp
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

VECTOR_PATHS = {"portable": []}
if platform.machine() == "x86_64":
    VECTOR_PATHS["avx2"] = ["-mavx2", "-mfma"]
    VECTOR_PATHS["avx512"] = ["-mavx2", "-mfma", "-mavx512f", "-mavx512dq", "-mavx512vl"]
    VECTOR_PATHS["avx512"].append("-mavx512bw")

CHECKED = os.environ.get("HPCDIFF_BOUNDS_CHECKS") == "1"
BUILD = Path("build", "checked" if CHECKED else "fast")
IN_PLACE = Path("hpcdiff/_ext", "checked" if CHECKED else "")
SUBJECTS = sorted(str(path) for path in Path("ext").iterdir() if path.is_dir())
# Checked prange loops draw false warnings from Cython's own error handling.
OPTIMISE = ["-O1", "-Wno-uninitialized", "-Wno-maybe-uninitialized"] if CHECKED else ["-O3"]
JOBS = min(os.process_cpu_count() or 1, 8)

# Cython's memoryview code outweighs most kernels, so it is compiled once, into this module.
SHARED = "hpcdiff._ext._cython"


def extension(name: str, source: Path, flags: list[str]) -> Extension:
    return Extension(
        f"hpcdiff._ext.{name}",
        [str(source)],
        include_dirs=SUBJECTS,
        # Cython adds only the headers that lie beside the file that names them.
        depends=["setup.py", *map(str, sorted(Path("ext/common").glob("*.h")))],
        extra_compile_args=[*OPTIMISE, "-g0", "-fno-math-errno", *flags],
    )


def kernels() -> list[Extension]:
    sources: dict[str, Path] = {}
    found = []

    def claim(name: str, source: Path) -> None:
        if sources.setdefault(name, source) != source:
            sys.exit(f"{sources[name]} and {source} share the name {name}; rename one")

    for source in sorted(Path("ext").glob("*/*.pyx")):
        claim(source.stem, source)
        found.append(extension(source.stem, source, []))
    for source in sorted(Path("ext").glob("*/vectorised/*.pxi")):
        for path, flags in VECTOR_PATHS.items():
            stub = BUILD / f"{source.stem}_{path}.pyx"
            claim(stub.stem, source)
            text = f'include "../../{source}"\n'
            if not stub.exists() or stub.read_text() != text:
                BUILD.mkdir(parents=True, exist_ok=True)
                stub.write_text(text)
            found.append(extension(stub.stem, stub, flags))
    # All subjects are on one search path, where a second file of a name would be hidden.
    for pattern in "*/*.pxd", "*/*.pxi", "*/*.h":
        for source in sorted(Path("ext").glob(pattern)):
            claim(source.name, source)
    return found


def translated() -> list[Extension]:
    shared = Extension(SHARED, ["_cython.c"], extra_compile_args=["-O1", "-g0"])
    return cythonize(
        [*kernels(), shared],
        build_dir=str(BUILD / "c"),
        include_path=SUBJECTS,
        nthreads=JOBS,
        shared_utility_qualified_name=SHARED,
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "show_performance_hints": not CHECKED,
        },
    )


class BuildKernels(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or JOBS
        self.build_temp = str(BUILD / "objects")
        if self.inplace:  # pip's own folder is temporary, so all would be compiled each time.
            self.build_lib = str(BUILD / "modules")
        else:  # setuptools' own folder may hold the other kind of build, or a stale one.
            self.force = True

    def has_openmp(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <omp.h>\nint main(void) { return !omp_get_max_threads(); }")
            try:
                objects = self.compiler.compile([str(probe)], folder, extra_postargs=["-fopenmp"])
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=["-fopenmp"])
            except (CompileError, LinkError):  # fmt: skip
                return False
        return True

    def build_extensions(self) -> None:
        if self.has_openmp():
            for module in self.extensions:
                module.extra_compile_args.append("-fopenmp")
                module.extra_link_args.append("-fopenmp")
        # The biggest go first, so that no core is left to finish one alone.
        self.extensions.sort(key=lambda module: -Path(module.sources[0]).stat().st_size)
        super().build_extensions()

    def copy_extensions_to_source(self) -> None:
        IN_PLACE.mkdir(exist_ok=True)
        for module in self.extensions:
            built = Path(self.build_lib, self.get_ext_filename(module.name))
            target = IN_PLACE / built.name
            if not (target.exists() and filecmp.cmp(built, target)):
                target.unlink(missing_ok=True)  # A running process may have it mapped.
                shutil.copy2(built, target)


if __name__ == "__main__":
    setup(ext_modules=translated(), cmdclass={"build_ext": BuildKernels})
