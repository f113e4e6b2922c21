"""This script trains LambdaMART's trees: `python lambdamart.py FOLDER`.

It has a process of its own because LightGBM and torch crash together on macOS, and it imports nothing of ours.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

CANNOT_LOAD = 3
PATIENCE = 25
UNNEEDED = "dask", "matplotlib", "pandas", "pyarrow", "sklearn"


def main(folder: Path) -> int:
    # LightGBM imports these wherever they are installed, which takes longer than a small fit does.
    sys.modules.update(dict.fromkeys(UNNEEDED))  # type: ignore[arg-type]
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        print(error, file=sys.stderr)
        return CANNOT_LOAD
    settings = json.loads((folder / "settings.json").read_text(encoding="utf-8"))

    def dataset(name: str, reference: Any = None) -> Any:
        with np.load(folder / f"{name}.npz") as part:
            columns = {key: part[key] for key in ("label", "group", "init_score")}
            return lightgbm.Dataset(part["inputs"], reference=reference, **columns)

    training = dataset("training")
    stopping = lightgbm.early_stopping(PATIENCE, verbose=False)
    booster = lightgbm.train(settings, training, valid_sets=[dataset("validation", training)], callbacks=[stopping])
    (folder / "trees.json").write_text(json.dumps(booster.dump_model()), encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
