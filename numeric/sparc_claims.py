"""The claims about sparse superposition codes at full size, with their figures.

Draws the approach to capacity, least squares, the decoders and the coupling wave.
It takes about eight minutes of processor time.
"""

from pathlib import Path

import symmdl

FOLDER = Path(__file__).with_suffix("")

if __name__ == "__main__":
    result = symmdl.verify("sparc", thorough=True)
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / "claims.json").write_text(result.render("json"))
    for name, content in result.files().items():
        if name.endswith(".png") and isinstance(content, bytes):
            (FOLDER / name).write_bytes(content)
    print(result)
    raise SystemExit(not result.passed)
