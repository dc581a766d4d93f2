"""Notes and errors, in the command line's own terms."""

import re
import sys

# The readers' messages name Python's arguments.
_NAMES = (
    "user|item|rating|timestamp|event|kind|sep|quote|sheet|title|decimal|encoding|"
    "duplicates|exclude"
)
_FLAGS = {
    r"rating=None": "--no-ratings",
    r"timestamp=None": "--no-times",
    r"event=None": "--no-event-types",
    r"header=False": "--no-header",
    r"(header|dropna)=True( on loading,)?": r"--\1",
    r"include_seen=True": "--include-seen",
    r"weights=\{'purchase[^}]*\}": "--weight purchase=1 --weight return=-1",
    r"weights=": "--weight",
    r"date_format=": "--date-format",
    rf"({_NAMES})=(?=[ ,.]|$)": r"--\1",
    rf"({_NAMES})=": r"--\1 ",
}


def with_flags(message: str) -> str:
    for argument, flag in _FLAGS.items():
        message = re.sub(rf"(?<![-\w]){argument}", flag, message)
    return message


def say(message: str) -> None:
    print(message, file=sys.stderr)
