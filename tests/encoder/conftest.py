import pytest

from tallybayes.encoder.network import Encoder
from tests.encoder.toy import write_encoder


@pytest.fixture
def toy(tmp_path):
    return write_encoder(tmp_path / "toy")


@pytest.fixture
def encoded(monkeypatch):
    """Lists each text that an encoder is run on, starting with none in the cache."""
    texts, run = [], Encoder._run
    monkeypatch.setattr("tallybayes.encoder.cache.ENCODED._databases", {})
    monkeypatch.setattr(Encoder, "_run", lambda self, new: texts.extend(new) or run(self, new))
    return texts
