"""A sentence encoder on ONNX Runtime, with a cache of its vectors on disk."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import numpy as np

from warmstart.arrays import Array
from warmstart.compute.threads import thread_count
from warmstart.errors import WarmstartError, require_extra

MAX_TOKENS, CACHED_AT_ONCE = 128, 100
_NETWORKS, _TOKENIZER, _POOLING = ("onnx/model.onnx", "model.onnx"), "tokenizer.json", "1_Pooling/config.json"


class SentenceEncoder:
    def __init__(self, name: str) -> None:
        require_extra("text", "text_model", "onnxruntime", "tokenizers", "huggingface_hub", "platformdirs")
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        network, tokenizer, pooling_file = _files_of(name)
        if network is None or tokenizer is None:
            raise WarmstartError(
                f"text_model {name!r} is neither a folder nor a model on the hub that has {_NETWORKS[0]} and "
                f"{_TOKENIZER}, or the hub cannot be reached. Name a model in ONNX form, such as "
                "Xenova/all-MiniLM-L6-v2."
            )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        try:
            self._session = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
            splitter = Tokenizer.from_file(tokenizer)
            splitter.padding, splitter.truncation = None, Truncation(MAX_TOKENS)
            self._tokenizer = splitter.compile()
            pooling = json.loads(pooling_file.read_bytes()) if pooling_file else {}
            self._takes_first = bool(pooling.get("pooling_mode_cls_token"))
            self._encode("A trial.")
        # Neither library has a base class for its errors.
        except Exception as error:
            raise WarmstartError(f"text_model {name!r} cannot be run ({error}). Get its files again.") from None
        digest = hashlib.sha256(tokenizer.read_bytes() + bytes([self._takes_first]))
        with network.open("rb") as weights:
            self.fingerprint = hashlib.file_digest(weights, lambda: digest).hexdigest()[:32]

    def vectors(self, texts: Sequence[str]) -> Iterator[Array]:
        """Yield blocks of rows in half precision. Where the cache cannot be used, everything is encoded."""
        for start in range(0, len(texts), CACHED_AT_ONCE):
            block = texts[start : start + CACHED_AT_ONCE]
            keys, known = [hashlib.sha256(text.encode()).digest()[:16] for text in block], dict[bytes, bytes]()
            with suppress(sqlite3.Error, OSError), closing(self._cache()) as database:
                known = dict(
                    database.execute(f"SELECT * FROM vectors WHERE key IN ({','.join('?' * len(keys))})", keys)
                )
            missing = {key: text for key, text in zip(keys, block, strict=True) if key not in known}
            if new := {key: self._encode(text).tobytes() for key, text in missing.items()}:
                with suppress(sqlite3.Error, OSError), closing(self._cache()) as database, database:
                    database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", new.items())
            yield np.frombuffer(b"".join(map((known | new).__getitem__, keys)), np.float16).reshape(len(keys), -1)

    def _encode(self, text: str) -> Array:
        """Texts go one by one, since padding would make a vector depend on the rest of its batch."""
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {each.name: inputs[each.name] for each in self._session.get_inputs()})[0][0]
        vector = tokens if tokens.ndim == 1 else tokens[0] if self._takes_first else tokens.mean(axis=0)
        return np.asarray(vector / np.linalg.norm(vector), np.float16)

    def _cache(self) -> sqlite3.Connection:
        from platformdirs import user_cache_path

        database = sqlite3.connect(user_cache_path("warmstart", ensure_exists=True) / f"{self.fingerprint}.db")
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        return database


@cache
def load_encoder(name: str) -> SentenceEncoder:
    return SentenceEncoder(name)


def _files_of(name: str) -> tuple[Path | None, Path | None, Path | None]:
    """Return the network, the tokenizer and the pooling's settings. The hub is asked only if they are not here."""
    from huggingface_hub import hf_hub_download

    def find(file: str, is_local: bool) -> Path | None:
        if (folder := Path(name).expanduser()).is_dir():
            return folder / file if (folder / file).is_file() else None
        with suppress(OSError, ValueError):
            return Path(hf_hub_download(name, file, local_files_only=is_local))
        return None

    # The network is fetched last, so having it shows that the others were looked for.
    for is_local in (True, False):
        tokenizer = find(_TOKENIZER, is_local)
        pooling = tokenizer and find(_POOLING, is_local)
        if network := tokenizer and next(filter(None, (find(file, is_local) for file in _NETWORKS)), None):
            break
    return network, tokenizer, pooling
