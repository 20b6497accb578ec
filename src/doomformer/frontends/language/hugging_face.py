"""Llama-style and GPT-2-style models of the `transformers` library."""

import math
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import erf

from doomformer.arrays import Floats
from doomformer.errors import InputError, RangeError
from doomformer.frontends.language import hub
from doomformer.frontends.language.floats import Dense, FloatModel, Layer, silu
from doomformer.nets.transformer.decoder import MAX_CONTEXT

MAX_PARAMETERS = 400_000_000
_TEXTS, _LARGE_TEXT = 4, 32
_MOST_DIFFERENCE = 1e-3


def _tanh_gelu(x: Floats) -> Floats:
    return np.asarray(x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))) / 2)


_ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "relu": lambda x: x.clip(0),
    "gelu": lambda x: x * (1 + erf(x / math.sqrt(2))) / 2,
    "gelu_new": _tanh_gelu,
    "gelu_pytorch_tanh": _tanh_gelu,
    "silu": silu,
    "swish": silu,
}


def read_folder(folder: Path) -> FloatModel:
    """Only JSON, text and safetensors are read: nothing is unpickled or run."""
    skeleton(folder)
    if not any(folder.glob("*.safetensors")):
        raise InputError(f"{folder} lacks .safetensors weights; write it with save_pretrained")
    with hub.reading(folder) as library:
        module, report = library.AutoModelForCausalLM.from_pretrained(
            folder, output_loading_info=True, use_safetensors=True, **hub.SAFELY
        )
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"{folder} has no weights for {missing[0]}; save a model with its language head")
    model = read_module(module)
    return replace(model, vocabulary=hub.read_vocabulary(folder, len(model.embedding), model.start))


def skeleton(folder: Path) -> Any:
    """The module without its weights, if it is of a kind and size that can be read."""
    _check_kind(module := hub.skeleton(folder, _READERS))
    return module


def _check_kind(module: Any) -> None:
    if module.config.model_type not in _READERS or not hasattr(module, "lm_head"):
        raise InputError(
            f"cannot convert a {type(module).__name__}; give a causal language model of type "
            + ", ".join(_READERS)
        )
    if (parameters := module.num_parameters()) > MAX_PARAMETERS:
        raise RangeError(f"the model has {parameters:,} weights; take one with fewer than {MAX_PARAMETERS:,}")


def is_causal_model(module: Any) -> bool:
    """Of a kind that is read here. Other modules are traced as they are."""
    if not any(kind.__name__ in ("PreTrainedModel", "PeftModel") for kind in type(module).__mro__):
        return False
    inner = module.get_base_model() if hasattr(module, "get_base_model") else module
    return inner.config.model_type in _READERS and hasattr(inner, "lm_head")


def read_module(module: Any) -> FloatModel:
    from doomformer.frontends.borrowing import borrowed

    inner = module.get_base_model() if hasattr(module, "get_base_model") else module  # PEFT's wrapper
    _check_kind(inner)
    with borrowed(module):
        model = _READERS[inner.config.model_type](inner)
        _check_against(module, model)
    return model


def _check_against(module: Any, model: FloatModel) -> None:
    """Whatever the reader overlooks shows as a difference in the logits, on long texts."""
    length = min(len(model.positions), _LARGE_TEXT if model.is_large else MAX_CONTEXT)
    texts = np.random.default_rng(0).integers(len(model.embedding), size=(_TEXTS, length))
    for text, ours in zip(texts, model.logits(texts), strict=True):
        try:
            theirs = _array(
                module(input_ids=import_module("torch").tensor(text[None]), return_dict=True).logits[0]
            )
        except (IndexError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"the module does not run on token ids: {error}; load it again") from error
        share = np.abs(ours - theirs).max() / (np.ptp(ours) or 1) if ours.shape == theirs.shape else 1
        if share > _MOST_DIFFERENCE:
            raise InputError(
                f"the module's logits differ by {share:.1%} of their range from those of a plain "
                f"{module.config.model_type} with its weights; remove its hooks, merge its adapters, "
                "and undo any setting that changes its architecture"
            )


def _llama(module: Any) -> FloatModel:
    config, body = module.config, module.model
    if "dynamic" in body.rotary_emb.rope_type or "long" in body.rotary_emb.rope_type:
        raise InputError(f"{body.rotary_emb.rope_type} rotary angles vary with length; use fixed ones")
    frequencies = _array(body.rotary_emb.inv_freq)
    # Within its window, sliding attention is plain attention.
    context = min(config.max_position_embeddings, getattr(config, "sliding_window", None) or MAX_CONTEXT)

    def paired(dense: Dense) -> Dense:
        """This library pairs each unit with the one half a head away, and we pair neighbours."""
        rows = np.arange(len(dense.bias)).reshape(-1, 2, frequencies.size).swapaxes(1, 2).ravel()
        stretch = body.rotary_emb.attention_scaling
        return Dense(dense.weight[rows] * stretch, dense.bias[rows] * stretch)

    def layer(block: Any) -> Layer:
        attention, mlp = block.self_attn, block.mlp
        first, second = block.input_layernorm, block.post_attention_layernorm
        return Layer(
            query=paired(_dense(attention.q_proj, first)),
            key=paired(_dense(attention.k_proj, first)),
            value=_dense(attention.v_proj, first),
            out=_dense(attention.o_proj),
            up=_dense(mlp.gate_proj, second),
            down=_dense(mlp.down_proj),
            gated=_dense(mlp.up_proj, second),
        )

    return FloatModel(
        embedding=_embedding(body.embed_tokens),
        positions=np.zeros((context, config.hidden_size)),
        layers=[layer(block) for block in body.layers],
        head=_dense(module.lm_head, body.norm),
        heads=config.num_attention_heads,
        norm="rms",
        epsilon=config.rms_norm_eps,
        activation=_activation(config.hidden_act),
        frequencies=frequencies,
        start=_start(config),
    )


def _gpt2(module: Any) -> FloatModel:
    config, body = module.config, module.transformer

    def layer(index: int, block: Any) -> Layer:
        joined = _dense(block.attn.c_attn, block.ln_1)
        query, key, value = map(Dense, np.split(joined.weight, 3), np.split(joined.bias, 3))
        factor = 1 if config.scale_attn_weights else math.sqrt(config.n_embd // config.n_head)
        factor /= index + 1 if config.scale_attn_by_inverse_layer_idx else 1
        query = Dense(query.weight * factor, query.bias * factor)
        up = _dense(block.mlp.c_fc, block.ln_2)
        return Layer(query, key, value, _dense(block.attn.c_proj), up, _dense(block.mlp.c_proj))

    return FloatModel(
        embedding=_embedding(body.wte),
        positions=_embedding(body.wpe),
        layers=[layer(index, block) for index, block in enumerate(body.h)],
        head=_dense(module.lm_head, body.ln_f),
        heads=config.n_head,
        norm="layer",
        epsilon=config.layer_norm_epsilon,
        activation=_activation(config.activation_function),
        start=_start(config),
    )


_READERS = {"llama": _llama, "mistral": _llama, "qwen2": _llama, "gpt2": _gpt2}


def _embedding(table: Any) -> Floats:
    return _array(table(import_module("torch").arange(len(table.weight))))


def _dense(linear: Any, norm: Any = None) -> Dense:
    """With the gain and bias of the norm before it. It is read by trying it, which takes in any adapter."""
    width = linear.in_features if hasattr(linear, "in_features") else linear.nx  # GPT-2's Conv1D
    units = import_module("torch").eye(width + 1, width, dtype=linear.weight.dtype)  # and then zeros
    sums = _array(linear(units[None])[0])
    dense = Dense.of((sums[:-1] - sums[-1]).T, sums[-1])
    return dense if norm is None else dense.after(_array(norm.weight), _bias(norm))


def _bias(layer: Any) -> Floats | float:
    return 0.0 if getattr(layer, "bias", None) is None else _array(layer.bias)


def _array(tensor: Any) -> Floats:
    return np.asarray(tensor.detach().cpu().float().numpy())


def _activation(name: str) -> Callable[[Floats], Floats]:
    if name not in _ACTIVATIONS:
        raise InputError(f"cannot convert the activation {name!r}; use one of {', '.join(_ACTIVATIONS)}")
    return _ACTIVATIONS[name]


def _start(config: Any) -> int:
    return int(config.bos_token_id) if config.bos_token_id in range(config.vocab_size) else 0
