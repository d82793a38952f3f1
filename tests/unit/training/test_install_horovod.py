import pytest

from garf_spark.core.errors import GarfError
from garf_spark.training import install_horovod


@pytest.fixture
def pip_subcommands(tmp_path, monkeypatch):
    """Record the pip calls on a simulated machine with no Horovod, no compiler and an empty cache."""
    subcommands = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(install_horovod.shutil, "which", lambda *names, **options: None)
    monkeypatch.setattr(install_horovod.metadata, "distributions", lambda name: [])
    monkeypatch.setattr(
        install_horovod,
        "_run_pip",
        lambda log_directory, environment, subcommand, *arguments: subcommands.append(subcommand),
    )
    return subcommands


def test_compiler_is_required_only_without_cached_wheel(pip_subcommands, tmp_path):
    with pytest.raises(GarfError, match="needs a C\\+\\+ compiler"):
        install_horovod.ensure_horovod_installed()
    (next(tmp_path.glob("garf/*")) / "horovod.whl").touch()
    install_horovod.ensure_horovod_installed()
    assert pip_subcommands == ["install"]


def test_patches_depend_on_cuda_and_torch_version():
    def list_replacements(version, cuda):
        return {new_text for _, _, new_text in install_horovod.list_patches(version, cuda)}

    assert {"set(Pytorch_CUDA FALSE)", "CMAKE_CXX_STANDARD 20"} <= list_replacements("2.14.1+cpu", cuda=False)
    assert not {"set(Pytorch_CUDA FALSE)", "CMAKE_CXX_STANDARD 20"} & list_replacements("2.3.1", cuda=True)
