"""An encoder that only looks each token up, in which the words of a topic lie close together."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

TOPICS = {topic: [f"{topic}{a}{b}" for a in "aeiou" for b in "klmnpr"] for topic in "bdt"}
FILLERS = ["my", "the", "please", "help", "##s", "today", "again", "is"]
TOKENS = ["[UNK]", "[CLS]", "[SEP]", *FILLERS, *(word for each in TOPICS.values() for word in each)]
WIDTH = 12


def token_vectors(seed=0):
    vectors = np.random.default_rng(seed).normal(size=(len(TOKENS), WIDTH)).astype(np.float32)
    for axis, words in enumerate(TOPICS.values()):
        vectors[[TOKENS.index(word) for word in words], axis] += 6
    return vectors


def write_encoder(folder, seed=0):
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        "toy",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["rows", "tokens"])],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(token_vectors(seed), "table")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "onnx" / "model.onnx")
    tokeniser = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: i for i, token in enumerate(TOKENS)},
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokeniser))
    return folder


def tickets(n, seed=0, words=slice(15), topics="bdt"):
    """Texts that use only some of each topic's words."""
    random = np.random.default_rng(seed)
    labels = [topics[i % len(topics)] for i in range(n)]
    fillers = [word for word in FILLERS if word != "##s"]
    texts = [
        " ".join([*random.choice(fillers, 3), *random.choice(TOPICS[label][words], 2)])
        for label in labels
    ]
    return texts, labels
