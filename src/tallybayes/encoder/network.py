"""Running an encoder: from texts to their tokens' vectors, and from those to one for each text."""

import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tallybayes import progress
from tallybayes.data.columns import Array, Floats
from tallybayes.display import counted, quoted
from tallybayes.encoder.cache import ENCODED
from tallybayes.encoder.files import EncoderFiles, unreadable
from tallybayes.errors import InputError
from tallybayes.extras import require

_TOKENS_AT_ONCE = 512
_LONGEST_TOKEN = 100  # Characters. Text beyond so many for each token that is read is not split.


def open_encoder(name: str, digest: str | None = None) -> "Encoder":
    """Find an encoder. It must have this `digest`, if one is given."""
    for module in ("onnxruntime", "tokenizers"):  # Before anything is downloaded.
        require(module, "encoder")
    encoder = _encoder_of(EncoderFiles.find(name))
    check_digests(name, digest, encoder.digest)
    return encoder


def check_digests(name: str, learnt: str | None, found: str | None) -> None:
    if learnt and found and learnt != found:
        raise InputError(
            f"The encoder {quoted(name)} has other weights or settings than those that the model "
            f"was trained with: their hash begins {found[:12]}, not {learnt[:12]}.",
            "Restore the encoder's earlier files, or train the model again.",
        )


@functools.lru_cache(maxsize=2)
def _encoder_of(files: EncoderFiles) -> "Encoder":
    return Encoder(files)


class Encoder:
    """Gives each text a vector of unit length, which does not depend on the texts beside it."""

    def __init__(self, files: EncoderFiles) -> None:
        self._files = files
        self.digest = files.digest()

    @functools.cached_property
    def _tokeniser(self) -> Any:
        tokenizers = require("tokenizers", "encoder")
        try:
            tokeniser = tokenizers.Tokenizer.from_file(str(self._files.tokeniser))
            tokeniser.padding = None
            tokeniser.truncation = tokenizers.Truncation(self._files.length)
            return tokeniser.compile()
        except (OSError, ValueError) as error:
            raise unreadable(self._files.name, error) from None

    @functools.cached_property
    def _session(self) -> Any:
        runtime = require("onnxruntime", "encoder")
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # Its errors are raised too.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Spark and joblib share the cores among their workers by this. Zero means all of them.
        threads = os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
        return runtime.InferenceSession(self._files.weights, options, ["CPUExecutionProvider"])

    def vectors(self, texts: Sequence[str]) -> Floats:
        """Encode one or more texts, as (texts × width)."""
        texts = [self._opening(text) for text in texts]
        found = dict(zip(texts, ENCODED.get(self.digest, texts), strict=True))
        if new := [text for text, vector in found.items() if vector is None]:
            encoded = [b""] * len(new)
            for i, _, shares in self._run(new):
                encoded[i] = shares.sum(axis=0).astype(np.float32).tobytes()
            ENCODED.put(self.digest, new, encoded)
            found.update(zip(new, encoded, strict=True))
        joined = b"".join(found[text] or b"" for text in texts)
        return np.frombuffer(joined, np.float32).reshape(len(texts), -1).astype(np.float64)

    def by_token(self, texts: Sequence[str]) -> Iterator[tuple[int, list[str], Floats]]:
        """Yield each text's index, its tokens as written, and their shares of its vector.

        The shares, shaped (tokens, width), add up to the vector. A special token is written "".
        """
        for i, ids, shares in self._run([self._opening(text) for text in texts]):
            yield i, [self._tokeniser.decode([each]) for each in ids], shares

    def _opening(self, text: str) -> str:
        # The tokeniser refuses a lone surrogate.
        return text[: _LONGEST_TOKEN * self._files.length].encode(errors="replace").decode()

    def _run(self, texts: list[str]) -> Iterator[tuple[int, list[int], Floats]]:
        """Texts of equal length go together, so that no time is spent on padding."""
        ids = [encoding.ids or [0] for encoding in self._tokeniser.encode_batch(texts)]
        order = sorted(range(len(ids)), key=lambda i: len(ids[i]))
        done, total = 0, sum(map(len, ids))
        with progress.step(f"Encoding {counted(len(texts), 'text')}", 0) as step:
            for length, group in itertools.groupby(order, lambda i: len(ids[i])):
                while rows := list(itertools.islice(group, max(1, _TOKENS_AT_ONCE // length))):
                    states = self._token_vectors(np.array([ids[i] for i in rows], np.int64))
                    for i, each in zip(rows, states, strict=True):
                        yield i, ids[i], _shares(each, self._files.pooling)
                    done += length * len(rows)
                    step.update(step.text, done / total)

    def _token_vectors(self, ids: Array) -> Array:
        offered = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.ones_like(ids).cumsum(axis=1) - 1,
        }
        try:
            wanted = {each.name for each in self._session.get_inputs()}
            outputs = self._session.run(None, {n: x for n, x in offered.items() if n in wanted})
        except Exception as error:  # The runtime's errors share no other base.
            raise unreadable(self._files.name, error) from None
        for output in outputs:
            if output.ndim == 3 and output.shape[:2] == ids.shape and np.isfinite(output).all():
                return np.asarray(output)
        raise unreadable(self._files.name, "it does not give a vector for each token")


def _shares(states: Array, pooling: str) -> Floats:
    """Each token's part of the pooled vector, once that is scaled to unit length."""
    shares = states.astype(np.float64)
    if pooling != "mean":
        chosen = {"cls": 0, "lasttoken": len(states) - 1, "max": states.argmax(axis=0)}[pooling]
        shares *= np.arange(len(states))[:, None] == chosen
    shares /= np.linalg.norm(shares.sum(axis=0)) or 1
    return shares
