"""Build and install Horovod for this interpreter's torch: python -m garf_spark.training.install_horovod"""

from __future__ import annotations

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections.abc import Mapping
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from garf_spark.core.error_reporting import exit_on_error
from garf_spark.core.errors import GarfError

INSTALL_COMMAND = "python -m garf_spark.training.install_horovod"
HOROVOD_VERSION = "0.28.1"
SOURCE_SHA256 = "92a43f5a94c43907a56805bad15f19700c62ffc83b7ca483f9e104e229f67ef0"
REQUIRED_PACKAGES = ("cffi", "cloudpickle", "packaging", "pip", "psutil", "setuptools")
Patch = tuple[str, str, str]  # the relative path, the text to replace, and the replacement


def ensure_horovod_installed() -> None:
    """Install the patched Horovod, unless the matching build or a third-party build is already installed."""
    cuda_compiler = find_cuda_compiler()
    patches = list_patches(metadata.version("torch"), has_cuda=cuda_compiler is not None)
    build_tag = _compute_build_tag(patches)
    installed_version = next((package.version for package in metadata.distributions(name="horovod")), None)
    if installed_version and (installed_version.endswith(build_tag) or "+garf" not in installed_version):
        return
    if missing := [name for name in REQUIRED_PACKAGES if not find_spec(name)]:
        raise GarfError(f"Horovod needs {missing[0]}. Run: pip install {' '.join(missing)}")
    cache_root = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    cache_directory = Path(cache_root, "garf", f"horovod-{build_tag}")
    cache_directory.mkdir(parents=True, exist_ok=True)
    if not any(cache_directory.glob("*.whl")):
        if not (shutil.which(os.environ.get("CXX", "c++")) and all(map(shutil.which, ("cmake", "make")))):
            raise GarfError(
                "Building Horovod needs a C++ compiler, CMake and make. "
                "Install them (Debian: apt install g++ cmake make python3-dev), or use --trainer torch."
            )
        backend = "NCCL" if cuda_compiler else "Gloo"
        print(f"Building Horovod for {backend}. This takes minutes; the wheel is cached.", file=sys.stderr)
        _build_wheel(cache_directory, patches, build_tag, cuda_compiler)
    wheel = next(cache_directory.glob("*.whl"))
    _run_pip(cache_directory, {}, "install", "--no-deps", "--force-reinstall", wheel)


def find_cuda_compiler() -> str | None:
    """Return the path of nvcc, if it exists and torch is built with CUDA."""
    cuda_home = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    compiler = shutil.which("nvcc", path=cuda_home / "bin") or shutil.which("nvcc")
    if compiler is None:
        return None
    import torch

    return compiler if torch.version.cuda else None


def list_patches(torch_version: str, has_cuda: bool) -> list[Patch]:
    """List the changes that Horovod's source needs for `torch_version`, with or without `has_cuda`."""
    cxx_standard = 20 if tuple(map(int, torch_version.split(".")[:2])) >= (2, 14) else 17
    bind_address = "'127.0.0.1' if os.environ.get('SPARK_LOCAL_IP') == '127.0.0.1' else ''"
    patches = [
        ("CMakeLists.txt", "CMAKE_CXX_STANDARD 14", "CMAKE_CXX_STANDARD 17"),
        ("horovod/torch/CMakeLists.txt", "CMAKE_CXX_STANDARD 14", f"CMAKE_CXX_STANDARD {cxx_standard}"),
        # GCC 14 and later reject a template that assigns to this constant.
        (
            "third_party/flatbuffers/include/flatbuffers/stl_emulation.h",
            "const size_type count_;",
            "size_type count_;",
        ),
        # Debug symbols account for much of the build time.
        ("setup.py", "else 'RelWithDebInfo'", "else 'Release'"),
        # Horovod's services listen on every interface, even if Spark binds only to loopback.
        ("horovod/runner/util/network.py", "import random", "import os\nimport random"),
        ("horovod/runner/util/network.py", "addr = ('', port)", f"addr = ({bind_address}, port)"),
    ]
    if has_cuda:
        return [*patches, ("horovod/common/ops/cuda/CMakeLists.txt", "STANDARD 11", "STANDARD 17")]
    cuda_detection = 'string(TOUPPER "${Pytorch_CUDA}" Pytorch_CUDA)'
    return [*patches, ("cmake/Modules/FindPytorch.cmake", cuda_detection, "set(Pytorch_CUDA FALSE)")]


def _compute_build_tag(patches: list[Patch]) -> str:
    """Hash everything that a wheel depends on into a local version label."""
    abi = (sysconfig.get_config_var("SOABI"), platform.libc_ver())
    return "garf" + hashlib.sha256(repr((patches, metadata.version("torch"), abi)).encode()).hexdigest()[:12]


def _build_wheel(
    cache_directory: Path, patches: list[Patch], build_tag: str, cuda_compiler: str | None
) -> None:
    with tempfile.TemporaryDirectory(dir=cache_directory) as temporary_directory:
        build_directory = Path(temporary_directory)
        # pip verifies the hash before it runs any of the package's code.
        requirements = build_directory / "requirements.txt"
        requirements.write_text(f"horovod=={HOROVOD_VERSION} --hash=sha256:{SOURCE_SHA256}")
        pip_options = ("--no-deps", "--no-build-isolation")
        download_options = ("--no-binary=horovod", "-r", requirements, "-d", build_directory)
        _run_pip(cache_directory, {}, "download", *pip_options, *download_options)
        with tarfile.open(build_directory / f"horovod-{HOROVOD_VERSION}.tar.gz") as archive:
            archive.extractall(build_directory)
        source = build_directory / f"horovod-{HOROVOD_VERSION}"
        for path, old_text, new_text in patches:
            (source / path).write_text(
                (source / path).read_text("utf-8").replace(old_text, new_text), "utf-8"
            )
        environment = {
            **{f"HOROVOD_WITH_{feature}": "1" for feature in ("PYTORCH", "GLOO")},
            **{f"HOROVOD_WITHOUT_{feature}": "1" for feature in ("MPI", "TENSORFLOW", "MXNET", "NVTX")},
            **(_prepare_nccl_environment(cuda_compiler, build_directory) if cuda_compiler else {}),
            "HOROVOD_LOCAL_VERSION": build_tag,
            "MAKEFLAGS": os.environ.get("MAKEFLAGS", f"-j{min(os.cpu_count() or 1, 4)}"),
            "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # CMake 4 rejects Gloo's older minimum
            # Horovod relies on headers that recent compilers no longer include transitively.
            "CXXFLAGS": f"{os.environ.get('CXXFLAGS', '')} -include cstdint -include string",
        }
        _run_pip(cache_directory, environment, "wheel", *pip_options, "--wheel-dir", build_directory, source)
        wheel = next(build_directory.glob("*.whl"))
        wheel.replace(cache_directory / wheel.name)


def _prepare_nccl_environment(cuda_compiler: str, build_directory: Path) -> dict[str, str]:
    """Link against the NCCL package of torch, if there is one: a process must not load two copies."""
    environment = {"HOROVOD_GPU_OPERATIONS": "NCCL", "HOROVOD_NCCL_LINK": "SHARED", "CUDACXX": cuda_compiler}
    package = Path(str(metadata.distribution("torch").locate_file("nvidia/nccl")))
    if (library := package / "lib" / "libnccl.so.2").exists():
        (build_directory / "libnccl.so").symlink_to(library)
        environment |= {
            "HOROVOD_NCCL_INCLUDE": str(package / "include"),
            "HOROVOD_NCCL_LIB": str(build_directory),
        }
    return environment


def _run_pip(
    log_directory: Path, environment: Mapping[str, str], subcommand: str, *arguments: str | Path
) -> None:
    command = [sys.executable, "-m", "pip", subcommand, *arguments]
    with (log_directory / "pip.log").open("w") as log:
        if subprocess.run(command, env={**os.environ, **environment}, stdout=log, stderr=log).returncode:
            raise GarfError(f"pip {subcommand} failed for Horovod. See {log.name}, or use --trainer torch.")


if __name__ == "__main__":
    with exit_on_error(debug=False):
        ensure_horovod_installed()
