import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest

from adaerror_surprise import Ratings
from adaerror_surprise.data import files

ROWS = [("007", "NA", 4.0), ("7", "034545104X", 2.5), ("9007199254740993", "NA", 5.0)]
BODY = "007,NA,4\n7,034545104X,2.5\n9007199254740993,NA,5\n"
CLEAN = "user,item,rating\n" + BODY


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="ratings [1].csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Ratings.from_file(path, **options)

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        BODY,
        BODY.strip(),
        "\ufeff" + CLEAN,
        "\ufeff" + BODY,
        "who,what,how much\n" + BODY,
        "USER_ID, Item ID ,Rating\n" + BODY,
        *(
            text.replace(",", sep)
            for sep in [*"\t;| ", "::", ", ", "\t\t"]
            for text in (CLEAN, BODY)
        ),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",\n"),
        "\n\n" + CLEAN + ",,\n  \n",
        CLEAN.replace("4\n", "4\n,,\n"),
        "My ratings\n\n" + CLEAN,
        "My ratings,,\nExported,2024,\n,,\n" + CLEAN,
        "My ratings\n" + BODY,
        CLEAN.replace(",", ";").replace("2.5", "2,5"),
        CLEAN.replace("2.5", '"2,5"'),
        '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"\n',
        pd.DataFrame(ROWS, columns=["a", "b", "c"]).to_csv(),
    ],
)
def test_files_as_people_save_them(read, text):
    assert list(read(text)) == ROWS


def test_quotes_hold_separators_and_line_breaks(read):
    text = 'user,item,rating\n#1,"Big, ""Bad""\nWolf",3\nb,It\'s,4\n'
    assert list(read(text)) == [("#1", 'Big, "Bad"\nWolf', 3), ("b", "It's", 4)]
    with pytest.raises(ValueError, match="Line 5"):
        read(text + "c,d,x\n")


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compression(read, suffix, module):
    packed = module.compress(CLEAN.encode())
    assert list(read(packed, f"r.csv.{suffix}")) == ROWS
    with pytest.raises(ValueError, match="cannot be unpacked"):
        read(packed[:-9], f"r.csv.{suffix}")


def test_zip_and_parquet(tmp_path):
    with zipfile.ZipFile(tmp_path / "r.zip", "w") as archive:
        archive.writestr("r.csv", CLEAN)
    pd.DataFrame(ROWS, [5, 3, 9], ["a", "b", "c"]).to_parquet(tmp_path / "r.parquet")
    for name in ("r.zip", "r.parquet"):
        assert list(Ratings.from_file(tmp_path / name)) == ROWS


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_other_encodings_must_be_given(read, encoding):
    content = "user,item,rating\nJosé,1,2\n".encode(encoding)
    assert list(read(content, encoding=encoding)) == [("José", "1", 2)]
    with pytest.raises(ValueError, match="Give its encoding"):
        read(content)


def test_a_first_row_of_text_is_never_dropped_silently(read):
    assert len(read("ann,tea\nbob,tea\n")) == len(read("customer,product\nann,tea\nbob,jam\n")) == 2
    with pytest.warns(UserWarning, match="read as data"):
        assert len(read("who,what\nbob,tea\n")) == 2
    assert len(read("who,what\nbob,tea\n", header=True)) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "\n\n1,2,good\n", "Line 7 .*'good'"),
        (CLEAN + "1,2,\n", "Line 5 .* no rating"),
        (CLEAN + "1,2,nan\n", "Line 5 .*'nan'"),
        (CLEAN + "1,2\n", "Line 5 .* no rating"),
        (CLEAN + ",2,3\n", "Line 5 .* no user"),
        (CLEAN + "1,2,3,5\n", "Line 5 .* more than 3 fields"),
        (CLEAN + '1,2,"1,234"\n', "Line 5 .*decimal="),
        (CLEAN + '1,"2,3\n4,5,1\n6,7,1\n', "Line 5|LINE 5|Line: 5"),
        (CLEAN + CLEAN, "Line 5 .*'rating'"),
        ("1,2,bad\n" + BODY, "Line 1 .*'bad'"),
        ("1,2\n" + BODY, "Line 1 .* no rating"),
        ("", "empty"),
        ("user,item,rating\n", "no rows"),
        ("1\n2\n", "fewer than two columns"),
    ],
)
def test_a_bad_row_is_reported_with_its_line(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_long_files_keep_their_order_and_their_line_numbers(read, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK", 50_000)
    rows = [(str(n % 97), str(n), float(n % 5)) for n in range(30_000)]
    text = "".join(f"{user},{item},{rating},{item}\n" for user, item, rating in rows)
    data = read(text + '"a,b",x,1,5.5\n')
    assert list(data) == [*rows, ("a,b", "x", 1)]
    assert data.timestamps.tolist() == [*range(30_000), 5.5]
    with pytest.raises(ValueError, match="Line 30001"):
        read(text + "a,b,c,1\n")


@pytest.mark.parametrize(
    "dates",
    [
        ("2024-02-01", "2024-02-13"),
        ("2024-02-01T01:00:00+01:00", "2024-02-13 00:00"),
        ("2024/02/01", "2024/02/13"),
        ("01/02/2024", "13/02/2024"),
        ("2/1/2024", "2/13/2024"),
        ("01.02.2024 00:00", "13.02.2024 00:00"),
        ("1 Feb 2024", "13 Feb 2024"),
        ("01-Feb-24", "13-Feb-24"),
    ],
)
def test_date_spellings(read, dates):
    times = read("user,item,rating,date\na,b,1,{}\nc,d,2,{}\n".format(*dates)).timestamps
    assert (
        times.astype("M8[h]").tolist() == np.array(["2024-02-01", "2024-02-13"], "M8[h]").tolist()
    )


def test_ambiguous_dates_need_a_format(read):
    text = "a,b,1,01/02/2024\nc,d,2,03/02/2024\n"
    with pytest.raises(ValueError, match=r"Line 1 .*date_format="):
        read(text)
    assert read(text, date_format="%d/%m/%Y").timestamps[1] == np.datetime64("2024-02-03")
    assert read(text, timestamp=None).timestamps is None


@pytest.mark.parametrize(
    ("name", "n_rows", "has_times"),
    [
        ("ml-100k/ml-100k/u.data", 100_000, True),
        ("ml-1m/ml-1m/ratings.dat", 1_000_209, True),
        ("filmtrust/ratings.txt", 35_497, False),
        ("movietweetings-100k/ratings.dat", 100_000, True),
        ("lastfm-2k/user_artists.dat", 92_834, False),
        ("book-crossing-slice/BX-Book-Ratings.csv", 39_268, False),
    ],
)
@pytest.mark.filterwarnings("ignore:3 of 35,497 rows repeat")
def test_real_files(real_file, name, n_rows, has_times):
    options = {"encoding": "latin-1"} if "book" in name else {}
    data = Ratings.from_file(real_file(name), **options)
    assert len(data) + data.n_merged == n_rows
    assert data.has_ratings
    assert (data.timestamps is not None) == has_times


def test_the_netflix_prizes_files(tmp_path):
    films = ["1:\n14,3,2005-09-06\n8,5,2005-05-13", "2:\n", "10:\r\n8,4,2004-01-02\r\n"]
    expected = [("14", "1", 3), ("8", "1", 5), ("8", "10", 4)]
    for n, text in enumerate(films):
        (tmp_path / f"mv_{n:07}.txt").write_bytes(text.encode())
    (combined := tmp_path / "combined_data_1.txt").write_bytes("\n".join(films).encode())
    assert list(Ratings.from_file(tmp_path)) == list(Ratings.from_file(combined)) == expected
    assert Ratings.from_file(combined).timestamps[2] == np.datetime64("2004-01-02")
    assert Ratings.from_file(combined, timestamp=None).timestamps is None
    combined.write_text("2024:\n14,3,2\n8,5,1\n")
    assert list(Ratings.from_file(combined)) == [("14", "3", 2), ("8", "5", 1)]
    combined.write_text("1:\n14,3,2005-09-06\n2:\n3:\n8,,2005-05-13\n")
    with pytest.raises(ValueError, match=r"Line 5.*no rating"):
        Ratings.from_file(combined)


def test_movielens_10ms_half_stars(tmp_path):
    (path := tmp_path / "ratings.dat").write_text("1::122::5::838985046\n2::185::0.5::838983525\n")
    assert list(Ratings.from_file(path)) == [("1", "122", 5), ("2", "185", 0.5)]


def test_a_folder_of_parquet_files(ratings, tmp_path):
    with pytest.raises(ValueError, match="neither Parquet"):
        Ratings.from_file(tmp_path)
    for n in (0, 1):
        ratings.to_frame()[n * 9000 : (n + 1) * 9000].to_parquet(tmp_path / f"part-{n}.parquet")
    assert list(Ratings.from_file(tmp_path)) == list(ratings)
