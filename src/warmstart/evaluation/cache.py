"""Finished runs, as a Parquet file each.

`docs/reference/formats.md` describes the format. Any change that an older reader would misread needs a new version.
"""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from warmstart.errors import WarmstartError
from warmstart.evaluation.runs import EvaluationTask, PerUserMetrics, RunResult, RunSpec
from warmstart.persistence.files import FileKind, replacing, starts_like

_METADATA_KEY, _USER_COLUMN = b"warmstart", "case"
_RUN = FileKind("the study", starts_like(b"PAR1"))


@dataclass(frozen=True)
class RunCache:
    folder: Path

    def path(self, task: EvaluationTask, spec: RunSpec) -> Path:
        digest = hashlib.sha256(json.dumps(_key(task, spec), sort_keys=True).encode()).hexdigest()
        return self.folder / f"{digest[:16]}.parquet"

    def read(self, task: EvaluationTask, spec: RunSpec) -> RunResult | None:
        return read_run(path) if (path := self.path(task, spec)).exists() else None

    def write(self, task: EvaluationTask, spec: RunSpec, result: RunResult) -> RunResult:
        """Store a run, and return it as it was stored, so that a resumed study has the same figures.

        Half precision keeps the files small, and moves a mean by far less than its interval.
        """
        # Only studies keep runs, and only their extra installs pyarrow.
        import pyarrow as pa
        from pyarrow import parquet

        tables = [
            pa.table(
                {"scenario": pa.repeat(name, len(each.users)), _USER_COLUMN: each.users.astype(np.int32)}
                | {metric: values.astype(np.float16) for metric, values in each.values.items()}
            )
            for name, each in result.scenarios.items()
        ]
        metadata = _key(task, spec) | {
            "hit_cap": result.hit_cap,
            "validation": result.validation,
            "about": list(result.notes),
            "seconds": round(result.seconds, 1),
            **result.environment,
            "metrics": {name: [_USER_COLUMN, *each.values] for name, each in result.scenarios.items()},
        }
        table = pa.concat_tables(tables, promote_options="default")
        with replacing(path := self.path(task, spec), _RUN) as draft:
            parquet.write_table(
                table.replace_schema_metadata({_METADATA_KEY: json.dumps(metadata)}),
                draft,
                compression="zstd",
                write_page_checksum=True,
                use_dictionary=[name for name in table.column_names if name != _USER_COLUMN],
                column_encoding={_USER_COLUMN: "DELTA_BINARY_PACKED"},
            )
        return read_run(path)


def read_run(path: Path) -> RunResult:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(pa.BufferReader(path.read_bytes()), page_checksum_verification=True).read()
        stored, scenario_of_row = json.loads(table.schema.metadata[_METADATA_KEY]), table["scenario"].to_numpy()
        scenarios = {}
        for scenario, names in stored["metrics"].items():
            columns = {name: table[name].to_numpy()[scenario_of_row == scenario] for name in names}
            scenarios[scenario] = PerUserMetrics(columns.pop(_USER_COLUMN), columns)
        return RunResult(
            scenarios,
            hit_cap=stored["hit_cap"],
            validation=stored.get("validation"),
            notes=stored["about"],
            seconds=stored["seconds"],
            environment={name: stored[name] for name in ("threads", "device", "versions")},
        )
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        raise WarmstartError(f"the run {path} cannot be read. Delete it, and it is run again.") from None


def _key(task: EvaluationTask, spec: RunSpec) -> dict[str, Any]:
    return task.cache_key | {"model": spec.model.choice.name, "options": spec.model.all_options, "seed": spec.seed}
