import re

from adaerror_surprise.cli import main


def test_compare_labels_synthetic_ratings_and_wins(capsys):
    assert main(["compare"]) == 0
    out = capsys.readouterr().out
    assert "Synthetic" in out
    ours, theirs = map(float, re.findall(r"SVD +([\d.]+)", out))
    assert ours < theirs


def test_compare_takes_a_file(ratings, tmp_path, capsys):
    frame = ratings.to_frame()[["rating", "item", "user"]].set_axis(["a", "b", "c"], axis=1)
    frame.to_csv(path := tmp_path / "r.csv", index=False)
    assert main(["compare", str(path), "--user=c", "--item=1", "--rating=a", "--folds=2"]) == 0
    assert re.search("300 users, 199 items.*±", capsys.readouterr().out, re.DOTALL)


def test_a_bad_file_gets_one_line(tmp_path, capsys):
    (path := tmp_path / "r.csv").write_text("user,item,rating\n1,2,3\n1,3,x\n")
    assert main(["compare", str(path)]) == main(["compare", str(tmp_path / "none")]) == 1
    bad_row, missing = capsys.readouterr().err.splitlines()
    assert "Line 3" in bad_row
    assert "No such file" in missing
