"""Small files that ask for endless time or memory are refused, and large honest ones are not."""

import gzip
import io
import random
import re
import tracemalloc
import zipfile

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference

from airquilt.formats.readings import read_readings
from airquilt_agent.protocol.errors import InputError

HEAD, ROW = b"time,station,pm25\n", b"2024-01-01T00:00Z,a,1\n"
SHEET, TEXTS, STYLES = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml", "xl/styles.xml"
CHART = "xl/charts/chart1.xml"
MAIN = b'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
TEXTS_TYPE = (
    b'<Override PartName="/xl/sharedStrings.xml" '
    b'ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"/>'
)


def values(path):
    return [value for chunk in read_readings(path, period_s=3600) for value in chunk.values.ravel().tolist()]


def gzipped(folder, head, piece, times):
    """As many members, which are quick to make."""
    (path := folder / "file.csv.gz").write_bytes(gzip.compress(head) + gzip.compress(piece, 1) * times)
    return path


def workbook(folder, *, rows=b"", texts=b"", styles=b"", padding=1_000_000, others=None):
    """One sound reading, and then this XML. The padding hides how well that packs."""
    book, plain = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["time", "station", "pm25"])
    book.active.append(["2024-01-01T00:00Z", "a", 1])
    book.save(plain)
    with zipfile.ZipFile(plain) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts.setdefault(TEXTS, b"<sst %s></sst>" % MAIN)
    for name, end, more in (
        (SHEET, b"</sheetData>", rows),
        (STYLES, b"</cellXfs>", styles),
        ("[Content_Types].xml", b"</Types>", TEXTS_TYPE),
        (TEXTS, b"</sst>", texts),
    ):
        assert end in parts[name]
        parts[name] = parts[name].replace(end, more + end)
    parts |= {"xl/media/image1.png": random.Random(0).randbytes(padding), **(others or {})}
    with zipfile.ZipFile(path := folder / "book.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=4) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def refusal(path):
    tracemalloc.start()
    try:
        with pytest.raises(InputError) as refused:
            values(path)
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()
    return str(refused.value)


NOISE = random.Random(0).randbytes(5000).hex().encode()


@pytest.mark.parametrize(
    ("head", "piece", "times", "message"),
    [
        (HEAD, b"1" * 10**6, 1200, "line 2: it has over 250,000 characters"),
        (b"", b"a," * 10**6, 600, "line 1: it has over 250,000 characters"),
        (HEAD + ROW * 5000, b"," * 10**6, 1200, "line 5002: it has over 250,000 characters"),
        (HEAD, b'"a\nb",' * 10**5 + b'"%s",' % NOISE, 2000, "line 2: cannot split the row"),
        (HEAD + ROW, b"\n" * 10**6 + NOISE, 1200, "line 3: over 1,048,576 rows from here hold no data"),
        (HEAD, b"," * 240_000 + b"\n", 5000, "unpacks to over 200 times its size"),
        (HEAD[:-1] + b",x" * 3000 + b"\n", ROW, 1, "over 2,500 columns"),
    ],
    ids=["one line", "no headings", "a late line", "one quoted row", "empty lines", "empty cells", "columns"],
)
def test_a_text_file_past_a_limit_is_refused_in_little_memory(tmp_path, head, piece, times, message):
    assert message in refusal(gzipped(tmp_path, head, piece, times))


@pytest.mark.parametrize(
    ("part", "around", "piece", "times", "message"),
    [
        ("rows", b"<row>%s</row>", b"<c/>", 7_000_000, "larger than a spreadsheet can make"),
        ("rows", b"<row>%s</row>", b"<c/>", 17_000, "beyond a spreadsheet's last row or column"),
        ("rows", b"%s", b'<row><c r="ZZZ3"><v>1</v></c></row>', 1, "beyond a spreadsheet's last"),
        ("rows", b"%s", b'<row><c r="ZZZZZZZ3"><v>1</v></c></row>', 1, "beyond a spreadsheet's last"),
        ("rows", b"%s", b'<row r="900000"><c r="XFD900000"><v>1</v></c></row>', 1, "spans over"),
        ("rows", b"%s", b'<row r="900000"><c r="Z900000"><v>1</v></c></row>', 1, "stray cell"),
        ("rows", b"%s", b'<x:row r="2"/>', 1_100_000, "over 1,048,576 rows"),
        ("texts", b"%s", b"<si/>", 2_100_000, "different texts"),
        ("texts", b"%s", b"<si><t>%s</t></si>" % (b"a" * 30_000), 3400, "over 100 MB"),
        ("texts", b"<si><t>%s</t></si>", b"a", 21_000_000, "larger than a spreadsheet can make"),
        ("styles", b"%s", b"<xf/>", 500_000, "larger than a spreadsheet can make"),
    ],
    ids=[
        "cells",
        "fewer cells",
        "column",
        "far column",
        "far cell",
        "far row",
        "rows",
        "texts",
        "long texts",
        "one text",
        "styles",
    ],
)
def test_a_workbook_past_a_limit_is_refused_in_little_memory(tmp_path, part, around, piece, times, message):
    assert message in refusal(workbook(tmp_path, **{part: around % (piece * times)}))


def test_a_row_numbered_in_the_billions_is_not_counted_up_to(tmp_path):
    with pytest.raises(InputError, match="beyond a spreadsheet's last row"):
        values(workbook(tmp_path, rows=b'<row r="2000000000"><c><v>1</v></c></row>'))


def test_a_zip_bomb_and_one_long_text_in_every_cell_are_refused(tmp_path):
    assert "200 times its size" in refusal(workbook(tmp_path, rows=b" " * 19_000_000, padding=0))
    texts, row = b"<si><t>%s</t></si>" % (b"a\n" * 100_000) * 9, b'<c t="s"><v>8</v></c>' * 16_000
    assert "over 500 MB of text" in refusal(workbook(tmp_path, texts=texts, rows=b"<row>%s</row>" % row))


def test_what_spreadsheets_really_save_is_read(tmp_path):
    last_cell = b'<row r="3"><c r="XFD3" s="0"/></row><row r="1048576"><c r="XFD1048576" s="0"/></row>'
    unread = {"xl/calcChain.xml": b'<c r="A1"/>' * 500_000}
    assert values(workbook(tmp_path, rows=last_cell, others=unread)) == [1]

    (path := tmp_path / "saved.csv").write_bytes(HEAD[:-1] + b"," * 16_381 + b"\n" + ROW[:-1] + b"," * 16_381)
    assert values(path) == [1]
    path.write_bytes(HEAD + ROW + b",,\r\n" * ((1 << 20) - 2))
    assert values(path) == [1]


@pytest.mark.parametrize(("length", "rows"), [(4000, 6000), (100_000, 300)])
def test_long_remarks_with_an_emoji_are_read_in_bounded_memory(tmp_path, length, rows):
    lines = (f"{1_600_000_000 + 3600 * row},a,{row},{row}🌧{'x' * length}\n" for row in range(rows))
    (path := tmp_path / "file.csv").write_text("time,station,pm25,remark\n" + "".join(lines), "utf-8")
    tracemalloc.start()
    try:
        assert values(path) == list(range(rows))
        assert tracemalloc.get_traced_memory()[1] < 120e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("prefix", [b"", b"x:"])
def test_a_sheet_is_read_in_batches_that_keep_its_rows_and_columns(tmp_path, monkeypatch, prefix):
    def row(number, **cells):
        inner = "".join(
            f'<c r="{at}{number}" t="inlineStr"><is><t>{text}</t></is></c>' for at, text in cells.items()
        )
        xml = f'<row r="{number}">{inner}</row>'.encode() + b" " * 300_000
        return re.sub(rb"<(/?)", rb"<\1" + prefix, xml)

    monkeypatch.setattr("airquilt.formats.workbook.BATCH_BYTES", 1)
    rows = row(3, A="2024-01-01T01:00Z", B="a", C=2) + row(5, A="2024-01-01T02:00Z", B="a")
    rows += row(6, A="2024-01-01T03:00Z", B="a", C=3, F="a remark")
    assert values(workbook(tmp_path, rows=rows)) == [1, 2, 3]
    with pytest.raises(InputError, match="line 9: under 'time'"):
        values(workbook(tmp_path, rows=rows + row(9, B="a", C=4)))


def test_a_chart_on_a_sheet_of_its_own_is_passed_over(tmp_path):
    book, chart = openpyxl.Workbook(), BarChart()
    book.active.append(["time", "station", "pm25"])
    (sheet := book.active).append(["2024-01-01T00:00Z", "a", 1])
    sheet.print_area = "A1:C2"
    chart.add_data(Reference(sheet, 3, 1, 3, 2))
    book.create_chartsheet(index=0).add_chart(chart)
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as whole, zipfile.ZipFile(path := tmp_path / "book.xlsx", "w") as copy:
        assert CHART in whole.namelist()
        for name in whole.namelist():
            copy.writestr(name, b"reading this would fail" if name == CHART else whole.read(name))
    assert values(path) == [1]


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_lines_are_whole_wherever_a_read_ends(tmp_path, monkeypatch, end):
    rows = [b"2024-01-01T%02d:00Z,a,%d" % (hour, hour) for hour in range(5)]
    (path := tmp_path / "file.csv").write_bytes(end.join([HEAD[:-1], *rows, b"x,a,1"]))
    for size in range(1, 30):
        monkeypatch.setattr("airquilt.formats.sources.CHARACTERS_AT_ONCE", size)
        with pytest.raises(InputError, match="line 7: "):
            values(path)
