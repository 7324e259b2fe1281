"""What a user can mend."""

import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or settings. The message is one line that names the cause; the command prints it as it is."""


def warn_without_model(settings: Iterable[str], remedy: str = "llm=") -> None:
    """For settings that were given, but that only a language model would use."""
    for name in settings:
        warnings.warn(f"{name} is unused without a language model; name one with {remedy}", stacklevel=3)
