"""This package decides which texts may not be shown, and says why."""

from kibitz.moderation.moderator import (
    CATEGORIES,
    SELF_HARM_NOTICE,
    Moderator,
    Reason,
    Verdict,
    speaks_of_self_harm,
)

__all__ = [
    "CATEGORIES",
    "SELF_HARM_NOTICE",
    "Moderator",
    "Reason",
    "Verdict",
    "speaks_of_self_harm",
]
