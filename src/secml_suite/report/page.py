"""A self-contained HTML page of headings, tables and figures, with each table and figure also as files."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from secml_suite.report import export, figures
from secml_suite.report.export import Cell
from secml_suite.results import Figure

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("secml_suite.report"), autoescape=True, trim_blocks=True)


class Page:
    def __init__(self, folder: Path, title: str) -> None:
        self.folder, self.title = folder, title
        self.blocks: list[dict[str, Any]] = []

    def _stem(self, kind: str, name: str) -> Path:
        return self.folder / kind / re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:120]

    def heading(self, text: str, level: int = 2) -> None:
        self.blocks.append({"kind": "heading", "text": text, "level": level})

    def text(self, text: str) -> None:
        self.blocks.append({"kind": "text", "text": text})

    def notes(self, notes: Sequence[str]) -> None:
        if notes:
            self.blocks.append({"kind": "notes", "notes": notes})

    def table(self, name: str, header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
        if rows:
            stem = self._stem("tables", name)
            export.write_table(header, rows, stem)
            cells = [[(export.text(cell), isinstance(cell, tuple)) for cell in row] for row in rows]
            self.blocks.append({"kind": "table", "header": header, "rows": cells, "file": f"tables/{stem.name}"})

    def figures(self, named: Mapping[str, Figure]) -> None:
        drawn = [
            {"title": figure.title, "file": f"figures/{stem.name}", "source": figures.write(figure, stem)}
            for name, figure in named.items()
            for stem in [self._stem("figures", name)]
        ]
        self.blocks.append({"kind": "figures", "figures": drawn})

    def details(self, title: str, pairs: Mapping[str, str]) -> None:
        self.blocks.append({"kind": "details", "title": title, "pairs": pairs})

    def write(self) -> Path:
        path = self.folder / "report.html"
        html = _TEMPLATES.get_template("page.html").render(title=self.title, blocks=self.blocks)
        path.write_text(html, encoding="utf-8")
        return path
