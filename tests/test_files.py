import bz2
import csv
import gzip
import io
import json
import lzma
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adaerror_surprise import Ratings
from adaerror_surprise.data.io import files

ROWS = [("007", "NA", 4.0), ("7", "034545104X", 2.5), ("9007199254740993", "NA", 5.0)]
BODY = "007,NA,4\n7,034545104X,2.5\n9007199254740993,NA,5\n"
CLEAN = "user,item,rating\n" + BODY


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
        pd.DataFrame(ROWS).to_csv(),
        "# export\n# user,item\n" + CLEAN,
        '"Best" ratings, by month\n' + CLEAN,
        CLEAN.replace("4\n", '4\n"","",""\n'),
        CLEAN.replace(",", "   ").replace("\n7", " \n  7"),
        BODY.replace(",", " ").replace("2.5", "2,5"),
        "'" + CLEAN.strip().replace(",", "','").replace("\n", "'\n'") + "'\n",
        '"' + CLEAN.strip().replace(",", '", "').replace("\n", '"\n"') + '"\n',
        "user,item,rating,genres\n" + BODY.replace("\n", ",a|b\n"),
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
        archive.writestr("export/r.csv", CLEAN)
        archive.writestr("__MACOSX/export/._r.csv", "\0\5")
    pd.DataFrame(ROWS, [5, 3, 9], ["a", "b", "c"]).to_parquet(tmp_path / "r.parquet")
    pd.DataFrame(ROWS, columns=["a", "b", "c"]).to_parquet(
        tmp_path / "r.parquet.gzip", compression="gzip"
    )
    for name in ("r.zip", "r.parquet", "r.parquet.gzip"):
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
        (CLEAN + CLEAN, "Line 5 .*repeats the header"),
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


def reviews(sep, notes):
    rows = [(n % 70, n, 1 + n % 5, notes.get(n, "fine")) for n in range(5000)]
    return "".join(
        sep.join(map(str, row)) + "\n" for row in [("user", "item", "rating", "note"), *rows]
    )


@pytest.mark.parametrize("sep", ",\t")
@pytest.mark.parametrize("later", [{}, {11: '"Bad film'}, {4000: '"Bad film'}, {4000: 'On 12"'}])
def test_a_stray_quote_loses_no_rows(read, sep, later):
    text = reviews(sep, {9: '"Great film'} | later)
    with pytest.raises(ValueError, match=r"Line 11 .*quote=''"):
        read(text)
    assert len(read(text, quote="")) == 5000


def test_quotes_within_a_field_are_text(read):
    assert len(read(reviews(",", {9: 'A 12" single', 20: 'The "best"'}))) == 5000
    items = ["'Round Midnight", "Heat", "Singin'"]
    data = read("user,item,rating\n" + "".join(f"ann,{item},4\n" for item in items))
    assert data.items.ids.tolist() == items
    assert read('"a";"\\"b\\"";"1"\n"c";"d";"2"\n').items.ids.tolist() == ['"b"', "d"]


def test_reviews_may_run_over_lines_and_blocks(read, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK", 3000)
    text = reviews(
        ",", dict.fromkeys(range(0, 5000, 2), '"Good, bad, ugly,\n\nand, so, on, ""x"""')
    )
    assert [item for _, item, _ in read(text)] == [str(n) for n in range(5000)]
    with pytest.raises(ValueError, match="Line 10002 "):
        read(text + "1,2,x,y\n")


def test_an_unused_field_may_be_huge(read):
    assert len(read(reviews(",", {3: "x" * 2_000_000, 4000: '"' + "y,\n" * 700_000 + '"'}))) == 5000


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        ("0,7,50,4\n1,8,50,3\n", "row numbers.*user=1", {"user": 1, "item": 2, "rating": 3}),
        ("0,1,2\n7,50,4\n8,50,3\n", "header=False or header=True", {"header": True}),
        ("user item rating\n1 7 50 4\n2 8 50 3\n", "Line 2 .*row numbers", None),
    ],
)
def test_row_and_column_numbers_are_not_data(read, text, message, options):
    with pytest.raises(ValueError, match=message):
        read(text)
    assert options is None or list(read(text, **options)) == [("7", "50", 4), ("8", "50", 3)]


def test_rs_row_numbers_are_left_out(read):
    assert list(read('"user" "item" "rating"\n"1" 7 50 4\n')) == [("7", "50", 4)]


def test_feather(tmp_path):
    pd.DataFrame(ROWS, columns=["user", "item", "rating"]).to_feather(tmp_path / "r.feather")
    assert list(Ratings.from_file(tmp_path / "r.feather")) == ROWS


def test_ids_that_look_like_names_are_data(read):
    assert len(read("user1,item1,5\nuser2,item2,3\n")) == 2


def test_joined_files_lose_no_rows_and_gain_none(read):
    with pytest.raises(ValueError, match=r"Line 3 .*repeats the header"):
        read("user,item\n1,2\nuser,item\n3,4\n")
    with pytest.raises(ValueError, match="Line 2 "):
        read("1,2,5\nuser,item,rating\n3,4,5\n")


def test_a_point_that_may_mark_thousands(read):
    text = "user;item;plays\n7;50;1.234\n8;50;987\n"
    with pytest.raises(ValueError, match=r"Line 2 .*decimal="):
        read(text)
    assert read(text, decimal=",").values.tolist() == [1234, 987]
    assert read(text, decimal=".").values.tolist() == [1.234, 987]
    assert read(text + "9;50;0.5\n").values.tolist() == [1.234, 987, 0.5]
    assert read(text.replace("plays", "rating")).values[0] == 1.234
    with pytest.raises(ValueError, match=r"Line 4 .*decimal="):
        read(text + "9;50;2.5\n", decimal=",")


def test_the_advice_on_encodings_reads_windows_text_right(read):
    content = "user,item\nann,Singin\u2019\n".encode("cp1252")
    with pytest.raises(ValueError, match="encoding=") as error:
        read(content)
    advised = re.search("encoding='(.*?)'", str(error.value))[1]
    assert read(content, encoding=advised).items.ids.tolist() == ["Singin\u2019"]


def test_json(read):
    records = [dict(zip(("user", "item", "rating"), row, strict=True)) for row in ROWS]
    lines = "\n".join(map(json.dumps, records))
    for text in (
        lines,
        json.dumps(records),
        json.dumps(records, indent=1),
        pd.DataFrame(records).to_json(),
    ):
        assert list(read(text, "r.json")) == list(read(text, "r.txt")) == ROWS
    assert list(read(gzip.compress(lines.encode()), "r.jsonl.gz")) == ROWS
    assert list(read(f'{{"user":{2**60 + 1},"item":50}}')) == [(2**60 + 1, 50, 1)]
    with pytest.raises(ValueError, match=r"^Line 4 of r\.json .{10,300}$"):
        read(f"\n{lines[:-9]}\n{lines}", "r.json")
    with pytest.raises(ValueError, match=r"^r\.json .{10,300} line 1 .{0,50}$"):
        read(json.dumps(records * 9999)[:-9], "r.json")


def test_spreadsheets(read, tmp_path):
    pytest.importorskip("openpyxl")
    frame = pd.DataFrame({"user": [7, "007", None], "item": "NA", "stars": [4, 2.5, 1]})
    frame["date"] = pd.to_datetime(["2024-02-01", "2024-02-13", "2024-02-14"])
    with pd.ExcelWriter(path := tmp_path / "r.xlsx") as book:
        frame[:2].to_excel(book, sheet_name="good", index=False, startrow=2, startcol=1)
        book.sheets["good"]["A1"] = "My ratings"
        frame.to_excel(book, sheet_name="gap", index=False)
        book.book.create_sheet("notes")["A1"] = "Read me"
    data = Ratings.from_file(path, sheet="good")
    assert list(data) == [("7", "NA", 4), ("007", "NA", 2.5)]
    assert data.timestamps[1] == np.datetime64("2024-02-13")
    with pytest.raises(ValueError, match=r"'good', 'gap'.*sheet="):
        Ratings.from_file(path)
    with pytest.raises(ValueError, match=r"Row 4 of r\.xlsx has no user"):
        Ratings.from_file(path, sheet="gap")
    with pytest.raises(ValueError, match="cannot be read as a spreadsheet"):
        read(CLEAN, "text.xlsx")


def test_dropna_skips_incomplete_rows_and_says_so(read):
    text = "user,item,qty,date\n1,a,2,5\n,b,1,6\n\n2,b,,7\n3,b,NA,8\n4,b\n5,b,1,\n,,,\n6,c,1,9\n"
    with pytest.raises(ValueError, match="Line 7 "):
        read(text)
    with pytest.warns(UserWarning, match="5 of 7 rows are incomplete"):
        data = read(text, dropna=True)
    assert (list(data), data.n_skipped) == ([("1", "a", 2), ("6", "c", 1)], 5)
    assert data.timestamps.tolist() == [5, 9]
    with pytest.raises(ValueError, match=r"Line 11 .*'many'"):
        read(text + "7,c,many,9\n", dropna=True)


@pytest.mark.parametrize("gap", ["NA", "NULL", r"\N", "nan", "guest", "(not set)"])
def test_a_word_for_a_gap_is_no_customer(read, gap):
    text = "".join(f"{user},tea,1\n" for user in [*range(100, 129), "C129", gap])
    with pytest.raises(ValueError, match=r"Line 31 .* no user.*dropna"):
        read(text)
    with pytest.warns(UserWarning, match="1 of 31"):
        assert read(text, dropna=True).n_users == 30


def test_partitioned_parquet(tmp_path):
    frame = pd.DataFrame({"user": [1, 2], "isbn": ["0155", "0200"], "year": [2023, 2024]})
    for key in ("year", "isbn"):
        frame.to_parquet(tmp_path / key, partition_cols=[key])
        data = Ratings.from_file(tmp_path / key)
        assert (list(data), data.kind) == ([(1, "0155", 1), (2, "0200", 1)], "events")


def test_an_index_that_parquet_holds_only_as_bounds(tmp_path):
    frame = pd.DataFrame({"movieId": [5, 6], "rating": [4, 1], "age": 30})
    frame.rename_axis("userId").to_parquet(tmp_path / "r.parquet")
    assert list(Ratings.from_file(tmp_path / "r.parquet")) == [(0, 5, 4), (1, 6, 1)]
    with pytest.raises(ValueError, match="No column is clearly the user"):
        Ratings.from_frame(frame)


def test_parquet_files_that_differ(tmp_path):
    pd.DataFrame({"user": [1], "item": [5]}).to_parquet(tmp_path / "part.9.parquet")
    pd.DataFrame({"user": [2.0], "item": [5], "rating": [4]}).to_parquet(
        tmp_path / "part.10.parquet"
    )
    with pytest.raises(ValueError, match=r"Row 0 .* no rating"):
        Ratings.from_file(tmp_path)
    assert list(Ratings.from_file(tmp_path, rating=None)) == [(1, 5, 1), (2, 5, 1)]
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta table"):
        Ratings.from_file(tmp_path, rating=None)


CELLS = st.text("ab7 ,;|:\t\n\"'\\#é", min_size=1, max_size=5).filter(
    lambda cell: cell == cell.strip()
)
TABLES = st.lists(
    st.tuples(CELLS, CELLS, st.sampled_from([1.0, 2.5, 40.0]), CELLS), min_size=1, max_size=6
)


@settings(max_examples=300)
@given(
    TABLES,
    st.sampled_from(",;|\t "),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff", "My export\n\n"]),
)
def test_any_table_in_any_dialect_reads_back_whole(tmp_path_factory, rows, sep, quoting, end, top):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=sep, quoting=quoting, lineterminator=end)
    writer.writerows([("user", "item", "rating", "note"), *rows])
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes(
        (top + text.getvalue()).encode()
    )
    assert list(Ratings.from_file(path, duplicates="keep")) == [row[:3] for row in rows]


@settings(max_examples=300)
@given(TABLES, st.sampled_from([*",;|\t", "::"]), st.booleans())
def test_an_unquoted_table_reads_back_whole_or_is_refused(tmp_path_factory, rows, sep, has_header):
    """The notes are written as they are, with their stray quotes and separators."""
    rows = [("", "", 1.0, "fine"), *rows]
    rows = [(f"u{n}", str(n), row[2], row[3].replace("\n", "")) for n, row in enumerate(rows * 2)]
    lines = [("user", "item", "rating", "note")] * has_header + rows
    (path := tmp_path_factory.getbasetemp() / "raw.csv").write_text(
        "".join(sep.join(map(str, line)) + "\n" for line in lines), "utf-8"
    )
    try:
        outcome = list(Ratings.from_file(path, timestamp=None))
    except ValueError as error:
        outcome = str(error)
    assert outcome == [row[:3] for row in rows] or re.match(
        r"Line \d+ of raw|.*Give sep=", str(outcome)
    )
