"""Gives freed memory back to the system. Otherwise glibc keeps the peak of an import or a query for good."""

import ctypes
import gc
import sys


def settle() -> None:
    """Takes what start-up made out of later collections, which keeps those quick."""
    gc.freeze()


def release() -> None:
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
