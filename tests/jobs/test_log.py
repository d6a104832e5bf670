"""The disclosure log shows tampering, survives crowds and crashes, and keeps text as text."""

import csv
import hashlib
import io
import json
import os
import subprocess
from multiprocessing import get_context

import pytest

from jobs.material import KEY, VECTORS
from pixveil import errors
from pixveil.batch.plan import Item
from pixveil.batch.report import write_report
from pixveil.format.filekey import FileKey
from pixveil.jobs.log import write as disclosure_log
from pixveil.jobs.log.check import LogReport, check_log, export
from pixveil.keys import identities as keys
from pixveil.storage.header import ProtectedFile
from support import program, run_cli

FILE = VECTORS / "sealed.jpg"


def record(*reasons, identity=KEY, **options):
    key = FileKey.unlock(ProtectedFile(FILE).header, keys.load_identities(identity))
    for reason in reasons:
        disclosure_log.record("reveal", FILE, key, reason=reason, **options)


def broken_lines():
    return [int(problem.split()[1].rstrip(":")) for problem in check_log().problems]


def test_a_line_says_who_opened_what(log, key):
    record("case 7", identity=[key.path, KEY], tracks=[15, 2, 15])
    line = json.loads(log.read_text())
    assert line["key"] == keys.load_recipients(KEY)[0]
    assert line["sha256"] == subprocess.check_output([program("sha256sum"), FILE], text=True)[:64]
    assert line["file_id"] == ProtectedFile(FILE).header.core.file_id.hex()
    assert (line["tracks"], line["reason"], line["previous"]) == ([2, 15], "case 7", "0" * 64)
    body = log.read_bytes().rpartition(b',"hash"')[0] + b"}"
    assert line["hash"] == hashlib.sha256(body).hexdigest() == check_log().head
    assert log.stat().st_mode & 0o077 == 0


TAMPERING = {
    "edited": (lambda a, b, c: [a, b.replace(b"two", b"2"), c], [2]),
    "last edited": (lambda a, b, c: [a, b, c.replace(b"three", b"3")], [3]),
    "removed": (lambda a, b, c: [a, c], [2]),
    "first removed": (lambda a, b, c: [b, c], [1]),
    "swapped": (lambda a, b, c: [a, c, b], [2, 3]),
    "repeated": (lambda a, b, c: [a, b, b, c], [3]),
    "blanked": (lambda a, b, c: [a, b"\n", c], [2]),
    "not text": (lambda a, b, c: [a, b"\xff[[[\n", c], [2]),
    "only mailed": (lambda *lines: [b"\xef\xbb\xbf", *(x[:-1] + b"\r\n" for x in lines)], []),
}


@pytest.mark.parametrize(("tamper", "reported"), TAMPERING.values(), ids=TAMPERING)
def test_tampering_is_reported_at_its_line(tamper, reported, log):
    record("one", "two", "three")
    log.write_bytes(b"".join(tamper(*log.read_bytes().splitlines(keepends=True))))
    assert broken_lines() == reported
    record("four")
    assert broken_lines() == reported


def test_a_mailed_log_of_one_line_goes_on(log):
    record("one")
    log.write_bytes(b"\xef\xbb\xbf" + log.read_bytes())
    record("two")
    assert broken_lines() == []


def test_an_edit_with_a_fresh_hash_breaks_the_next_link(log):
    record("one", "two", "three")
    lines = log.read_bytes().splitlines()
    body = lines[1].rpartition(b',"hash"')[0].replace(b"two", b"2")
    lines[1] = body + b',"hash":"%s"}' % hashlib.sha256(body + b"}").hexdigest().encode()
    log.write_bytes(b"\n".join(lines))
    assert broken_lines() == [3]


def test_a_cut_tail_shows_only_against_an_anchor(log):
    record("one", "two")
    anchor = run_cli("log", "check").stdout
    record("three")
    assert check_log(anchor=anchor).problems == []
    log.write_bytes(log.read_bytes().splitlines(keepends=True)[0])
    assert check_log().problems == []
    assert run_cli("log", "check", "--anchor", anchor).returncode == 4
    with pytest.raises(errors.UsageError):
        check_log(anchor="abc")


def test_the_log_goes_on_after_a_torn_line(log):
    record("one", "two")
    log.write_bytes(log.read_bytes()[:-30])
    record("three", "x" * 50_000, "five")
    assert (broken_lines(), check_log().lines) == ([2], 5)


def test_a_full_disk_leaves_no_half_line(log, monkeypatch):
    record("one")
    before, write = log.read_bytes(), os.write

    def full(descriptor, data):
        write(descriptor, data[:20])
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(errors.OutputError):
        patch.setattr(os, "write", full)
        record("two")
    assert log.read_bytes() == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_processes_that_append_at_once_keep_the_chain():
    writers = [get_context("fork").Process(target=record, args=["why"] * 25) for _ in range(4)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert (check_log().lines, check_log().problems) == (100, [])


def test_an_append_reads_only_the_tail(log, monkeypatch):
    record("one")
    log.write_bytes(log.read_bytes() * 5000)
    counts, read = [], os.read
    monkeypatch.setattr(os, "read", lambda fd, n: counts.append(n) or read(fd, n))
    record("two")
    assert 0 < sum(counts) <= 4096


def test_a_secret_key_given_as_a_reason_stays_out(log):
    secret = KEY.read_text().split()[-1]
    record(f"with {secret}", detail={"output": [secret]})
    assert secret[16:] not in log.read_text()
    assert check_log().problems == []


def test_exports_keep_text_as_text(log, tmp_path):
    formulas = ["=1+1", "+1", "-1", "@A1", " =A1", "007", "1/2", "TRUE", "'quoted"]
    texts = ['a, "b"\nc', "열람 요청"]
    record(*formulas, *texts, "a;=1+1", "\x1b[2J\udcff")
    assert run_cli("log", "export", "-o", tmp_path / "log.csv").returncode == 0
    rows = list(csv.DictReader(io.StringIO((tmp_path / "log.csv").read_text("utf-8-sig"))))
    quoted = [f"'{formula}" for formula in formulas]
    assert [row["reason"] for row in rows] == [*quoted, *texts, "a;'=1+1", r"\x1b[2J\udcff"]
    assert {(row["check"], row["tracks"]) for row in rows} == {("ok", "all")}
    exact = json.loads("".join(export(LogReport(log), as_json=True)))
    assert [row["reason"] for row in exact][:-2] == formulas + texts


def test_an_altered_log_is_exported_and_fails(log):
    record("one", "two")
    log.write_bytes(log.read_bytes().replace(b"one", b"1"))
    result = run_cli("log", "export", "--json")
    assert result.returncode == 4
    assert [row["check"] == "ok" for row in json.loads(result.stdout)] == [False, True]
    assert run_cli("log", "export", "-o", log, "--force").returncode == 2


def test_a_missing_log_is_not_called_intact(log):
    with pytest.raises(errors.BadInput):
        check_log()
    log.touch()
    assert json.loads("".join(export(LogReport(log), as_json=True))) == []


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        (" x", "' x"),
        (",5", "',5"),
        ("/1", "'/1"),
        ("1" * 32, "'" + "1" * 32),
        ("TRUE", "'TRUE"),
        ("1 Mar", "'1 Mar"),
        ("(5)", "'(5)"),
        ("a\x1b[2J\r=1", r"a\x1b[2J\r=1"),
        ("a;\uff1d1", "a;'\uff1d1"),
        ("a-1.png", "a-1.png"),
    ],
)
def test_the_log_and_the_batch_report_guard_text_alike(text, cell, log, tmp_path):
    record(text)
    write_report(report := tmp_path / "r.csv", [Item(FILE, reason=text)])
    for table in ("".join(export(LogReport(log), as_json=False)), report.read_text("utf-8-sig")):
        assert [row["reason"] for row in csv.DictReader(io.StringIO(table))] == [cell]
