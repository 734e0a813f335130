"""Copying NumPy arrays. The copy of a large one lies in a file, to save memory."""

from __future__ import annotations

import mmap
import os
from typing import Any

from fxdraw.capture.isolation.storages import Storages


def copy_array(array: Any, storages: Storages) -> Any:
    """Copy an array at once, since nothing announces a write to one."""
    import numpy as np

    if not array.flags.writeable:
        return array
    is_plain = type(array) in (np.ndarray, np.memmap) and not array.dtype.hasobject
    if not is_plain or storages.affords_copy(array.nbytes):
        return array.copy(order="K")
    if (mapped := _mapped_again(array)) is not None:
        return mapped
    order: Any = "F" if array.flags.f_contiguous else "C"
    content = storages.spill.copy_of(array.ravel(order).view(np.uint8).data)
    return np.ndarray(array.shape, array.dtype, content, order=order)


def _mapped_again(array: Any) -> Any:
    """Map an array's file again, copy-on-write. Return None if it has no file."""
    import numpy as np

    whole: Any = array.base if isinstance(array.base, np.memmap) else array
    is_shared_with_file = isinstance(whole.base, mmap.mmap) and getattr(whole, "mode", "c") != "c"
    if not is_shared_with_file or not os.path.exists(whole.filename or ""):
        return None
    content = np.memmap(whole.filename, np.uint8, "c", whole.offset, whole.nbytes)
    start = array.ctypes.data - whole.ctypes.data
    return np.ndarray(array.shape, array.dtype, content, start, array.strides).view(type(array))
