"""Writes the studies' tables and plots from the data in studies/: .venv/bin/python docs/write_studies.py

A page asks for a table with the lines `<!-- table: NAME -->` and `<!-- end -->`. What is between them is replaced.
"""

import re
from pathlib import Path

from study_tables import TABLES

FOLDER = Path(__file__).parent
PLACE_OF_A_TABLE = re.compile(r"(?s)<!-- table: (\S+) -->\n.*?<!-- end -->")


def with_current_tables(page: str) -> str:
    def table(place: re.Match[str]) -> str:
        return f"<!-- table: {place[1]} -->\n\n{TABLES[place[1]]()}\n\n<!-- end -->"

    return PLACE_OF_A_TABLE.sub(table, page)


def main() -> None:
    from study_plots import PLOTS, save

    for page in FOLDER.glob("*.md"):
        page.write_text(with_current_tables(page.read_text("utf-8")), "utf-8")
    for study, draw in PLOTS.items():
        save(draw(), study)


if __name__ == "__main__":
    main()
