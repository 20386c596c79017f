"""Run mypy on what users copy: the Python blocks of each page, and the examples."""

import re
import sys
import tempfile
from pathlib import Path

from mypy import api

ROOT = Path(__file__).parent.parent


def program_of(page: Path) -> str:
    """The page with every line blank but its code, so that errors have the page's line numbers."""
    parts = re.split(r"(?<=```python\n)(.*?)(?=```)", page.read_text("utf-8"), flags=re.DOTALL)
    return "".join(part if i % 2 else "\n" * part.count("\n") for i, part in enumerate(parts))


with tempfile.TemporaryDirectory() as folder:
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        Path(folder, f"{page.stem}_md.py").write_text(
            "# mypy: allow-redefinition" + program_of(page), "utf-8"
        )
    report, errors, status = api.run([folder, "examples", "tests/typing"])
print(report.replace(f"{folder}/", ""), errors, end="")
sys.exit(status)
