"""An encoder's files, in a local folder or from Hugging Face, and what they say of the model."""

import functools
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tallybayes.display import printable, quoted
from tallybayes.encoder import EXAMPLE
from tallybayes.errors import InputError
from tallybayes.extras import require

# Quantised files are not used: their output moves with the other texts in the batch.
_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_TOKENISER = "tokenizer.json"
_POOLING, _LENGTH, _LIMITS = (
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "tokenizer_config.json",
)
_POOLING_FLAGS = {
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean",  # The same, once scaled to unit length.
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_lasttoken": "lasttoken",
}
_USUAL_LENGTH = 512


@dataclass(frozen=True)
class EncoderFiles:
    """`stamps` holds the size and time of each file, so that changed files compare unequal."""

    name: str
    folder: Path
    weights: Path
    stamps: tuple[tuple[int, int], ...]

    @classmethod
    def find(cls, name: str) -> "EncoderFiles":
        folder = Path(name).expanduser()
        if not folder.is_dir():
            folder = _downloaded(name)
        weights = _weights_in(folder)
        if weights is None or not (folder / _TOKENISER).is_file():
            lacking = _TOKENISER if weights else " or ".join(_WEIGHTS)
            raise InputError(
                f"The encoder {quoted(name)} has no {lacking}.",
                f"Name a model that has been exported to ONNX, such as {EXAMPLE}.",
            )
        paths = [weights, *(folder / each for each in (_TOKENISER, _POOLING, _LENGTH, _LIMITS))]
        stats = [path.stat() for path in paths if path.exists()]
        return cls(name, folder, weights, tuple((s.st_size, s.st_mtime_ns) for s in stats))

    @property
    def tokeniser(self) -> Path:
        return self.folder / _TOKENISER

    @functools.cached_property
    def pooling(self) -> str:
        """How the tokens' vectors become one. A model that does not say takes their mean."""
        config = self._json(_POOLING) or {"pooling_mode": "mean"}
        modes = [mode for flag, mode in _POOLING_FLAGS.items() if config.get(flag)]
        modes = modes or [config.get("pooling_mode", "")]
        if len(modes) > 1 or modes[0] not in _POOLING_FLAGS.values():
            raise InputError(
                f"The encoder {quoted(self.name)} pools its tokens in a way that is not supported.",
                "Name one that takes their mean, their maximum, the first or the last.",
            )
        return modes[0]

    @functools.cached_property
    def length(self) -> int:
        """The most tokens of a text that the model reads."""
        truncation = self._json(_TOKENISER).get("truncation") or {}
        stated = self._json(_LENGTH).get("max_seq_length") or truncation.get("max_length")
        # A tokeniser with no limit gives 1e30 here.
        limit = self._json(_LIMITS).get("model_max_length") or _USUAL_LENGTH
        return int(stated or min(limit, _USUAL_LENGTH))

    def digest(self) -> str:
        """A hash of all that decides a text's vector."""
        total = hashlib.sha256(f"{self.pooling} {self.length}".encode())
        # Weights of over 2 GB are in a second file.
        for path in (self.weights, self.weights.with_suffix(".onnx_data"), self.tokeniser):
            if path.exists():
                with path.open("rb") as file:
                    total.update(hashlib.file_digest(file, "sha256").digest())
        return total.hexdigest()

    def _json(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except (OSError, ValueError, TypeError) as error:
            raise unreadable(self.name, f"{name}: {error}") from None


def unreadable(name: str, cause: object) -> InputError:
    return InputError(
        f"The encoder {quoted(name)} cannot be used: {printable(cause, 200)}.",
        f"Fetch its files again, or name a sentence encoder such as {EXAMPLE}.",
    )


def _weights_in(folder: Path) -> Path | None:
    return next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)


@functools.cache
def _downloaded(name: str) -> Path:
    """The model's folder in Hugging Face's cache. The network is used only if it is not there."""
    hub = require("huggingface_hub", "encoder")
    for weights in _WEIGHTS:
        cached = _cached(hub, name, weights)
        if cached and (folder := cached.parents[weights.count("/")]).joinpath(_TOKENISER).exists():
            return folder
    try:
        # The weights come last, so that a folder which has them is complete.
        rest = [_TOKENISER, _POOLING, _LENGTH, _LIMITS, *(f"{each}_data" for each in _WEIGHTS)]
        hub.snapshot_download(name, allow_patterns=rest)
        return Path(hub.snapshot_download(name, allow_patterns=list(_WEIGHTS)))
    except Exception as error:  # The hub's errors and its HTTP client's share no other base.
        cause = printable(str(error).strip().partition("\n")[0].rstrip("."), 160)
        raise InputError(
            f"The encoder {quoted(name)} is not a folder here, and could not be downloaded from "
            f"Hugging Face: {cause}.",
            "Check the name and the network, or copy its files to a folder of that name.",
        ) from None


def _cached(hub: Any, name: str, file: str) -> Path | None:
    try:
        path = hub.try_to_load_from_cache(name, file)
    except ValueError:  # It is no model's name, as downloading will say.
        return None
    return Path(path) if isinstance(path, str) else None
