import json

import pytest

import fxdraw
from fxdraw.cli import main


@pytest.fixture
def draw(in_tmp, capsys):
    def run(config, *flags, folder="org/model", source="org/model"):
        (in_tmp / folder).mkdir(parents=True, exist_ok=True)
        (in_tmp / folder / "config.json").write_text(json.dumps(config))
        (in_tmp / folder / "own.py").write_text("open('ran', 'w')")
        status = main(["draw", source, "-f", "json", *flags])
        out, errors = capsys.readouterr()
        assert not (in_tmp / "ran").exists()
        return status, fxdraw.load(out.strip()) if out else None, errors

    return run
