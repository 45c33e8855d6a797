"""This package offers trained models as Python objects, which `kibitz.load` returns."""

from kibitz.process import host_left_alone

with host_left_alone():
    from kibitz.inference import loading  # noqa: F401 (its imports, too, must leave no trace)
    from kibitz.inference.commenter import Commenter
    from kibitz.inference.replier import Replier

__all__ = ["Commenter", "Replier"]
