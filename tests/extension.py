"""The manual's example of an extension, run as it stands there."""

import re
from pathlib import Path

PAGE = (Path(__file__).parent.parent / "docs/extending.md").read_text(encoding="utf-8")
SOURCE = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
exec(SOURCE)
