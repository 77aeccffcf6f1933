"""Reads signatures and annotations that may name things which exist only for a type checker.

Since Python 3.14 an annotation is evaluated when it is first read, and by default an unknown name then raises.
"""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

if sys.version_info >= (3, 14):
    import annotationlib

    def signature_of(function: Callable[..., Any]) -> inspect.Signature:
        return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)

    def annotations_of(owner: Any) -> Mapping[str, Any]:
        if not hasattr(owner, "__annotate__"):
            return getattr(owner, "__annotations__", {})
        return annotationlib.get_annotations(owner, format=annotationlib.Format.FORWARDREF)

else:

    def signature_of(function: Callable[..., Any]) -> inspect.Signature:
        return inspect.signature(function)

    def annotations_of(owner: Any) -> Mapping[str, Any]:
        return getattr(owner, "__annotations__", {})
