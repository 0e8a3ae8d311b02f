"""Where an array lives: a library and a device. Each library converts and allocates its own arrays, on its current stream."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np


@dataclasses.dataclass(frozen=True)
class Place:
    """NumPy's, which is the model for the others. A dtype is a name, like "float32"."""

    gpu: int | None = None

    @property
    def library(self) -> Any:
        return np

    @contextlib.contextmanager
    def current(self) -> Iterator[int]:
        """Makes the device current, and gives the caller's stream on it."""
        yield 0

    def flat(self, array: Any, dtype: str) -> Any:
        """The elements of one column after another. It copies only if it must."""
        return np.require(array.T, dtype, ["C", "A"]).reshape(-1)

    def empty(self, size: int, dtype: str) -> Any:
        return self.library.empty(size, dtype)

    def copy(self, array: Any) -> Any:
        """With its rows contiguous."""
        return array.copy(order="C")

    def equal(self, first: Any, second: Any) -> bool:
        return bool(self.library.array_equal(first, second))

    def on_host(self, array: Any) -> Any:
        """As NumPy's."""
        return array

    def from_host(self, array: Any) -> Any:
        with self.current():
            return self.library.asarray(array)


class CuPy(Place):
    @staticmethod
    def on_current_device() -> "CuPy":
        return CuPy(sys.modules["cupy"].cuda.runtime.getDevice())

    @property
    def library(self) -> Any:
        return sys.modules["cupy"]

    @contextlib.contextmanager
    def current(self) -> Iterator[int]:
        with self.library.cuda.Device(self.gpu):
            yield self.library.cuda.get_current_stream().ptr

    def flat(self, array: Any, dtype: str) -> Any:
        return self.library.ascontiguousarray(array.T, dtype).reshape(-1)

    def on_host(self, array: Any) -> Any:
        return array.get()


class Torch(Place):
    @property
    def library(self) -> Any:
        return sys.modules["torch"]

    @contextlib.contextmanager
    def current(self) -> Iterator[int]:
        if self.gpu is None:
            yield 0
            return
        with self.library.cuda.device(self.gpu):
            yield self.library.cuda.current_stream().cuda_stream

    def flat(self, array: Any, dtype: str) -> Any:
        # DLPack refuses a tensor that needs gradients, and loses a sign that is only a flag.
        return array.detach().resolve_neg().t().to(getattr(self.library, dtype)).contiguous().view(-1)

    def empty(self, size: int, dtype: str) -> Any:
        return self.library.empty(size, dtype=getattr(self.library, dtype), device="cpu" if self.gpu is None else f"cuda:{self.gpu}")

    def copy(self, array: Any) -> Any:
        return array.clone(memory_format=self.library.contiguous_format)

    def equal(self, first: Any, second: Any) -> bool:
        return bool(self.library.equal(first, second))

    def on_host(self, array: Any) -> Any:
        return array.cpu().numpy()

    def from_host(self, array: Any) -> Any:
        return self.library.asarray(array, device="cpu" if self.gpu is None else f"cuda:{self.gpu}")


def is_instance(value: object, module: str, name: str) -> bool:
    """It imports nothing: whoever has such a value has imported its library."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def place_of(array: Any, name: str) -> Place | None:
    """None if the array is of none of these libraries."""
    if isinstance(array, np.ndarray):
        return Place()
    if is_instance(array, "cupy", "ndarray"):
        return CuPy(array.device.id)
    if not is_instance(array, "torch", "Tensor"):
        return None
    if array.device.type not in ("cpu", "cuda"):
        raise TypeError(f"{name} is on the device {array.device}, but must be on the CPU or a CUDA device")
    return Torch(array.device.index if array.is_cuda else None)


def real_dtype(array: Any, name: str) -> str:
    """The name of its dtype, if that can be solved with."""
    dtype: str = getattr(array.dtype, "name", None) or str(array.dtype).removeprefix("torch.")
    if dtype.startswith("complex"):
        raise TypeError(f"{name} is {dtype}, but must be real; only b may be complex, and then x0 too")
    if not (is_narrow(dtype) or dtype.startswith(("float64", "int", "uint", "bool"))):
        raise TypeError(f"{name} has the dtype {dtype}, but must hold real numbers of at most 64 bits")
    return dtype


def too_small_for_single(array: Any) -> Any:
    """For each element, whether single precision would keep few of its digits, or none."""
    return (array != 0) & (abs(array) < float(np.finfo(np.float32).tiny))


def is_narrow(dtype: str) -> bool:
    """Whether it is a floating-point type that single precision holds."""
    return dtype in ("float32", "float16", "bfloat16")
