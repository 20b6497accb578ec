import struct
from dataclasses import asdict

import numpy as np
import pytest
import torch
import transformers
from scipy.special import log_softmax

import doomformer as df
from doomformer.frontends.language import read_language_model
from doomformer.frontends.language.llama2c import read_tokenizer
from doomformer.nets.transformer import Bits, Vocabulary

PIECES = ["<unk>", "\n<s>\n", "\n</s>\n", "<0x0A>", " a", "ab", " ab", "bc", " c", " ", "a", "b", "c"]
COMMON = {"vocab_size": len(PIECES), "bos_token_id": 1, "eos_token_id": 2, "initializer_range": 0.25}
LLAMA = COMMON | {
    "hidden_size": 8,
    "intermediate_size": 12,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 8,
    "rms_norm_eps": 1e-5,
}
GPT2 = COMMON | {"n_embd": 8, "n_layer": 2, "n_head": 2, "n_positions": 8}
CONFIGS = {
    "llama": ("llama", LLAMA),
    "llama, biased and tied": (
        "llama",
        LLAMA | {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True, "head_dim": 6},
    ),
    "mistral": ("mistral", LLAMA | {"head_dim": 4}),
    "qwen2": ("qwen2", LLAMA),
    "gpt2": ("gpt2", GPT2),
    "gpt2, scaled by layer": (
        "gpt2",
        GPT2 | {"activation_function": "gelu", "scale_attn_by_inverse_layer_idx": True},
    ),
}
TEXTS = np.random.default_rng(0).integers(0, len(PIECES), (20, 8))
COARSE = Bits(weights=5, activations=5, residual=6, keys=4, values=4, scores=6, pattern=4, logits=7)


def tiny(name):
    torch.manual_seed(0)
    kind, options = CONFIGS[name]
    module = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(kind, **options))
    for parameter in module.parameters():
        if parameter.ndim == 1:  # gains start as 1 and biases as 0, which would hide a mistake
            parameter.data += 0.3 * torch.randn_like(parameter)
    return module.eval()


def their_logits(module):
    return module(torch.tensor(TEXTS)).logits.detach().double().numpy()


def divergence(theirs, ours):
    theirs, ours = log_softmax(theirs, -1), log_softmax(ours, -1)
    return (np.exp(theirs) * (theirs - ours)).sum(-1).mean()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The tiny Llama as llama2.c keeps it."""
    folder, state = tmp_path_factory.mktemp("llama2c"), tiny("llama").state_dict()
    names = ["input_layernorm", *(f"self_attn.{part}_proj" for part in "qkvo"), "post_attention_layernorm"]
    arrays = [state["model.embed_tokens.weight"]]
    for name in [*names, "mlp.gate_proj", "mlp.down_proj", "mlp.up_proj"]:
        for layer in range(2):
            weight = state[f"model.layers.{layer}.{name}.weight"]
            arrays.append(
                weight.reshape(-1, 2, 2, 8).transpose(1, 2) if name[10:11] in ("q", "k") else weight
            )
    arrays += [state["model.norm.weight"], torch.zeros(8, 4), state["lm_head.weight"]]
    header = struct.pack("<7i", 8, 12, 2, 2, 1, -len(PIECES), 8)
    (folder / "model.bin").write_bytes(header + b"".join(array.numpy().tobytes() for array in arrays))
    pieces = (struct.pack("<fi", -rank, len(piece)) + piece.encode() for rank, piece in enumerate(PIECES))
    (folder / "tok.bin").write_bytes(struct.pack("<i", 6) + b"".join(pieces))
    return folder / "model.bin", folder / "tok.bin"


@pytest.mark.parametrize("name", CONFIGS)
def test_a_module_is_read_as_its_library_runs_it_and_rounds_closely(name):
    module = tiny(name)
    theirs = their_logits(module)
    assert np.allclose(read_language_model(module).logits(TEXTS), theirs, atol=1e-4)

    net = df.convert(module, bits=Bits(*[8] * 8))
    ours = np.array([net.logits(text) for text in TEXTS]) * net.logit_step
    blind_to_the_text = theirs.mean((0, 1))
    assert divergence(theirs, ours) < 0.01 * divergence(theirs, blind_to_the_text)


class Adapted(torch.nn.Linear):
    """As in LoRA, `weight` is still the base model's."""

    def __init__(self, base):
        super().__init__(base.in_features, base.out_features, bias=False)
        self.weight = base.weight
        self.down, self.up = torch.nn.Linear(base.in_features, 2), torch.nn.Linear(2, base.out_features)

    def forward(self, x):
        return super().forward(x) + self.up(self.down(x))


def test_adapters_and_linear_hooks_are_taken_in():
    module = tiny("llama")
    base, attention = their_logits(module), module.model.layers[0].self_attn
    attention.q_proj, attention.v_proj = Adapted(attention.q_proj), Adapted(attention.v_proj)
    module.model.embed_tokens.register_forward_hook(lambda _, __, y: y + 0.1)
    assert np.abs(their_logits(module) - base).max() > 0.3
    assert np.allclose(read_language_model(module).logits(TEXTS), their_logits(module), atol=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        lambda module: module.model.layers[0].mlp.register_forward_hook(lambda _, __, y: y + 0.2),
        lambda module: module.lm_head.register_forward_hook(lambda _, __, y: y.tanh()),
        lambda module: setattr(module.model.layers[1].self_attn, "scaling", 2.0),
    ],
)
def test_a_module_that_is_not_what_was_read_is_refused(change):
    change(module := tiny("llama"))
    with pytest.raises(df.InputError, match=r"logits differ by .* remove its hooks"):
        df.convert(module)


def test_a_module_is_left_in_its_mode_and_precision():
    module = tiny("gpt2").bfloat16().train()
    model = read_language_model(module)
    assert module.transformer.drop.training and module.dtype == torch.bfloat16
    assert np.allclose(model.logits(TEXTS), their_logits(module.float().eval()), atol=1e-4)


def test_a_touchy_model_gets_more_bits_or_is_refused():
    module = tiny("llama")
    usual = df.convert(module).logit_step
    module.lm_head.weight.data *= 100
    assert df.convert(module).logit_step < usual
    with pytest.raises(df.RangeError, match="raises this model's perplexity"):
        df.convert(module, np.zeros((1, 8)))


def test_sampling_with_a_cache_follows_the_whole_pass():
    model = read_language_model(tiny("llama"))
    texts, noise = model.sample(3, 8, seed=5), np.random.default_rng(5).gumbel(size=(7, 3, len(PIECES)))
    assert np.array_equal((model.logits(texts)[:, :-1] + noise.swapaxes(0, 1)).argmax(-1), texts[:, 1:])


def test_a_folder_converts_and_runs_exactly_in_doom(tmp_path):
    module = tiny("gpt2")
    module.save_pretrained(tmp_path)
    assert np.allclose(read_language_model(tmp_path).logits(TEXTS), their_logits(module), atol=1e-4)
    net = df.convert(tmp_path, TEXTS, context=4, bits=COARSE)
    with df.compile(net) as brain:
        assert np.array_equal(brain.logits(TEXTS[0, :4]), net.logits(TEXTS[0, :4]))


def test_a_checkpoint_is_read_with_its_tokenizer(files):
    model = read_language_model(*files)
    assert np.allclose(model.logits(TEXTS), their_logits(tiny("llama")), atol=1e-4)
    assert model.vocabulary.encode("abc c\nbc") == [6, 12, 8, 3, 7]
    assert model.vocabulary.decode([1, 6, 12, 8, 3, 7]) == "abc c\nbc"


def test_a_tokenizer_merges_by_score_across_spaces_and_spells_the_rest_in_bytes(tmp_path):
    """As in Llama 2's, the runs of spaces come first and score least."""
    scores = dict.fromkeys([*PIECES[:3], *(f"<0x{byte:02X}>" for byte in range(256))], 0)
    scores |= {"  ": -1e9, " a": -1, " ": -2, "a": -3}
    parts = (struct.pack("<fi", score, len(piece)) + piece.encode() for piece, score in scores.items())
    (tmp_path / "tok.bin").write_bytes(struct.pack("<i", 6) + b"".join(parts))
    read = read_tokenizer(tmp_path / "tok.bin", len(scores))
    for vocabulary in read, Vocabulary(**asdict(read)):
        assert vocabulary.encode("a  a   a") == [260, 261, 260, 259, 260]
        assert vocabulary.encode("é\n") == [261, 3 + 0xC3, 3 + 0xA9, 3 + 0x0A]


def test_the_shipped_model_reads_and_writes_byte_tokens():
    vocabulary = df.Transformer.load("stories260k").vocabulary
    tokens = vocabulary.encode("a雪")
    assert tokens == [261, *(3 + byte for byte in "雪".encode())]
    assert [vocabulary.decode(tokens[:count]) for count in (1, 2, 3, 4)] == ["a", "a", "a", "a雪"]


def test_story_prints_what_the_reference_would_write(files, tmp_path, command):
    net = df.convert(files[0], tokenizer=files[1], bits=COARSE)
    net.save(tmp_path / "tiny.npz")
    tokens = net.encode("ab").tolist()
    while len(tokens) < 7 and (best := int(net.logits(tokens)[-1].argmax())) != net.vocabulary.end:
        tokens.append(best)
    told = command("story", "ab", "--tokens", 5, "--model", tmp_path / "tiny.npz", "--json").json
    assert (told["text"], told["tokens"]) == (net.vocabulary.decode(tokens), len(tokens) - 2)
    assert told["tokens"] and told["exact"] and told["maps"] == 1


def test_the_shipped_model_begins_as_its_float_original_does():
    net = df.Transformer.load("stories260k")
    tokens = net.encode("Once upon a time, there was a little girl named Lily.")
    assert tokens.tolist() == [1, 403, 407, 261, 378, 432, 383, 286, 261, 376, 298, 315, 421, 395, 317, 426]
    assert np.array_equal(net.logits(tokens[:-1]).argmax(-1), tokens[1:])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--tokens", 61], "room for 60 tokens"),
        (["Once upon a time " * 20], "the context has 64"),
        (["--temperature", -1], "the temperature is -1"),
        ([], "GB of memory and 1.0 GB is free"),
    ],
)
def test_story_refuses_before_it_builds(arguments, message, command, monkeypatch):
    monkeypatch.setenv("DOOMFORMER_MEMORY_GB", "1")
    monkeypatch.setattr(df.Transformer, "lower", None)
    assert message in " ".join(command("story", *arguments, status=1).err.split())


def test_what_cannot_be_converted_is_named(files, tmp_path):
    checkpoint, tokenizer = files
    data = checkpoint.read_bytes()
    for name, content in {"short": data[:-4], "empty": b"", "nan": data[:-4] + b"\xff" * 4}.items():
        (tmp_path / f"{name}.bin").write_bytes(content)
    tiny("llama").model.save_pretrained(tmp_path / "headless")
    tiny("llama").save_pretrained(tmp_path / "adapted")
    (tmp_path / "adapted" / "adapter_config.json").write_text("{}")
    for source, options, message in [
        (tmp_path / "adapted", {}, "has an adapter"),
        (tmp_path / "short.bin", {}, "cut short"),
        (tmp_path / "empty.bin", {}, "cut short"),
        (tmp_path / "nan.bin", {}, "not finite"),
        (tmp_path / "absent.bin", {}, "cannot read"),
        (tmp_path, {}, "lacks config.json"),
        (tmp_path / "headless", {}, "no weights for lm_head"),
        (tiny("llama").model, {}, "give a few hundred typical inputs"),
        (checkpoint, {"tokenizer": checkpoint}, "not a llama2.c tokenizer"),
        (checkpoint, {"context": 9}, "the context"),
        (checkpoint, {"calib_x": TEXTS + 1}, "ids outside 0 to 12"),
        (checkpoint, {"calib_x": TEXTS[:, :3], "tokenizer": tokenizer}, "rows of at least 8"),
    ]:
        with pytest.raises(df.InputError, match=message):
            df.convert(source, **options)
