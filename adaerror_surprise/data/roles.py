"""What a column's name says about its role, and about the kind of feedback that it holds."""

import functools
import re
from collections.abc import Hashable, Iterable
from typing import NamedTuple

ROLES = ("user", "item", "rating", "timestamp", "event")


class Meaning(NamedTuple):
    role: str  # One of ROLES; "order" or "key" for the id of something else; or "other".
    rank: int  # Of two names for one role the lower wins, as "movie_id" does over "movie".
    kind: str | None


_USER = "(user|customer|client|member|visitor|reviewer|account|person)"
_MORE_USERS = "(cust|household|shopper|buyer|reader|listener|viewer|subscriber|student|rater)"
_ITEM = "(item|movie|film|product|book|artist|song|track|article|business|joke|game|anime)"
_MORE_ITEMS = "(prod|stock|course|video|recipe|hotel|restaurant|venue|podcast|listing|news|app)"
_KEY = "(ids?|no|nr|num|number|key|code|uuid|sku)"
_RATED = "(user|book|movie|item|star|review|product)?"
_COUNTED = "(play|view|pageview|click|listen|visit|purchase|download|stream|unit|interaction)"
_DEED = (
    "(order|purchase|invoice|transaction|trans|sale|click|visit|action|interaction|activity|"
    "checkin|ordered|purchased|bought|viewed|clicked|played|watched|listened|reviewed|occurred|sold)"
)
_WHEN = "(timestamp|time|date|datetime|ts|at|on)"
_UNIT = "(utc|ms|s|unix|epoch)?"

# Matched against a name's letters and digits in lower case. The first match holds.
_NAMES = [
    ("user", None, f"uid|{_USER}(id|uuid)|user"),
    ("user", None, f"{_USER}{_KEY}?"),
    ("user", None, f"{_USER}name"),
    ("user", None, f"{_MORE_USERS}({_KEY}|name)?"),
    ("user", None, f"session{_KEY}?"),
    ("item", None, f"iid|{_ITEM}(id|uuid)|item"),
    ("item", None, f"isbn|asin|sku|{_ITEM}{_KEY}?"),
    ("item", None, f"(sku|{_MORE_ITEMS}){_KEY}"),
    ("item", None, f"{_ITEM}name"),
    ("item", None, f"course|video|recipe|({_ITEM}|{_MORE_ITEMS})?title|{_MORE_ITEMS}name"),
    ("rating", "events", "eventweight"),
    ("rating", "ratings", f"{_RATED}ratings?"),
    ("rating", "ratings", "stars|overall|(is)?liked?"),
    ("rating", "counts", "(play)?count|plays|(order|item|product)?(quantity|qty)(sold|ordered)?"),
    ("rating", "counts", f"counts|cnt|clicked|(n|num|total)?{_COUNTED}s|{_COUNTED}(count|cnt)"),
    ("rating", None, "(review)?score|value|weight"),
    ("timestamp", None, f"(unix|review|event|rating)*timestamp{_UNIT}"),
    ("timestamp", None, "(unix|review|event|rating)*(time|date|datetime)|ts|ratedat"),
    (
        "timestamp",
        None,
        f"({_DEED}|event|rating|created)+({_WHEN}|dt){_UNIT}|(time|date|ts){_UNIT}|tdat",
    ),
    ("event", None, "(event|action|interaction|behaviou?r)(type|name)?"),
    ("event", None, "(transaction|order|activity)type"),
    ("event", None, "(transaction|order)status"),
    ("event", None, "type"),
    ("event", None, "status"),
    ("order", None, f"(order|invoice|transaction|basket|receipt|cart){_KEY}?"),
    ("key", None, "id"),
    (
        "other",
        None,
        r"index|row|.*(price|cost|revenue|year|category|genres?|country|city|brand|description|"
        r"date|timestamp)|age|gender|sex|month|week|day|hour|zip|(lat|long)itude|"
        r"(start|end|update|signup)time",
    ),
]
_LONGEST_NAME = 60
# Only word breaks tell "store_id" and "storeId" from "paid".
_LAST_WORD = re.compile(r"(?:[\W_](?i:id|no|code|key|at)|[a-z](?:Id|ID|No|Code|At))$")


def meaning_of(name: Hashable) -> Meaning | None:
    return _meaning_of(str(name).strip()[: 2 * _LONGEST_NAME])


@functools.lru_cache
def _meaning_of(text: str) -> Meaning | None:
    plain = _plain(text)
    if plain.isdecimal() or len(plain) > _LONGEST_NAME:  # Rows of data are asked about too.
        return None
    for rank, (role, kind, pattern) in enumerate(_NAMES):
        if re.fullmatch(pattern, plain):
            return Meaning(role, rank, kind)
    if found := _LAST_WORD.search(text):
        return Meaning("other" if found[0].lower().endswith("at") else "key", len(_NAMES), None)
    return None


def role_of(name: Hashable) -> str | None:
    meaning = meaning_of(name)
    return meaning and meaning.role


def count_roles(names: Iterable[Hashable]) -> int:
    return len(set(map(role_of, names)).intersection(ROLES))


def kind_of(name: Hashable) -> str | None:
    meaning = meaning_of(name)
    return meaning and meaning.kind


def is_title(name: Hashable) -> bool:
    pattern = f"({_ITEM}|{_MORE_ITEMS})?(title|name|description)"
    return re.fullmatch(pattern, _plain(name)) is not None


def _plain(name: Hashable) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())
