"""Running one notebook through papermill."""

import logging
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
import papermill
import zmq
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from ids_core._utils.files import atomic_path
from ids_core.lab.folders import NOTEBOOK_VARIABLE

PROGRESS_BAR = re.compile(r"\r([^\r\n]*\[\d[\d:]*[<,][^\r\n]*?\]| *)|\x1b\[A")


class NotebookFailed(Exception):
    """A cell raised an exception, or the kernel died. The message has no traceback."""


class _ThisPython(AsyncKernelManager):
    """Starts kernels with this Python, even if the user has installed another as "python3"."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)
        if zmq.has("curve"):  # without it, even "auto" is an error
            self.transport_encryption = "auto"


@contextmanager
def shared_kernel() -> Iterator[AsyncKernelManager]:
    """A kernel for several calls of `execute`, so that the libraries are imported only once."""
    kernel = _ThisPython(kernel_name=NATIVE_KERNEL_NAME)
    try:
        yield kernel
    finally:
        if kernel.has_kernel:
            run_sync(kernel.shutdown_kernel)(now=True)


def _reset(kernel: AsyncKernelManager, source: str) -> None:
    """Delete the variables and the history that the last notebook left, and name the next one."""
    client = kernel.blocking_client()
    client.start_channels()
    naming = f"import os; os.environ[{NOTEBOOK_VARIABLE!r}] = {source!r}"
    client.execute_interactive(f"{naming}; get_ipython().reset(new_session=True)", silent=True)
    client.stop_channels()


def execute(
    source: Path,
    target: Path,
    parameters: Mapping[str, Any] | None = None,
    *,
    progress: bool = True,
    kernel: AsyncKernelManager | None = None,
) -> NotebookNode:
    """Run `source` and write the result to `target`. If a cell fails, `target` shows which."""
    logging.getLogger("papermill").setLevel(logging.ERROR)
    os.environ[NOTEBOOK_VARIABLE] = str(source.resolve())
    if kernel is not None and kernel.has_kernel:
        _reset(kernel, os.environ[NOTEBOOK_VARIABLE])
    with atomic_path(target) as temporary:
        try:
            notebook = papermill.execute_notebook(
                # Papermill reads braces in a path as a template.
                *(str(path).replace("{", "{{").replace("}", "}}") for path in (source, temporary)),
                parameters=dict(parameters or {}),
                kernel_name=NATIVE_KERNEL_NAME,
                kernel_manager_class=_ThisPython,
                km=kernel,
                extra_arguments=["--IPKernelApp.log_level=CRITICAL"],  # its shutdown can be noisy
                progress_bar=False,
                request_save_on_cell_execute=False,
                stderr_file=sys.stderr if progress else None,
            )
        except papermill.PapermillExecutionError as error:
            temporary.replace(target)
            raise NotebookFailed(f"{error.ename}: {error.evalue}") from None
        except DeadKernelError:
            raise NotebookFailed("Python was stopped, most likely for lack of memory.") from None
        nbformat.write(strip_run_details(notebook), temporary)
    return notebook


def strip_run_details(notebook: NotebookNode) -> NotebookNode:
    """Remove papermill's times and paths, and progress bars. Warnings are kept."""
    notebook.metadata.pop("papermill", None)
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
        if cell.cell_type == "code":
            errors = [output for output in cell.outputs if output.get("name") == "stderr"]
            cell.outputs = [output for output in cell.outputs if output not in errors]
            if text := PROGRESS_BAR.sub("", "".join(output.text for output in errors)).strip():
                cell.outputs.append(nbformat.v4.new_output("stream", name="stderr", text=text))
    return notebook
