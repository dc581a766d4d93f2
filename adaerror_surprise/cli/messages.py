"""Notes and errors, in the command line's own terms."""

import re
import sys

# The library's messages name Python's arguments.
_NAMES = (
    "user|item|rating|timestamp|event|kind|sep|quote|sheet|title|decimal|encoding|"
    "duplicates|exclude|candidates|groups|time|at|method"
)
_FLAGS = {
    r"rating=None": "--no-ratings",
    r"timestamp=None": "--no-times",
    r"event=None": "--no-event-types",
    r"header=False": "--no-header",
    r"(header|dropna)=True( to Ratings.from_file or from_frame,)?": r"--\1",
    r"include_seen=True": "--include-seen",
    r"weights=\{'purchase[^}]*\}": "--weight purchase=1 --weight return=-1",
    r"weights=": "--weight",
    r"(date|item|user|per)_(format|features|group)\b=?": r"--\1-\2",
    r"(test|rating|serving)_(size|scale|only)\b=?": r"--\1-\2",
    r"features=": "--feature",
    r"by='(\w+)'": r"--by \1",
    r"signals=": "--set signals=",
    r"^n(_items)? (?=must|is)": "-n ",
    r"^random_state": "--seed",
    r"^n_splits": "--folds",
    r"^(threshold|method)(?= must)": r"--\1",
    r"use AdaErrorTopN\.": "give --task top-n.",
    r"\{item: rating\}\. For clicks, give": "--history ITEM=RATING. For clicks, train with",
    r"recommend_for": "--history",
    r"partial_fit|add_items": "An update",
    r"predict_std": "--std",
    r"load them as a Ratings with": "give",
    r"Index the frame by (\w+) id, as set_index does": r"Call the column of ids '\1'",
    r"Index it by item": "Call the column of ids 'item'",
    r"^groups": "--groups",
    r"Read both ids as text, with dtype=str": "Spell them alike",
    rf"({_NAMES})=(?=[ ,.]|$)": r"--\1",
    rf"({_NAMES})=": r"--\1 ",
}


def with_flags(message: str) -> str:
    for argument, flag in _FLAGS.items():
        message = re.sub(rf"(?<![-\w]){argument}", flag, message)
    return message


def say(message: str) -> None:
    print(message, file=sys.stderr)
