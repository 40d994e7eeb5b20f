"""Builds every kernel in ext/ as a module of hpcdiff._ext."""

import os
import platform
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

# A kernel in ext/vectorised/ is compiled once per instruction set; hpcdiff._ext picks at run time.
VECTOR_PATHS = {"portable": []}
if platform.machine() == "x86_64":
    VECTOR_PATHS["avx2"] = ["-mavx2", "-mfma"]
    VECTOR_PATHS["avx512"] = ["-mavx2", "-mfma", "-mavx512f", "-mavx512dq", "-mavx512vl"]

CHECKED = os.environ.get("HPCDIFF_BOUNDS_CHECKS") == "1"
HEADERS = [str(path) for path in Path("ext").glob("*.h")]


def extension(name: str, source: Path, flags: list[str]) -> Extension:
    return Extension(
        f"hpcdiff._ext.{name}",
        [str(source)],
        include_dirs=["ext"],
        depends=HEADERS,
        extra_compile_args=["-O3", "-g0", "-fno-math-errno", *flags],
    )


def extensions() -> list[Extension]:
    found = [extension(source.stem, source, []) for source in sorted(Path("ext").glob("*.pyx"))]
    for source in sorted(Path("ext/vectorised").glob("*.pxi")):
        for path, flags in VECTOR_PATHS.items():
            stub = Path("build/stubs") / f"{source.stem}_{path}.pyx"
            if not stub.exists():
                stub.parent.mkdir(parents=True, exist_ok=True)
                stub.write_text(f'include "../../{source}"\n')
            found.append(extension(stub.stem, stub, flags))
    return found


class BuildWithOptionalOpenMP(build_ext):
    def has_openmp(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <omp.h>\nint main(void) { return !omp_get_max_threads(); }")
            try:
                objects = self.compiler.compile([str(probe)], folder, extra_postargs=["-fopenmp"])
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=["-fopenmp"])
            except (CompileError, LinkError):
                return False
        return True

    def build_extensions(self) -> None:
        if self.has_openmp():
            for module in self.extensions:
                module.extra_compile_args.append("-fopenmp")
                module.extra_link_args.append("-fopenmp")
        self.parallel = self.parallel or min(os.cpu_count() or 1, 8)
        super().build_extensions()


def compiled(modules: list[Extension]) -> list[Extension]:
    directives = {
        "language_level": 3,
        "boundscheck": CHECKED,
        "initializedcheck": CHECKED,
        "wraparound": False,
        "cdivision": True,
    }
    return cythonize(
        modules, build_dir="build/cython", include_path=["ext"], compiler_directives=directives
    )


if __name__ == "__main__":
    setup(ext_modules=compiled(extensions()), cmdclass={"build_ext": BuildWithOptionalOpenMP})
