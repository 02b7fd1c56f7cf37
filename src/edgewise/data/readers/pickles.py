"""Reading pickled arrays without running anything that the file names.

Even NumPy's own classes can be made to crash by a pickle's state. So the file only ever gets
inert stand-ins, and arrays are built from those afterwards, with checks.
"""

import pickle
from typing import Any

import numpy as np
import scipy.sparse

from edgewise.data.readers.files import File


class _Record:
    """What a pickle wanted to build."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def build(self) -> Any:
        raise ValueError("it does not hold an array")


class _Dtype(_Record):
    def build(self) -> np.dtype:
        dtype = np.dtype(str(self.arguments[0]))
        if dtype.kind not in "biuf":
            raise ValueError(f"it holds an array of {dtype}, not of numbers")
        return dtype.newbyteorder(self.state[1])


def _array(data: Any, dtype: _Dtype, shape: Any, order: Any) -> np.ndarray:
    raw = data.encode("latin1") if isinstance(data, str) else data
    return np.frombuffer(raw, dtype.build()).reshape(shape, order=order)


class _Array(_Record):
    def build(self) -> np.ndarray:
        _, shape, dtype, is_fortran, data = self.state
        return _array(data, dtype, shape, "F" if is_fortran else "C")


class _Buffer(_Record):
    def build(self) -> np.ndarray:
        return _array(*self.arguments)


class _Csr(_Record):
    def build(self) -> scipy.sparse.csr_array:
        data, indices, indptr = (self.state[name].build() for name in ("data", "indices", "indptr"))
        matrix = scipy.sparse.csr_array((data, indices, indptr), shape=self.state["_shape"])
        matrix.check_format(full_check=True)
        if (np.diff(indptr) < 0).any():  # which SciPy lets pass in a matrix without entries
            raise ValueError("indptr must not decrease")
        return matrix


# By top package and name, as the modules in between have moved over the years.
_STAND_INS: dict[tuple[str, str], Any] = {
    ("numpy", "_reconstruct"): _Array,
    ("numpy", "_frombuffer"): _Buffer,
    ("numpy", "ndarray"): _Record,
    ("numpy", "dtype"): _Dtype,
    ("numpy", "scalar"): lambda dtype, data: _array(data, dtype, (), "C").item(),
    ("scipy", "csr_matrix"): _Csr,
    ("scipy", "csr_array"): _Csr,
    ("collections", "defaultdict"): lambda *_: {},
    ("__builtin__", "list"): _Record,
    ("builtins", "list"): _Record,
    ("_codecs", "encode"): lambda text, _: text,
}


# The C unpickler would allocate whatever a damaged memo index asks for.
class _Unpickler(pickle._Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stand_in = _STAND_INS.get((module.partition(".")[0], name))
        if stand_in is None:
            raise ValueError(f"it asks for {f'{module}.{name}'!r}, and only arrays are allowed")
        return stand_in


def read_pickle(file: File) -> Any:
    """A NumPy array, a CSR matrix or plain Python containers."""
    with file.open() as stream:
        try:
            content = _Unpickler(stream, encoding="latin1").load()
            return content.build() if isinstance(content, _Record) else content
        except Exception as error:  # a damaged pickle can raise nearly anything
            cause = (
                error
                if isinstance(error, ValueError)
                else f"it is damaged or cut short ({error!r})"
            )
            raise ValueError(f"cannot read {str(file.path)!r}: {cause}") from error
