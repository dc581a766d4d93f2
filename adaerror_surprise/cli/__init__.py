"""The `adaerror` command."""

import os
import sys
import warnings
from collections.abc import Sequence

from .messages import say, with_flags
from .output import check_output
from .parser import build_parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 0 on success, 1 for bad data and 130 after Ctrl-C; a bad command line exits with 2."""
    options = build_parser().parse_args(arguments)
    try:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: say(
                f"note: {with_flags(str(message))}"
            )
            if "output" in options:
                check_output(options)
            options.run(options)
            sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, LookupError, MemoryError, ImportError) as error:
        say(f"adaerror: {with_flags(' '.join(str(error).split())) or type(error).__name__}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
