import numpy as np
import pandas as pd
import pytest

from crowdmatch.errors import InputError
from crowdmatch.settings import Settings
from support.reading import read_frame


@pytest.mark.parametrize(
    "content",
    [
        "task_id,ann,bob\nx,cat,\ny,dog,cat\n",
        "image,ann,bob\nx,cat,NA\ny,dog,cat\n",
        ",ann,bob\nx,cat,\ny,dog,cat\n",
        "Labels so far\n\nid;ann;bob\nx;cat;\ny;dog;cat\n",
    ],
)
def test_each_filled_cell_is_an_answer(read, content):
    result = read(content)
    assert result.answers == [("x", "ann", "cat"), ("y", "ann", "dog"), ("y", "bob", "cat")]
    assert result.rejects == []


@pytest.mark.parametrize("users", [["A0001", "A0002"], [0, 1]])
def test_cleanlabs_frame_is_read_with_its_row_numbers_and_whole_labels(read, users):
    frame = pd.DataFrame(dict(zip(users, [[0, 1, 1], [np.nan, 1, 0]], strict=True)))
    first, second = map(str, users)
    expected = [("0", first, "0"), ("1", first, "1"), ("1", second, "1")]
    expected += [("2", first, "1"), ("2", second, "0")]
    rows = read_frame(frame, "answers", Settings()).rows
    assert rows.select("task_id", "user_id", "value").rows() == expected
    assert read(frame.to_csv()).answers == read(frame.to_csv(index=False)).answers == expected


def test_answers_that_spell_the_header_are_still_answers(read):
    assert read("0,1\n0,1\n1,0\n").column("value") == ["0", "1", "1", "0"]


def test_columns_that_we_know_are_not_users(read):
    result = read("task,text,gold,r1,r2\n1,Which?,cat,cat,dog\n2,And this?,,dog,dog\n")
    assert set(result.column("user_id")) == {"r1", "r2"}
    assert result.column("text", "tasks") == ["Which?", "And this?"]
    assert result.rows("gold", "task_id", "value") == [("1", "cat")]


@pytest.mark.parametrize(
    "content",
    [
        "task_id,annotator,verdict\n1,ann,cat\n2,bob,cat\n",
        "task_id,rater,score\n1,1,2\n2,2,1\n",
        "task_id,q1,q2\n1,cat,cat\n1,dog,cat\n",
        "picture,rater,score\n1,1,2\n1,2,1\n",
    ],
)
def test_a_table_that_may_be_long_is_not_taken_for_wide(read, content):
    with pytest.raises(InputError, match="--wide"):
        read(content)
    assert read(content, wide=True).answers


def test_the_setting_leaves_long_tables_alone(read):
    assert read("task,worker,label\n1,a,x\n", wide=True).answers == [("1", "a", "x")]
