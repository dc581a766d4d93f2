import io
import json
import re
import shlex
from importlib import metadata

import logs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from adaerror_surprise import AdaErrorTopN, load
from adaerror_surprise.cli import main


@pytest.fixture
def run(ratings, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    ratings.to_frame().to_csv("r.csv", index=False)

    def run(line, code=0):
        assert main(shlex.split(line)) == code
        out, err = capsys.readouterr()
        return err if code else out

    run("train r.csv m --set n_factors=4 --set priors=false")
    return run


def test_compare_labels_synthetic_ratings_and_wins(run):
    out = run("compare")
    assert "Synthetic" in out
    ours, theirs = map(float, re.findall(r"SVD +([\d.]+)", out))
    assert ours < theirs


def test_compare_takes_a_file(run):
    out = run("compare r.csv --user=item --item=0 --folds=2")
    assert re.search("199 users, 300 items.*±", out, re.DOTALL)
    assert json.loads(run("compare r.csv --format json"))[1]["model"] == "SVD"


def test_train_follows_the_data_and_the_options(run):
    assert (load("m").n_factors, load("m").priors) == (4, False)
    for options in (
        "--no-ratings",
        "--task top-n --set threshold=4 --set optimizer=sgd --serving-only",
    ):
        run(f"train r.csv top {options}")
        assert isinstance(load("top"), AdaErrorTopN)
    assert "--include-seen" in run("recommend top 3", code=1)
    assert len(run("recommend top 3 --include-seen").splitlines()) == 11


def test_the_device_is_checked_before_the_data_is_read(run):
    assert "device must be 'cpu' or 'cuda'" in run("train absent.csv new --set device=gpu", code=1)


def test_commands_give_what_the_library_does(run):
    def rows(line, *columns):
        return [tuple(row[c] for c in columns) for row in json.loads(run(f"{line} --format json"))]

    def close(listed):
        return [(key, pytest.approx(value)) for key, value in listed]

    model = load("m")
    assert rows("recommend m 3 -n 2", "item", "score") == close(model.recommend(3, 2))
    new_user = close(model.recommend_for({3: 5, 7: 1}))
    assert rows("recommend m --history 3=5 7=1", "item", "score") == new_user
    assert rows("similar m 3", "similar", "cosine") == close(model.similar_items(3))
    assert rows("similar m 3 --users", "similar", "cosine") == close(model.similar_users(3))
    assert rows("predict m 3 x", "unknown", "estimate") == close(
        [("item", model.predict(3, "x").est)]
    )
    assert rows("noise m --by user -n 1", "user") == [(model.noise_report("user")["user"][0],)]
    run("predict m r.csv -o out.csv")
    assert len(pd.read_csv("out.csv")) == len(model.data_)
    assert len(run("recommend m").splitlines()) == 1 + 10 * 300


def test_titles_stay_text(run, tmp_path):
    first, second, _ = (item for item, _ in load("m").recommend(3, 3))
    titles = f"{first}::=1+1::Drama\n{second}::Léon, the (1994)::Crime\nx::y::z\n"
    (tmp_path / "t.dat").write_text(titles, "latin-1")
    out = run("recommend m 3 -n 3 --titles t.dat --encoding latin-1 --format csv")
    table = pd.read_csv(io.StringIO(out), keep_default_na=False)
    assert table["title"].tolist() == ["'=1+1", "Léon, the (1994)", ""]


def test_titles_that_match_nothing_get_a_note(run, tmp_path, capsys):
    (tmp_path / "t.csv").write_text("Heat,1\nLéon,2\n", "utf-8")
    assert main(["recommend", "m", "3", "--titles", "t.csv"]) == 0
    assert "none of these ids" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare bad.csv", "Line 3"),
        ("train none.csv m", "No such file"),
        ("train r.csv r.csv", "overwritten"),
        ("train r.csv no/m", "folder"),
        ("train r.csv m --set n_fatcors=3", "n_fatcors"),
        ("train r.csv m --set n_factors=many", "n_factors"),
        ("train r.csv m --encoding klingon", "klingon"),
        ("recommend r.csv", "not a model file"),
        ("recommend m -n -1 -o out", "n must be"),
        ("recommend m --history 3 7", "--history ITEM=RATING"),
        ("recommend m --history 3=5 7", "no rating"),
        ("recommend m 3 --titles none -o out", "No such file"),
        ("noise m -o m", "overwritten"),
        ("train r.csv bad.csv", "bad.csv is not a model file"),
        ("predict m '~/r.csv' -o '~/r.csv'", "overwritten"),
        ("recommend m --exclude none.csv", "no file, and no item"),
        ("recommend m -o x.xlsx", "Cannot write .xlsx"),
        ("recommend m --history 3=50", "scale is from 1 to 5"),
        ("recommend m --per-group 2", "--groups and --per-group"),
        ("recommend m --by lift", "--by lift is for a basket. Give its items to --history"),
        ("update m bad.csv", "Line 3"),
        ("update m", "file of new events"),
        ("update m --item-features t.csv", "No such file"),
        ("forget m none.txt", "no file, and no user"),
        ("recommend m --exclude recalled.cvs", "no file, and no item"),
        ("explain m 3 nothing", "'nothing' is not"),
        ("evaluate r.csv --test-size 30D", "--test-size"),
        ("similar m nothing", "'nothing' is not"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, tmp_path, line, message):
    (tmp_path / "bad.csv").write_text("user,item,rating\n1,2,3\n1,3,x\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    (error,) = re.sub(r"^Read .*\n .*\n", "", run(line, code=1)).splitlines()
    assert message in error
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "command", ["compare", "evaluate", "train", "update", "recommend", "explain", "forget"]
)
def test_help_and_usage(command, capsys):
    for option, code in (("--help", 0), ("--nonsense", 2)):
        with pytest.raises(SystemExit, match=str(code)):
            main([command, option])
    out, err = capsys.readouterr()
    assert f"usage: adaerror {command}" in out
    assert len(err.splitlines()) == 1


def test_onboard_lists_questions_with_titles(run):
    pd.DataFrame({"id": range(200), "title": [f"Film {n}" for n in range(200)]}).to_csv(
        "t.csv", index=False
    )
    rows = json.loads(run("onboard r.csv -n 2 --candidates 3 4 5 --titles t.csv --format json"))
    assert [row["rank"] for row in rows] == [1, 2]
    assert all(row["title"] == f"Film {row['item']}" and row["item"] in "345" for row in rows)
    assert "method must be" in run("onboard r.csv --method best", code=1)


ORDERS = "order_id,customer,sku,description,quantity,order_date\n" + "".join(
    f"{n},{n % 9 if n % 50 else ''},{n % 23},Tea {n % 23},{1 + n % 7},2024-02-{1 + n % 28:02}\n"
    for n in range(150)
)


def test_a_raw_log_goes_to_lists_in_one_command(run, tmp_path, capsys):
    (tmp_path / "o.csv").write_text(ORDERS.replace(",Tea ", ",mailout ", 23))
    assert run("lists o.csv", code=1).endswith("no user. Give --dropna to skip such rows.\n")
    assert main(shlex.split("lists o.csv 3 -n 2 --dropna --titles o.csv --format json")) == 0
    out, err = capsys.readouterr()
    assert (
        "user: customer, item: sku, value: quantity, time: order_date; 150 rows read, 3 skip" in err
    )
    run("train o.csv shop --dropna")
    assert isinstance(load("shop"), AdaErrorTopN)
    listed = [(item, f"Tea {item}") for item, _ in load("shop").recommend(3, 2)]
    assert [(row["item"], row["title"]) for row in json.loads(out)] == listed


def test_every_reading_option_has_a_flag(run, tmp_path):
    (tmp_path / "e.csv").write_text('a;b;c;d\nann;"tea;view;5\nann;"tea;buy;6\nbob;jam;view;7\n')
    flags = "--user a --item b --event c --timestamp 3 --weight view=1 --weight buy=5 --quote ''"
    run(f"train e.csv shop {flags} --kind events --header")
    data = load("shop").data_
    assert (list(data), data.timestamps.tolist()) == (
        [("ann", '"tea', 6), ("bob", "jam", 1)],
        [6, 7],
    )


@pytest.mark.parametrize(
    ("ending", "reader"),
    [
        ("csv", pd.read_csv),
        ("tsv", pd.read_table),
        ("parquet", pd.read_parquet),
        ("jsonl", lambda path: pd.read_json(path, lines=True)),
    ],
)
def test_the_ending_gives_the_format(run, ending, reader):
    pd.DataFrame({"id": range(200), "title": 'A "b",\tc\nd'}).to_csv("t.csv", index=False)
    run(f"recommend m -n 2 --titles t.csv -o out.{ending}")
    expected = load("m").recommend_many(n=2).astype({"user": int, "item": int})
    written = reader(f"out.{ending}").astype({"user": int, "item": int})
    pd.testing.assert_frame_equal(written, expected.assign(title='A "b",\tc\nd'), check_dtype=False)


def test_an_id_is_no_title(run):
    pd.DataFrame({"sku": range(200), "maker_id": 7, "sort": "Tea"}).to_parquet("t.parquet")
    assert "--title among ['maker_id', 'sort']" in run("recommend m 3 --titles t.parquet", code=1)
    assert run("recommend m 3 --titles t.parquet --title sort").count("Tea") == 10


def test_compare_ranks_a_log_by_time(run, tmp_path):
    (tmp_path / "o.csv").write_text(ORDERS)
    assert re.search("latest tenth.*NDCG@10.*Trending", run("compare o.csv --dropna"), re.DOTALL)


def test_a_flag_given_twice_counts_twice_and_no_table_replaces_a_model(run, capsys):
    first, second, third = (item for item, _ in load("m").recommend(3, 3))
    line = f"recommend m 3 -n 1 --exclude {first} --exclude {second},x --format json"
    assert main(shlex.split(line)) == 0
    out, err = capsys.readouterr()
    assert (json.loads(out)[0]["item"], "ignored: x" in err) == (third, True)
    load("m").save("other")
    assert "is a model file" in run("recommend m 3 -o other", code=1)


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"adaerror {metadata.version('adaerror_surprise')}\n"


def test_evaluate_splits_by_time_and_sets_the_rules_beside_the_model(run):
    logs.habits().to_csv("log.csv", index=False)
    assert "events from 2024-03-31" in run("evaluate log.csv --test-size 10D")
    table = pd.read_json(io.StringIO(run("evaluate log.csv --format json")))
    scores = table.set_index(["targets", "model"])["ndcg@10"]
    assert list(scores["new items"].index) == ["AdaErrorTopN", "Popular", "Trending"]
    assert scores["with repeats", "AdaErrorTopN"] > 2 * scores["with repeats", "Popular"]
    assert scores["with repeats", "BuyAgain"] > 2 * scores["with repeats", "Popular"]
    assert re.search("at random.*rmse.*AdaErrorSVD.*BaselineOnly", run("evaluate r.csv"), re.DOTALL)


@pytest.mark.parametrize(
    "text", ["7\n9\n11\n", "sku\r\n7\r\n\r\n9\r\n11", "7,9,11", "name;item\na;7\nb;9\nc;11\n"]
)
def test_a_file_of_items(run, tmp_path, text):
    (tmp_path / "stock.txt").write_text(text)
    rows = json.loads(run("recommend m 3 --include-seen --candidates stock.txt --format json"))
    assert sorted(row["item"] for row in rows) == ["11", "7", "9"]


def test_rules_from_files(run, tmp_path):
    stock = {user: range(user, 200, 3) for user in (3, 4)}
    pairs = pd.Series(stock).explode().rename_axis("customer").rename("sku")
    pairs.to_csv("stock.csv")
    pairs[::2].to_csv("blocked.tsv", sep="\t", header=False)
    items = pd.DataFrame({"sku": range(200), "aisle": np.arange(200) % 7, "brand": "a"})
    items.to_csv("items.csv", index=False)
    flags = "--candidates stock.csv --exclude blocked.tsv --groups items.csv --per-group 1"
    assert "--group among ['aisle', 'brand']" in run(f"recommend m {flags}", code=1)
    run(f"recommend m {flags} --group Aisle -o out.csv")
    expected = load("m").recommend_many(
        candidates=stock, exclude=pairs[::2].reset_index(), groups=items["aisle"], per_group=1
    )
    assert pd.read_csv("out.csv")["item"].tolist() == expected["item"].astype(int).tolist()
    assert len(expected) == 14


def test_update_explain_forget_and_vectors(run, tmp_path):
    (tmp_path / "new.csv").write_text("user,item,rating\nzoe,7,5\nzoe,9,4\n")
    run("update m new.csv")
    (item, score), *_ = load("m").recommend("zoe")
    for option in ("-n 0", "-n 2"):
        rows = json.loads(run(f"explain m zoe {item} {option} --format json"))
        assert sum(row["contribution"] for row in rows) == pytest.approx(score, rel=1e-3)
    run("vectors m -o items.csv")
    assert_allclose(pd.read_csv("items.csv", index_col=0), load("m").vectors()[1], rtol=1e-5)
    (tmp_path / "leavers.csv").write_text("customer_id\nzoe\n5\n")
    run("forget m leavers.csv 3")
    assert load("m").data_.n_users == 298
    assert b"zoe" not in (tmp_path / "m").read_bytes()


def test_an_update_reads_its_file_as_training_did(run, tmp_path):
    (tmp_path / "e.csv").write_text("a,b,c\nann,tea,view\nann,tea,buy\nbob,jam,view\n")
    run("train e.csv shop --user a --item b --event c --weight view=1 --weight buy=5 --header")
    (tmp_path / "f.csv").write_text("c,b,a\nbuy,tea,bob\n")
    run("update shop f.csv -o later")
    assert ("bob", "tea", 5) in list(load("later").data_)
    assert len(load("shop").data_) == 2


def test_features_from_files(run, tmp_path):
    log, items, users = logs.tastes()
    log.to_csv("log.csv", index=False)
    items.to_csv("items.csv", sep=";")
    users.to_csv("users.csv")
    run("train log.csv shop --item-features items.csv --user-features users.csv")
    (tmp_path / "new.csv").write_text("item,Genre\nx,genre 0\ny,genre 1\n")
    run("update shop --item-features new.csv")
    for user, item in enumerate("xy"):
        line = f"recommend shop {user} --candidates x y --format json"
        assert json.loads(run(line))[0]["item"] == item
    rows = json.loads(run("recommend shop --feature 'town=town 2' --format json"))
    assert {int(row["item"]) % 5 for row in rows} == {2}


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        ("recommend m --candidates", "sku,in_stock\n7,0\n9,12\n", "'in_stock' of f.csv has a 0"),
        ("recommend m --candidates", "Country,sku\nUK,7\nFrance,9\n", "as markets would"),
        ("recommend m --exclude", "Kunde,sku\n3,7\n3,9\n", "seems to hold users"),
        ("forget m", "customer,erase\n3,yes\n4,no\n", "'erase' of f.csv has a 0 or a no"),
        ("forget m", "3,4\n5,6\n", "seems to hold users"),
        ("recommend m --exclude", "customer,sku\n3,\n4,\n", "'sku' of f.csv is blank"),
        ("update m --item-features", "sku,price\n1,$2.50\n2,$3.10\n", "but has '$2.50'"),
        ("forget m", "999\n", "Nobody was erased"),
        ("forget m", "", "Nobody was erased"),
    ],
)
def test_a_list_whose_meaning_is_in_doubt_is_refused(run, tmp_path, command, text, message):
    (tmp_path / "f.csv").write_text(text)
    assert message in run(f"{command} f.csv", code=1)
    assert load("m").data_.n_users == 300


def test_yesterdays_lists_can_be_excluded(run):
    run("recommend m -n 2 -o old.csv")
    run("recommend m -n 1 --exclude old.csv -o new.csv")
    assert str(pd.read_csv("new.csv")["item"][0]) == load("m").recommend_many(n=3)["item"][2]


def test_an_update_that_is_run_twice_counts_once(run):
    logs.habits()[:-200].to_csv("old.csv", index=False, sep=";")
    logs.habits()[-200:].astype({"user": float}).to_csv(
        "new.csv", index=False, sep=";", decimal=","
    )
    run("train old.csv shop --set n_factors=4")
    run("update shop new.csv")
    assert "200 of the 200 new events" in run("update shop new.csv", code=1)
    assert (len(load("shop").data_.log), load("shop").data_.n_users) == (12_000, 200)
