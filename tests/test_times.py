"""Reading a column of times."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adaerror_surprise import Ratings


def times_of(cells, **options):
    return Ratings.from_arrays(
        range(len(cells)), range(len(cells)), None, cells, **options
    ).timestamps


@pytest.mark.parametrize(
    ("first", "second", "hour"),
    [
        ("2024-02-01", "2024-02-13", 0),
        ("2024-02-01T01:00:00+01:00", "2024-02-13 00:00", 0),
        ("2024-02-01 10:00:00 UTC", "2024-02-13 10:00:00 UTC", 10),
        ("2024-02-01T10:00:00Z", "2024-02-13T05:00:00.000-0500", 10),
        ("2024-02-01 8:00 PM", "2024-02-13 8:00 PM", 20),
        ("2024/02/01", "2024/02/13", 0),
        ("01/02/2024", "13/02/2024", 0),
        ("01/02/24", "13/02/24", 0),
        ("01.02.24 8:00", "13.02.24 8:00", 8),
        ("01/02/2024 08:00 PM", "13/02/2024 08:00 PM", 20),
        ("2/1/2024", "2/13/2024 12:00:00 AM", 0),
        ("01.02.2024 00:00", "13.02.2024 00:00", 0),
        ("1 Feb 2024", "13 February 2024", 0),
        ("Feb 1st, 2024", "Feb 13th, 2024", 0),
        ("01-Feb-24", "13-Feb-24", 0),
        ("Thu Feb 01 11:00:00 +0100 2024", "Tue Feb 13 10:00:00 +0000 2024", 10),
    ],
)
def test_date_spellings(read, first, second, hour):
    expected = np.array(["2024-02-01", "2024-02-13"], "M8[h]") + np.timedelta64(hour, "h")
    for step in (1, -1):
        cells = [first, second][::step]
        from_file = read('user,item,date\na,b,"{}"\nc,d,"{}"\n'.format(*cells)).timestamps
        assert (from_file[::step] == expected).all()
        assert (times_of(cells)[::step] == expected).all()


def test_may_is_both_a_short_and_a_long_name():
    assert times_of(["25 May 2023", "1 Mar 2023"])[1] == np.datetime64("2023-03-01")


def test_ambiguous_dates_need_a_format(read):
    text = "a,b,1,01/02/2024\nc,d,2,03/02/2024\n"
    with pytest.raises(ValueError, match=r"Line 1 .*date_format="):
        read(text)
    assert read(text, date_format="%d/%m/%Y").timestamps[1] == np.datetime64("2024-02-03")
    assert read(text, timestamp=None).timestamps is None
    assert read("a,b,1,01022024\n", date_format="%d%m%Y").timestamps[0] == np.datetime64(
        "2024-02-01"
    )


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["13/02/24", "02/14/24"], "does not read like the others"),
        (["13.02.2024", "01/02/2024"], "Row 1 .*does not read like the others"),
        (["24/02/13", "24/02/01"], "order of the day, the month and the year"),
        (["2024-02-01 10:00 EST"], "does not read"),
        ([1_700_000_000, 1_700_000_000_000], "Row 0 .*one unit"),
        (["1700000000000", "1700000000"], "Row 1 .*one unit"),
        ([1.0, np.inf], "Row 1 .*infinite"),
        (["2024-02-01", None], "Row 1 .*no time"),
    ],
)
def test_times_that_cannot_be_ordered_are_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        times_of(cells)


def test_a_counter_may_run_through_every_size():
    assert times_of(cells := [10**n for n in range(14)]).tolist() == cells


@settings(max_examples=150)
@given(
    st.lists(st.integers(0, 700 * 1440), min_size=1, max_size=6),
    st.sampled_from(
        ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%y/%m/%d", "%d %b %Y", "%B %d, %Y"]
    ),
    st.sampled_from([" %H:%M", " %I:%M %p", "T%H:%M:%S"]),
)
def test_dates_are_right_or_refused(minutes, day, clock):
    times = pd.Timestamp("2023-01-01") + pd.to_timedelta(minutes, "min")
    try:
        outcome = (times_of(times.strftime(day + clock)) == times).all()
    except ValueError as error:
        outcome = "b" not in day.lower() and "date_format=" in str(error)
    assert outcome
