"""Each notebook runs from top to bottom, draws, and prints its answer."""

from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

import ptolab

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(ptolab.__file__).parents[1]))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    for variable in ("PTOLAB_CACHE_DIR", "IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    notebook = nbformat.read(path, as_version=4)
    # An empty JUPYTER_DATA_DIR leaves this interpreter's kernel, and no port is opened.
    kernels = AsyncKernelManager(transport="ipc", ip="kernel")
    NotebookClient(notebook, km=kernels, timeout=600).execute(cleanup_kc=True)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [output.text for output in outputs if "Warning" in output.get("text", "")]
    assert outputs[-1].name == "stdout" and "nan" not in outputs[-1].text.split()
