import io
import math
import os
import threading
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import doomformer as df
from doomformer.errors import InputError, RangeError
from doomformer.runtime import inputs
from doomformer.runtime.inputs import inputs_for, read_inputs
from doomformer.runtime.table import Wanted, parse_table

ROWS = [[3, -1, 2], [0, 5, 7]]


@pytest.fixture
def read(tmp_path):
    def read(content, shape=(3,), features=()):
        path = tmp_path / ("in.csv" if isinstance(content, str) else "in.npy")
        if isinstance(content, np.ndarray):
            np.save(path, content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_inputs(path, shape, Wanted(math.prod(shape), features)).values

    return read


@pytest.mark.parametrize(
    "text",
    [
        "3,-1,2\n0,5,7",
        "\ufeff3;-1;2\r\n0;5;7\r\n",
        "3\t-1\t2\t\n0\t5\t7\t\n",
        "3 | -1 | 2\n0 | 5 | 7\n",
        "  3  −1 2\n  0   5 7\n",
        "3,\t-1,\t2\n0,\t5,\t7\n",
        '"a","b, c","d"\n"3", "-1", "2"\n"0","5","7"\n',
        "Inputs of run 3\nExported,2027\n\nx1,x2,x3\n3,-1,2,\n\n0,5,7,\n\n",
        "# x y z\n3.000e+00 -1e0 2.0\n0 +5 7.\n",
        "Inputs of the third run,,\n,,\nRI,Na,Mg\n3,-1,2\n0,5,7",
        "Inputs of the third run\n3 -1 2\n\t\n0 5 7",
        "Inputs of the third run,,\n,,\n3,-1,2\n0,5,7",
        "#x,y,z\r3,-1,2\r0,5,7\r",
        "sep=;\n3,0;-1,0;2\n0;5;7,00\n",
        ",a,b,c\nfirst,3,-1,2\nsecond,0,5,7\n",
        ",0,1,2\n0,3,-1,2\n1,0,5,7\n",
        "\t0\t1\t2\n0\t3\t-1\t2\n1\t0\t5\t7\n",
    ],
)
def test_tables_as_people_save_them(read, text):
    assert read(text).tolist() == ROWS


@pytest.mark.parametrize(
    "text", ["0.5,1.25,2", "0,5;1,250;2", "0,5\t1,25\t2", "0.5;1.250;2", '"0,5","1,25",2']
)
def test_fractions_stay_floats(read, text):
    assert read(text).tolist() == [[0.5, 1.25, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3,x,2\n0,5,7", "line 1, value 2 has 'x'"),
        ("O,-1,2\n0,5,7", "line 1, value 1 has 'O'"),
        ("3,,2\n0,5,7", "line 1, value 2 is empty"),
        ("3,-1\n0,5,7", "line 1 has 2 values, but should have 3"),
        ("3 -1 2\n0,5,7\n0,5,7", "line 1"),
        ("#N/A,-1,2\n0,5,7", "line 1, value 1 has '#N/A'"),
        ("NA,NA,NA\n0,5,7", "line 1, value 1 has 'NA'"),
        ("3,-1,2\n\n0,nan,7", "line 3, value 2 has 'nan'"),
        ("3,-1,2\ntotal,5,7", "line 2, value 1 has 'total'"),
        ("label,a,b,c\n1,3,-1,2", r"header \(line 1\) has 4 columns.*labels"),
        ("a,b\n1,3,-1", r"header \(line 1\) has 2 columns"),
        ("a,b,c\n1,3,-1,2", "line 2 has 4 values.*labels"),
        ("a;b;c\n1;2;3\n#NV;5;6\n7;8;9", "line 3, value 1 has '#NV'"),
        ("#NV;#WERT!;#NV\n7;8;9", "line 1, value 1 has '#NV'"),
        ("#NV;;\n7;8;9", "line 1, value 1 has '#NV'"),
        ("#2,5,6\n7,8,9", "line 1, value 1 has '#2'"),
        ("a,b,c\n1,2,3\n,,\n7,8,9", "line 3 has no values"),
        ("1\t2\t3\n\t\t\n", "line 2 has no values"),
        (",,\n7,8,9", "line 1 has no values"),
        ("1,2,3\n# 4,5,6\n7,8,9", "line 2 is a comment"),
        ("a,b,c\nunknown,5,\n4,5,6", "line 2, value 1 has 'unknown'"),
        ("a,b,c\nkg,m,s\n4,5,6", "line 2, value 1 has 'kg'"),
        ("a,b,c\nunknown\n4,5,6", "line 2 has 1 value"),
        ("unknown,5\n4,5,6", "line 1 has 2 values"),
        ("unknown,unknown,unknown\n4,5,6", "line 1, value 1 has 'unknown'"),
        ("length\n1\n2\n3", "line 2 has 1 value, but should have 3"),
        ("1,2,3\n4,1_0,6", "line 2, value 2 has '1_0'"),
        ("1,2,3\n4,1e999,6", "line 2, value 2 has '1e999'"),
        ('1,2,3\n4,"1,000",6', "line 2 has 1,000"),
        (",a,b\n0,3,-1", "like an index"),
        ("0,1,2\n3,-1,2", r"line 1 \(0,1,2\) could be an input or a header.*0\.0"),
        ("1,000\t2\t3", "line 1 has 1,000.*write 1,0000 or 1000"),
        ("1.000;2;3", "line 1 has 1.000"),
        ("a,b,c\n", "no rows"),
        ("\n\n", "no rows"),
        ("3\0,\0", "not UTF-8"),
    ],
)
def test_doubtful_tables_are_refused_by_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("text", ["0,1,2", "a,b,c\n0,1,2\n3,4,5", "0.0,1,2\n3,4,5"])
def test_counting_row_is_data_where_it_cannot_be_a_header(read, text):
    assert read(text)[0].tolist() == [0, 1, 2]


CELLS = st.sampled_from(
    ["1", "-2", "0.5", "7", "7", "7", "", '""', "#NV", "#2", "# a", "kg", "NaN", "//", "?"]
)


@given(st.sampled_from(",;\t|"), st.integers(1, 3), st.lists(st.lists(CELLS, max_size=4), max_size=4))
def test_below_the_header_no_line_is_dropped(separator, width, rows):
    lines = [separator.join(cells) for cells in ("abc"[:width], *rows, "9" * width)]
    with suppress(InputError):
        values = parse_table(lines, Wanted(width), int).values
        assert len(values) == sum(map(bool, lines[1:]))


NAMES = "sepal length", "petal length", "width"


@pytest.mark.parametrize(
    "text",
    [
        "3,-1,2\n0,5,7",
        "width,sepal length,petal length\n2,3,-1\n7,0,5",
        "Sepal and petal length\n\nWidth;Sepal_Length; Petal Length\n2;3;-1\n7;0;5",
        'id,petal length,note,width,sepal length,label\nA1,-1,"1,000; or so",2,3,setosa\nA2,5,,7,0,',
        ",width,sepal length,petal length\nfirst,2,3,-1\nsecond,7,0,5",
        "# width,sepal length,petal length\n2 3 -1\n7 0 5",
        ",0,1,2\n0,3,-1,2\n1,0,5,7",
    ],
)
def test_features_are_found_by_name(read, text):
    assert read(text, features=NAMES).tolist() == ROWS


def test_names_may_be_numbers_or_differ_only_in_case(read):
    assert read("2025,2023,2024\n2,3,-1\n7,0,5", features=("2023", "2024", "2025")).tolist() == ROWS
    assert read("t,x,T\n-1,2,3\n5,7,0", features=("T", "t", "x")).tolist() == ROWS
    with pytest.raises(InputError, match="lacks 'T'"):
        read("t,x,y\n-1,2,3", features=("T", "t", "x"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("width,sepal length\n2,3", r"header \(line 1\) lacks 'petal length';"),
        ("a,b,width\n1,2,3", "lacks 'sepal length', 'petal length' and has 'a', 'b'"),
        ("# width sepal length petal length\n2 3 -1", "lacks 'sepal length'"),
        ("width,sepal length,petal length,width\n1,2,3,4", "'width' more than once"),
        ("id,width,sepal length,petal length,label\n2,3,-1,0", "line 2 has 4 values, but should have 5"),
        ("id,width,sepal length,petal length\n1,2,3,4\n2,3,x,4", "line 3, value 3 has 'x'"),
        (
            2 * "a,b,c,d,width,sepal length,petal length\nw,x,y,z,1,2,3\n",
            "line 3, value 6 has 'sepal length'",
        ),
    ],
)
def test_features_that_cannot_be_found_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, features=NAMES)


def test_a_flat_net_takes_a_vector_a_batch_or_grey_images(read):
    images = np.asfortranarray(np.arange(8, dtype=">f4").reshape(2, 2, 2))
    for array in images, images[..., None], images.reshape(2, 4):
        assert read(array, (4,)).tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert read(np.arange(4), (4,)).tolist() == [[0, 1, 2, 3]]


@pytest.mark.parametrize("content", [np.ones((4, 1)), np.ones((2, 2)), "1\n2\n3\n4", "1,2\n3,4"])
def test_narrow_rows_are_not_folded_into_one_input(read, content):
    with pytest.raises(InputError, match=r"should have 4|give a sample of shape \(4,\)"):
        read(content, (4,))


def test_channels_must_be_where_the_net_has_them(tmp_path):
    net = df.Graph((3, 2, 2), [df.Conv2d(np.ones((1, 3, 1, 1)))], (0, 99))
    images = np.arange(24).reshape(2, 3, 2, 2)
    np.save(tmp_path / "first.npy", images)
    np.save(tmp_path / "last.npy", np.moveaxis(images, 1, -1))
    assert inputs_for(net, tmp_path / "first.npy")[0].tolist() == images.reshape(2, 12).tolist()
    with pytest.raises(InputError, match=r"shape \(2, 2, 2, 3\); give .* \(3, 2, 2\).*moveaxis"):
        inputs_for(net, tmp_path / "last.npy")


def saved(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.zeros((3, 2)), r"shape \(3, 2\)"),
        (np.zeros((0, 3)), "empty"),
        (np.array([1, np.inf, 2]), r"inf at \[1\]"),
        (np.array(["1", "2", "3"]), "holds str"),
        (np.array([1, 2, None]), "holds object"),
        (b"\x93NUMPY\x01\x00", "damaged"),
        (saved(ROWS)[:-1], "damaged"),
    ],
)
def test_bad_arrays(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*absent\.csv"):
        read_inputs(tmp_path / "absent.csv", (3,))


@pytest.fixture
def piped(tmp_path):
    """Reads a pipe into which `content` is written once, or for ever."""

    def write(content, endless):
        with suppress(BrokenPipeError), pipe.open("wb") as file:
            while file.write(content) and endless:
                pass

    def read(content, endless=False):
        threading.Thread(target=write, args=(content, endless), daemon=True).start()
        return read_inputs(pipe, (3,)).values

    os.mkfifo(pipe := tmp_path / "pipe")
    return read


@pytest.mark.parametrize("content", [b"3,-1,2\n0,5,7\n", saved(ROWS)], ids=["text", "array"])
def test_a_pipe_is_read_as_a_file_is(piped, content):
    assert piped(content).tolist() == ROWS


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ("MAX_BYTES", b"1,2,3\n", "over 500 bytes"),
        ("MAX_LINES", b"\n", "over 500 lines"),
        ("MAX_LINE", b"1,", "line 1 has over 500 characters"),
    ],
)
def test_an_endless_pipe_is_refused(piped, monkeypatch, limit, content, message):
    monkeypatch.setattr(inputs, limit, 500)
    with pytest.raises(RangeError, match=message):
        piped(content, endless=True)


@pytest.mark.parametrize("content", ["3,-1,2\n0,5,7", np.array(ROWS)])
def test_too_many_values_are_refused(read, monkeypatch, content):
    monkeypatch.setattr(inputs, "MAX_VALUES", 5)
    with pytest.raises(RangeError, match="over 5 values; split it"):
        read(content)
