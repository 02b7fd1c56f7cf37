"""What a module's result depends on besides its inputs, noted so that it can be put back."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn


class ModuleState:
    """Which object each attribute, parameter and buffer names. Values are not copied."""

    def __init__(self, modules: Iterable[nn.Module]) -> None:
        self.modules = list(modules)
        tables: list[Any] = [(vars(m), m._parameters, m._buffers) for m in self.modules]
        self._tables = [(table, dict(table)) for three in tables for table in three]

    def restore(self) -> None:
        for table, before in self._tables:
            table.update(before)

    @contextmanager
    def restored(self) -> Iterator[None]:
        present = ModuleState(self.modules)
        self.restore()
        try:
            yield
        finally:
            present.restore()
