import openpyxl

from airquilt.formats.binary import xlsx
from airquilt.formats.export import Table


def test_any_text_stays_text_and_one_too_long_for_a_cell_is_cut(tmp_path):
    texts = ["=1+1", "007", "2025-01-01", "true", "http://example.org", " <b>& ü", "x" * 40_000]
    table = Table.of(["id", "message"], [{"id": at, "message": text} for at, text in enumerate(texts)])
    xlsx.write(table, tmp_path / "alerts.xlsx", "UTC")
    cells = openpyxl.load_workbook(tmp_path / "alerts.xlsx").active["B"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text[:32_767], "s") for text in texts]
