import networkx as nx
import pytest

from hpcdiff import HpcdiffError
from hpcdiff.tbasic.extraction import extract_cascades, extract_network, extract_ties

POSTS = {
    "user": ["ann", "bo", "bo", "cy", "di", "007"],
    "time": [1, 2, 3, 4, 5, 6],
    "text": [
        "Google Wave",
        "@Ann wave, google!",
        "@ann @cy @who",
        "wave",
        "google wave @di",
        "wave",
    ],
}
FOLLOWS = [("bo", "ann"), ("cy", "bo"), ("di", "ann"), ("di", "bo"), ("007", "cy")]


def rows(extract, follows=FOLLOWS, **options):
    return list(zip(*extract(POSTS, follows, time_unit="h", **options).values(), strict=True))


def test_ties():
    assert rows(extract_ties) == [("bo", "cy", 1, 0), ("bo", "ann", 2, 1)]
    assert rows(extract_ties, None) == [("bo", "cy", 1), ("bo", "ann", 2)]


def test_networks():
    assert {row[:2] for row in rows(extract_network, nx.DiGraph(FOLLOWS))} == set(FOLLOWS)
    assert rows(extract_network, active=True) == [("bo", "ann", 2)]
    assert rows(extract_network, around=["bo"], hops=1) == [("cy", "bo", 0), ("di", "bo", 0)]
    assert len(rows(extract_network, around="bo", hops=2)) == 3


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"topics": ["google,wave"]}, [("ann", 1, None), ("bo", 2, "ann"), ("di", 5, "bo")]),
        ({"topics": {"w": '"google wave"'}}, [("ann", 1, None), ("di", 5, "ann")]),
        (
            {"topics": {"keywords": ["wave"], "start": [4], "end": [6]}},
            [("cy", 4, None), ("di", 5, None)],
        ),
        (
            {"topics": ["google wave"], "match": "any", "around": ["cy"]},
            [("cy", 4, None), ("007", 6, "cy")],
        ),
    ],
)
def test_cascades(options, expected):
    assert [row[1:] for row in rows(extract_cascades, **options)] == expected


def test_labels_match_in_any_case_and_form():
    posts = {**POSTS, "topic": ["CAFÉ", "café", "", "cafe\u0301", "café", "tea"]}
    assert extract_cascades(posts, time_unit="h")["cascade"].tolist() == ["tea", *["café"] * 4]


def test_a_topics_start_must_be_a_date_if_the_posts_have_dates():
    posts = {"user": ["a"], "time": ["2024-03-13"], "text": ["x"]}
    with pytest.raises(HpcdiffError, match="row 1: the start must be a date"):
        extract_cascades(posts, topics={"keywords": ["x"], "start": [45364]})
