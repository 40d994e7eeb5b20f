import re

import pyarrow as pa
import pytest
from hypothesis import given, settings, strategies as st

from hpcdiff.tbasic.text import find_keywords, mentions_in_lists, mentions_in_text, name_users


def texts(*cells):
    return pa.array(cells, pa.large_string())


@pytest.mark.parametrize(
    ("keyword", "text", "found"),
    [
        ("iphone", "New #iPhone!", True),
        ("iphone", "iphones", False),
        ("phone", "iphone", False),
        ("wave", "google_wave", False),
        ("#wave", "(WAVE)", True),
        ("google wave", "google google  wave", True),
        ("google wave", "wave google", False),
        ("covid-19", "COVID 19", True),
        ("straße", "STRASSE", True),
        ("café", "CAFE\u0301.", True),
        ("cafe", "café", False),
        ("выборы", "«ВЫБОРЫ»", True),
        ("выбор", "выборы", False),
        ("οδος", "ΟΔΟΣ", True),
        ("istanbul", "İSTANBUL’da", True),
        ("iphone", "ｉＰｈｏｎｅ", True),
        ("iphone", "新しいiPhoneです", True),
        ("地震", "東京で地震が", True),
        ("地震", "地面の震え", False),
        ("か", "か\u3099", False),
        ("भारत", "भारतीय", False),
        ("भारत", "जय भारत।", True),
        ("ثورة", "هي ثورة،", True),
        ("love", "❤\ufe0flove", True),
        ("❤", "I❤\ufe0fNY", True),
    ],
)
def test_keywords_match_whole_words_in_any_case_and_script(keyword, text, found):
    _, hits = find_keywords(texts("", text), [keyword])
    assert hits.tolist() == ([[1, 0]] if found else [])


LINES = st.lists(st.text("aAbéЖж_1 @#,", max_size=14), min_size=1, max_size=8)


@settings(max_examples=60)
@given(LINES)
def test_scanning_agrees_with_regular_expressions(lines):
    keywords = ["a", "ж", "ab", "a a", "é b a"]
    expected = []
    for row, line in enumerate(lines):
        words = re.findall(r"\w+", line.casefold())
        for number, phrase in enumerate(map(str.split, keywords)):
            expected += [
                [row, number] for i in range(len(words)) if words[i : i + len(phrase)] == phrase
            ]
    column = texts("@skipped a", *lines)[1:]
    assert sorted(find_keywords(column, keywords)[1].tolist()) == expected
    rows, names = mentions_in_text(column)
    assert list(zip(rows.tolist(), names.to_pylist(), strict=True)) == [
        (row, name) for row, line in enumerate(lines) for name in re.findall(r"(?<!\w)@(\w+)", line)
    ]


def test_more_hits_than_the_first_buffer_holds():
    assert len(find_keywords(texts(*["a " * 700] * 5), ["a"])[1]) == 3500


def test_mention_lists_in_common_spellings():
    rows, names = mentions_in_lists(texts("a b", "", "@a;@c.d", "['a', 'e']", "[]"))
    assert rows.tolist() == [0, 0, 2, 2, 3, 3]
    assert names.to_pylist() == ["a", "b", "a", "c.d", "a", "e"]


def test_names_prefer_the_exact_user_and_then_ignore_case():
    users = texts("Ann", "ann", "@bo")
    codes, count = name_users(texts("ann", "Ann", "BO", "ANN", "cy", "CY"), users)
    assert codes[:3].tolist() == [1, 0, 2]
    assert 3 <= codes[3] != codes[4] == codes[5] < count
