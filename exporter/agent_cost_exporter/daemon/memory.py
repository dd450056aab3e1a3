"""Gives freed memory back to the system. Otherwise glibc keeps the peak of an import or a query for good."""

import ctypes
import sys


def release() -> None:
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
