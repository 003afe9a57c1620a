from typing import get_args, get_type_hints

import openpyxl
import pyarrow.parquet as pq

from airquilt.formats.binary import parquet, xlsx
from airquilt.formats.export import Table
from airquilt.services.placement.rows import AdviceRow


def test_any_text_stays_text_and_one_too_long_for_a_cell_is_cut(tmp_path):
    texts = ["=1+1", "007", "2025-01-01", "true", "http://example.org", " <b>& ü", "x" * 40_000]
    table = Table.of(["id", "message"], [{"id": at, "message": text} for at, text in enumerate(texts)])
    xlsx.write(table, tmp_path / "alerts.xlsx", "UTC")
    cells = openpyxl.load_workbook(tmp_path / "alerts.xlsx").active["B"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text[:32_767], "s") for text in texts]


def test_every_figure_of_advice_is_written_as_a_number(tmp_path):
    kinds = {name: (*get_args(hint), hint) for name, hint in get_type_hints(AdviceRow).items()}
    row = {name: 0.5 if float in kind else 2 if int in kind else "add" for name, kind in kinds.items()}
    xlsx.write(Table.of(list(row), [row]), tmp_path / "advice.xlsx", "UTC")
    parquet.write(Table.of(list(row), [row]), tmp_path / "advice.parquet", "UTC")
    assert dict(zip(*openpyxl.load_workbook(tmp_path / "advice.xlsx").active.values, strict=True)) == row
    assert pq.read_table(tmp_path / "advice.parquet").to_pylist() == [row]
