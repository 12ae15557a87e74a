"""OpenAI's own Whisper weights, arranged for CTranslate2. Its converter would need PyTorch, to do no more than this."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from quietdesk.base.errors import DeskError
from quietdesk.voice.base import IN_SETTINGS
from quietdesk.voice.hub import VoiceModel

_REVISIONS = {
    "whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
}
_FILES = ("config.json", "generation_config.json", "tokenizer.json", "model.safetensors")


def model_named(name: str) -> VoiceModel:
    if name not in _REVISIONS:
        fix = f"Set hearing_model {IN_SETTINGS} to one of: {', '.join(_REVISIONS)}."
        raise DeskError("The local voice engine has no such model.", fix)
    return VoiceModel(name, f"openai/{name}", _REVISIONS[name], _FILES, "hearing_model")


def convert(files: list[Path], folder: Path) -> None:
    """Write into `folder` the model that CTranslate2 loads, from the downloaded `_FILES`."""
    config_file, generation_file, tokenizer_file, weights_file = files
    shape = json.loads(config_file.read_bytes())
    generation = json.loads(generation_file.read_bytes())
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    spec = WhisperSpec(
        shape["encoder_layers"],
        shape["encoder_attention_heads"],
        shape["decoder_layers"],
        shape["decoder_attention_heads"],
    )
    _set_weights(spec, load_file(weights_file))
    spec.register_vocabulary([tokenizer.id_to_token(number) for number in range(shape["vocab_size"])])
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(folder))
    tokenizer_file.rename(folder / "tokenizer.json")


def _set_weights(spec: Any, weights: dict[str, Any]) -> None:
    """Give each layer of CTranslate2's `spec` the weights that OpenAI's file holds for it."""

    def linear(layer: Any, *names: str) -> None:
        """Join the named projections into one layer. Those of the keys have no bias."""
        matrices = [weights[f"{name}.weight"] for name in names]
        zeros = np.zeros(len(matrices[0]), matrices[0].dtype)
        layer.weight = np.concatenate(matrices)
        layer.bias = np.concatenate([weights.get(f"{name}.bias", zeros) for name in names])

    def norm(layer: Any, name: str) -> None:
        layer.gamma = weights[f"{name}.weight"]
        layer.beta = weights[f"{name}.bias"]

    def attention(block: Any, name: str, *groups: str) -> None:
        norm(block.layer_norm, f"{name}_layer_norm")
        for layer, group in zip(block.linear, [*groups, "out"], strict=True):
            linear(layer, *(f"{name}.{part}_proj" for part in group.split()))

    linear(spec.encoder.conv1, "model.encoder.conv1")
    linear(spec.encoder.conv2, "model.encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = weights["model.decoder.embed_tokens.weight"]
    for half, prefix in ((spec.encoder, "model.encoder"), (spec.decoder, "model.decoder")):
        half.position_encodings.encodings = weights[f"{prefix}.embed_positions.weight"]
        norm(half.layer_norm, f"{prefix}.layer_norm")
        for number, layer in enumerate(half.layer):
            name = f"{prefix}.layers.{number}"
            attention(layer.self_attention, f"{name}.self_attn", "q k v")
            if half is spec.decoder:
                attention(layer.attention, f"{name}.encoder_attn", "q", "k v")
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
            linear(layer.ffn.linear_0, f"{name}.fc1")
            linear(layer.ffn.linear_1, f"{name}.fc2")
