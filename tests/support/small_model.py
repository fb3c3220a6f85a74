"""A real language model, small enough for a CPU, in the format that llama.cpp loads."""

import json
import os
import struct
from pathlib import Path

import gguf
import huggingface_hub
import numpy as np
import pytest

from simulator.sandbox.programs import cache_directory

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def small_model():
    """The model's path. It is downloaded (270 MB) and converted once."""
    path = cache_directory() / "models" / "smollm2-135m-q8_0.gguf"
    if not path.exists():
        try:
            files = {
                name: Path(huggingface_hub.hf_hub_download(MODEL, name))
                for name in ("config.json", "tokenizer.json", "model.safetensors")
            }
        except OSError as error:
            pytest.skip(f"needs {MODEL}, which could not be downloaded: {error}")
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        _convert(files, partial)
        partial.replace(path)
    return path


def _convert(files, destination):
    config = json.loads(files["config.json"].read_bytes())
    writer = gguf.GGUFWriter(destination, arch="llama")
    for add, key in (
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
        (writer.add_bos_token_id, "bos_token_id"),
        (writer.add_eos_token_id, "eos_token_id"),
    ):
        add(config[key])
    _add_vocabulary(writer, json.loads(files["tokenizer.json"].read_bytes()))

    renaming = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    for name, weights in _tensors(files["model.safetensors"]):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = _pair_rotary_rows(weights, head_size)
        new_name = renaming.get_name(name.removesuffix(".weight")) + ".weight"
        if weights.ndim == 2:
            writer.add_tensor(new_name, gguf.quantize(weights, eight_bits), raw_dtype=eight_bits)
        else:
            writer.add_tensor(new_name, weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_vocabulary(writer, tokenizer):
    by_number = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_number)
    for added in tokenizer["added_tokens"]:
        kinds[added["id"]] = gguf.TokenType.CONTROL
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_number[number] for number in range(len(by_number))])
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(merge) if isinstance(merge, list) else merge for merge in merges])
    writer.add_add_bos_token(False)


def _tensors(path):
    with path.open("rb") as file:
        (header_bytes,) = struct.unpack("<Q", file.read(8))
        header = json.loads(file.read(header_bytes))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        assert entry["dtype"] == "BF16"
        stored = np.memmap(
            path, "<u2", "r", 8 + header_bytes + entry["data_offsets"][0], tuple(entry["shape"])
        )
        # A bfloat16 is the upper half of a float32.
        yield name, np.left_shift(np.asarray(stored), 16, dtype=np.uint32).view(np.float32)


def _pair_rotary_rows(weights, head_size):
    """Transformers rotates row i of a head with row i + half. llama.cpp rotates neighbours."""
    head, row = np.divmod(np.arange(len(weights)), head_size)
    return weights[head * head_size + row // 2 + row % 2 * (head_size // 2)]
