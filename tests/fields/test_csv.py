import csv
import io
import logging
import random
import tracemalloc

import pytest

from pixveil.errors import BadInput, OutputExists, UsageError
from pixveil.fields import BadValue, FieldCipher, decrypt_csv, encrypt_csv
from support import run_cli

PLATES = ["AB12 CDE", "XY70 ZZA", "12가 3456"]
FORMS = {
    "semicolons": "time;plate;note\r\n08:00;{0};in\r\n08:05;{1};out\r\n08:09;{0};\r\n",
    "old Mac, no last line end": "plate,note\r{0},a\r{1},b",
    "mixed line ends": "note\tplate\na\t{0}\r\nb\t{1}\r",
    "pipes": "a|plate|b\n1,5|{0}|x;y\n",
    "all quoted": '"id","plate"\r\n"1","{0}"\r\n"2",""\r\n',
    "padded": 'id , Plate , x\n1 , {0} , a\n2, "{1}" , "b, c"\n',
    "quoted breaks": 'note;"the\r\ntime";plate\r\n"a;\n""b""\r\n";1;{0}\r\n5" nail;2;{1}\r\n',
    "sep line": "sep=:\r\nid:plate\r\n1:{0}\r\n",
    "titles": 'Gate log, "north";;\r\n\r\nSite;4;\r\n;;\r\nid;x;plate\r\n1;;{0}\r\n;;\r\n\r\n',
    "title that is a name": "Plate;\n\nid;plate\n1;{0}\n",
    "one column": 'Gate log\nplate\n{0}\n\n"{1}"\n{0};\n',
    "short rows and spare delimiters": "id,plate,x\n1,{0}\n2,{1},a,,\nTotal\n3, ,b\n",
    "same name twice": "plate,id,plate\n{0},1,{1}\n",
    "text cells of Excel": 'id,plate\n1,="{0}"\n2,"=""{1}"""\n',
    "DOS end mark": "plate,id\r\n{0},1\r\n\x1a",
    "header only": "id,plate\n",
    "Korean": "출입 기록\r\n시각,plate\r\n오전,{2}\r\n오후,{0}\r\n",
}


@pytest.fixture
def round_trip(tmp_path, cipher):
    def run(data, columns="plate", keyed=cipher, **options):
        source, hidden, back = (tmp_path / name for name in ("in.csv", "hidden.csv", "back.csv"))
        source.write_bytes(data)
        try:
            encrypt_csv(source, hidden, columns, keyed, **options)
        except Exception:
            assert list(tmp_path.iterdir()) == [source]
            raise
        decrypt_csv(hidden, back, columns, keyed, **options)
        assert back.read_bytes() == data
        return hidden.read_bytes()

    return run


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        ("", "utf-8"),
        ("\ufeff", "utf-8"),
        ("\ufeff", "utf-16-le"),
        ("\ufeff", "utf-16-be"),
        ("", "utf-16-le"),
        ("\ufeff", "utf-32-le"),
        ("", "cp949"),
    ],
)
def test_only_the_column_changes(round_trip, cipher, form, mark, encoding):
    plain, hidden = (mark + FORMS[form].format(*v) for v in (PLATES, cipher.encrypt_many(PLATES)))
    assert round_trip(plain.encode(encoding)) == hidden.encode(encoding)


@pytest.mark.parametrize(
    ("encoding", "name", "note"),
    [("cp1252", "Numéro", "Müller €"), ("cp1251", "Номер", "въезд"), ("cp932", "番号", "表示")],
)
def test_other_code_pages_need_no_option(round_trip, cipher, encoding, name, note):
    form = f"note;{name}\r\n{note};{{}}\r\n"
    hidden = round_trip(form.format("AB12 CDE").encode(encoding), name)
    assert hidden == form.format(cipher.encrypt("AB12 CDE")).encode(encoding)


def test_a_value_beyond_ascii_needs_its_code_page(round_trip):
    data = "plate\nÄB12 CDE\n".encode("cp1252")
    keyed = FieldCipher.from_key(bytes(16), alphabet="ABCDEÄÖÜ12")
    with pytest.raises(BadValue):
        round_trip(data, keyed=keyed)
    hidden = round_trip(data, keyed=keyed, encoding="cp1252")
    assert hidden.decode("cp1252") == f"plate\n{keyed.encrypt('ÄB12 CDE')}\n"


def test_euc_kr_lacks_most_syllables(round_trip):
    with pytest.raises(BadValue):
        round_trip("plate\n홍길동 김철수\n".encode("euc-kr"), encoding="euc-kr")


def test_an_output_that_would_be_misread_is_refused(round_trip, cipher):
    looks_like_utf8 = b"\xc2\xa1".decode("cp949")
    plates = (cipher.decrypt(f"{number}{looks_like_utf8}3456") for number in range(10, 99))
    plate = next(p for p in plates if len(p.encode("euc-kr")) == 8 and p.encode("cp949")[2] < 0xC2)
    data = f"plate\n{plate}\n".encode("cp949")
    with pytest.raises(BadInput):
        round_trip(data)
    assert round_trip(data, encoding="cp949") != data


def test_random_files_agree_with_the_csv_module(round_trip, cipher):
    generator = random.Random(3)

    def noise():
        return "".join(generator.choices('ab ,;"\r\n', k=generator.randrange(6)))

    def written(rows):
        text = io.StringIO()
        csv.writer(text, delimiter=";").writerows([["a", "plate", "b"], *rows])
        return text.getvalue().encode()

    rows = [[noise(), noise() + f"{number:06}" + noise(), noise()] for number in range(9000)]
    assert round_trip(written(rows)) == written([a, cipher.encrypt(v), b] for a, v, b in rows)


def test_a_tweak_column_separates_equal_values(round_trip, cipher):
    hidden = round_trip(b'id,plate\n1,AB12 CDE\n"2",AB12 CDE\n', tweak_column="id")
    first, second = cipher.encrypt_many(["AB12 CDE"] * 2, [1, 2])
    assert first != second
    assert hidden.decode() == f'id,plate\n1,{first}\n"2",{second}\n'


def test_a_bad_value_is_named_by_its_row(round_trip):
    data = b'Title\n\nnote,plate\n"a\nb",AB12 CDE\n' + b"x,AB12 CDE\n" * 5000 + b"y,Q7\n"
    with pytest.raises(BadValue, match=r"\b5005\b") as caught:
        round_trip(data)
    assert "Q7" not in str(caught.value)


def test_an_unknown_column_lists_the_known_ones(round_trip):
    with pytest.raises(UsageError, match="'time', 'number'"):
        round_trip(b"Gate log, north\n\ntime;number\n08:00;AB12 CDE\n08:05;AB12 CDE\n")


@pytest.mark.parametrize(
    "data",
    [
        b"time;number\n08:00;AB12 CDE;\n08:05;AB12 CDE;\n",
        b"Site,north,\n,time,number\n1,08:00,AB12 CDE\n2,08:05,AB12 CDE\n",
        b"Gate log\nNorth\nDecember\ntime;number\n08:00;AB12 CDE\n",
        b"Gate log\nNorth\ntime;number\n08:00;AB12 CDE\n08:05;AB12 CDE\nTotal\n",
        b"number\nAB12 CDE\nAB12 CDE, towed\nXY70 ZZA\n",
        b"time;number\n08:00;AB12 CDE;x\n08:05;AB12 CDE;y\n",
    ],
)
def test_an_unknown_column_lists_the_header_and_not_a_record(round_trip, data):
    with pytest.raises(UsageError) as caught:
        round_trip(data)
    assert "'number'" in str(caught.value)
    assert "AB12" not in str(caught.value)


def test_a_file_without_a_header_is_not_quoted(round_trip):
    with pytest.raises(UsageError) as caught:
        round_trip(b"8:00;AB12 CDE;Smith\n10:05;XY70 ZZA;Lee\n")
    assert not any(value in str(caught.value) for value in ("AB12", "Smith"))


@pytest.mark.parametrize("cell", ['"ABCDEFGHIJKLMNOPQRST"U', '"ABCDEFGHIJKLMNOPQRST"\t'])
def test_text_after_a_closing_quote_cannot_take_a_guarded_alphabet(round_trip, cell):
    keyed = FieldCipher.from_key(bytes(16), alphabet="ABCDEFGHIJKLMNOPQRSTU =")
    with pytest.raises(BadValue):
        round_trip(f"id,plate\n1,{cell}\n".encode(), keyed=keyed)


@pytest.mark.parametrize(
    ("data", "options", "error"),
    [
        (b"", {}, BadInput),
        (b"PK\x03\x04plate", {}, BadInput),
        (b"name,plate\nSmith, Johnny,AB12 CDE\n", {}, BadInput),
        (b'plate,note\nAB12 CDE,"open\nXY70 ZZA,x\n', {}, BadInput),
        (b'plate,note\nAB12 CDE,"open\nXY70 ZZA,"x"\n', {}, BadInput),
        (b"plate;all;\nid;x;plate\n1;2;AB12 CDE\n", {}, BadInput),
        (b"plate\nAB12 CDE\nplate,note\nXY70 ZZA,x\n", {}, BadInput),
        (b"sep=7\nplate7x\n12345671\n", {}, UsageError),
        ("plate\n123456\n".encode("utf-16")[:-1], {}, BadInput),
        (b"plate,x\n123456,\x87\x90\n", {"encoding": "cp932"}, BadInput),
        (b"plate\n123456\n", {"encoding": "rot13"}, UsageError),
        (b"plate\n123456\n", {"delimiter": ";;"}, UsageError),
        (b"plate\n123456\n", {"tweak_column": "PLATE"}, UsageError),
        (b"id;plate\n", {"keyed": FieldCipher.from_key(bytes(16), alphabet="01;")}, UsageError),
        (b"id;plate\n", {"keyed": FieldCipher.from_key(bytes(16), alphabet='01"')}, UsageError),
    ],
)
def test_refusals_leave_no_output(round_trip, data, options, error):
    with pytest.raises(error):
        round_trip(data, **options)


def test_options_settle_what_is_ambiguous(round_trip, cipher):
    form = "plate;all;\nid;x;plate\n1;2;{};more\n"
    hidden = round_trip(form.format("AB12 CDE").encode(), header_row=2, ragged=True)
    assert hidden.decode() == form.format(cipher.encrypt("AB12 CDE"))


@pytest.mark.parametrize("ragged", [False, True])
def test_short_rows_get_a_warning(round_trip, caplog, ragged):
    round_trip(b"id,plate\n1 AB12 CDE\n", ragged=ragged)
    assert [record.levelno for record in caplog.records] == [logging.WARNING] * 2


def test_a_second_possible_header_gets_a_warning(round_trip, caplog):
    round_trip(b"kind,plate\nplate,AB12 CDE\n")
    assert [record.levelno for record in caplog.records] == [logging.WARNING] * 2


def test_the_source_and_other_files_are_never_replaced(tmp_path, cipher):
    source, other = tmp_path / "in.csv", tmp_path / "other.csv"
    source.write_text("plate\n123456\n")
    other.touch()
    with pytest.raises(UsageError):
        encrypt_csv(source, source, "plate", cipher, force=True)
    with pytest.raises(OutputExists):
        encrypt_csv(source, other, "plate", cipher)


def test_memory_does_not_grow_with_the_file(tmp_path, cipher):
    peaks = []
    for rows in (13_000, 30_000):
        (source := tmp_path / "in.csv").write_text("id,plate\n" + "1,AB12 CDE\n" * rows)
        tracemalloc.start()
        encrypt_csv(source, tmp_path / "out.csv", "plate", cipher, force=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_command_line(tmp_path, key):
    source, hidden, back = (tmp_path / name for name in ("in.csv", "hidden.csv", "back.csv"))
    form = "time;plate;phone\r\n08:00;{};{}\r\n"
    values = ["AB12 CDE", "010-1234-5678"]
    source.write_bytes(form.format(*values).encode())
    options = "--column", "plate", "--column", "phone", "-i", key.path
    assert run_cli("fields", "encrypt", source, "-o", hidden, *options).returncode == 0
    assert hidden.read_bytes().decode() == form.format(*FieldCipher(key.path).encrypt_many(values))
    piped = {"input": hidden.read_bytes().decode()}
    assert run_cli("fields", "decrypt", "/dev/stdin", "-o", back, *options, **piped).returncode == 0
    assert back.read_bytes() == source.read_bytes()
    assert run_cli("fields", "encrypt", source, *options).returncode == 2
    assert run_cli("fields", "encrypt", source, "-o", key.path, "--force", *options).returncode == 2
